// What the snapshot holds of the modules. Every run pays for it, so it stays small.

/**
 * @typedef {object} Kit What a module is given. It never sees the host function.
 * @property {(module: string) => any} load
 * @property {(settings: string, a: string, b: string) => number | string} compare A string says what is not supported.
 * @property {(zone: string, time: number) => number | undefined} zoneOffset In seconds.
 */

(/** @param {(op: number, a: unknown, b: unknown, c: unknown) => any} host */ (host) => {
  'use strict'

  // In the order of builtins.go.
  const SOURCE = 16, COMPARE = 17, ZONE_OFFSET = 18

  const { eval: evaluate, Reflect: { apply, defineProperty } } = globalThis
  const loaded = Object.create(null)

  /** @type {Kit} */
  const kit = {
    load: (module) => loaded[module] ??= evaluate(`'use strict';${host(SOURCE, module, 0, 0)}`)(kit),
    compare: (settings, a, b) => host(COMPARE, settings, a, b),
    zoneOffset: (zone, time) => host(ZONE_OFFSET, zone, time, 0),
  }

  /** @type {(owner: object, name: string, value: unknown) => unknown} */
  const define = (owner, name, value) => defineProperty(owner, name, /** @type {{}} */ ({ __proto__: null, value, writable: true, configurable: true }))

  /** @type {(module: string, owner: any, ...names: string[]) => void} Each stub gives way to the real method. */
  const methods = (module, owner, ...names) => names.forEach((name) => {
    /** @this {unknown} */
    function stub() {
      const method = kit.load(module)[name]
      if (owner[name] === stub) define(owner, name, method)
      return apply(method, this, arguments)
    }
    define(owner, name, stub)
  })

  /** @type {(module: string, ...names: string[]) => void} */
  const globals = (module, ...names) => names.forEach((name) => defineProperty(globalThis, name, {
    configurable: true,
    get: () => kit.load(module)[name],
    set: (value) => define(globalThis, name, value),
  }))

  // Closing an iterator helper early, as take() and break do, throws if its source has no return().
  const helpers = Object.getPrototypeOf(/** @type {any} */ ([].values()).drop(0)), close = helpers.return
  define(helpers, 'return', /** @this {unknown} */ function () {
    try { apply(close, this, []) } catch (/** @type {any} */ thrown) { if (thrown?.message !== 'not a function') throw thrown }
    return { value: undefined, done: true }
  })

  methods('language', BigInt, 'asUintN')
  methods('language', Array, 'fromAsync')
  for (const { prototype } of [Array, Object.getPrototypeOf(Int8Array)]) methods('language', prototype, 'toLocaleString')
  for (const { prototype } of [Number, BigInt]) methods('numbers', prototype, 'toLocaleString')
  methods('dates', Date.prototype, 'toLocaleString', 'toLocaleDateString', 'toLocaleTimeString')
  methods('strings', String.prototype, 'localeCompare', 'toLocaleLowerCase', 'toLocaleUpperCase')
  globals('language', 'Intl', 'queueMicrotask')
  globals('clone', 'structuredClone')
  globals('encoding', 'TextEncoder', 'TextDecoder', 'atob', 'btoa')
  globals('url', 'URL', 'URLSearchParams')
})
