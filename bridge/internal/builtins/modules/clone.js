// structuredClone.

(() => {
  /** @type {Record<string, any>} */
  const global = globalThis
  const ERRORS = ['EvalError', 'RangeError', 'ReferenceError', 'SyntaxError', 'TypeError', 'URIError']

  /** @param {unknown} value */
  const kindOf = (value) => Object.prototype.toString.call(value).slice('[object '.length, -1)

  /** @param {string} what */
  const uncloneable = (what) => Object.assign(new Error(`${what} could not be cloned`), { name: 'DataCloneError' })

  /** @type {(owner: object, key: string, value: unknown, enumerable: boolean) => void} */
  const define = (owner, key, value, enumerable) => { Object.defineProperty(owner, key, { value, enumerable, writable: true, configurable: true }) }

  /**
   * Copies an object without the values in it, which may lead back to it.
   * @param {any} value
   * @param {string} kind
   * @param {Map<object, object>} copies
   * @returns {any}
   */
  function shellOf(value, kind, copies) {
    switch (kind) {
      case 'Object': return {}
      case 'Array': return new Array(value.length)
      case 'Map': case 'Set': return new global[kind]()
      case 'Date': case 'RegExp': return new global[kind](value)
      case 'Boolean': case 'Number': case 'String': case 'BigInt': return Object(value.valueOf())
      case 'ArrayBuffer': return value.slice(0)
      case 'Error': return new global[ERRORS.includes(value.name) ? value.name : 'Error'](value.message || undefined)
    }
    if (!ArrayBuffer.isView(value)) throw uncloneable(`an object of type ${kind}`)
    return new global[kind](clone(value.buffer, copies), value.byteOffset, /** @type {any} */ (value).length ?? value.byteLength)
  }

  /** @type {(value: any, copies: Map<object, object>) => unknown} */
  function clone(value, copies) {
    if (typeof value === 'function' || typeof value === 'symbol') throw uncloneable(`a ${typeof value}`)
    if (typeof value !== 'object' || value === null) return value
    if (copies.has(value)) return copies.get(value)
    const kind = kindOf(value), copy = shellOf(value, kind, copies)
    copies.set(value, copy)
    if (kind === 'Object' || kind === 'Array') {
      for (const key of Object.keys(value)) {
        if (key in copy) define(copy, key, clone(value[key], copies), true) // such as __proto__
        else copy[key] = clone(value[key], copies)
      }
    } else if (kind === 'Map') {
      for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies))
    } else if (kind === 'Set') {
      for (const item of value) copy.add(clone(item, copies))
    } else if (kind === 'Error') {
      for (const key of ['stack', 'cause']) if (Object.hasOwn(value, key)) define(copy, key, clone(value[key], copies), false)
    }
    return copy
  }

  return {
    /**
     * @param {unknown} value
     * @param {{transfer?: unknown[]}} [options]
     */
    structuredClone(value, options) {
      if (options?.transfer?.length) throw new TypeError('the option transfer is not supported')
      return clone(value, new Map())
    },
  }
})
