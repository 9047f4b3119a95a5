// The small built-ins: those that QuickJS gets wrong, and those that lead to other modules.

(/** @param {Kit} kit */ ({ load }) => {
  /**
   * Makes a constructor of Intl, which also works without new.
   * @param {string} name
   * @param {string} module its function of that name takes locales and options, and gives an instance's methods
   */
  function service(name, module) {
    /** @type {(locales?: unknown, options?: unknown) => object} */
    const constructor = function (locales, options) {
      const methods = Object.entries(load(module)[name](locales, options))
      return Object.create(constructor.prototype, Object.fromEntries(methods.map(([key, value]) => [key, { value }])))
    }
    Object.defineProperty(constructor.prototype, Symbol.toStringTag, { value: `Intl.${name}` })
    return { value: Object.defineProperty(constructor, 'name', { value: name }), writable: true, configurable: true }
  }

  return {
    Intl: Object.defineProperties({}, {
      Collator: service('Collator', 'strings'),
      DateTimeFormat: service('DateTimeFormat', 'dates'),
      NumberFormat: service('NumberFormat', 'numbers'),
      [Symbol.toStringTag]: { value: 'Intl' },
    }),

    /**
     * @param {number} bits
     * @param {bigint} value
     */
    asUintN(bits, value) {
      const width = Math.trunc(bits) || 0
      const signed = BigInt.asIntN(width, value)
      return signed < 0n ? signed + (1n << BigInt(width)) : signed
    },

    /**
     * The elements that the original makes are not enumerable, or writable.
     * @this {unknown}
     * @param {any} items
     * @param {(item: unknown, index: number) => unknown} [map]
     * @param {unknown} [self]
     */
    async fromAsync(items, map, self) {
      if (map !== undefined && typeof map !== 'function') throw new TypeError('Array.fromAsync() takes a function after its items')
      const all = []
      for await (const item of items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items)) {
        all.push(map ? await map.call(self, item, all.length) : item)
      }
      return Reflect.apply(Array.from, this, [all])
    },

    /**
     * That of arrays. The original does not pass its arguments on.
     * @this {ArrayLike<any>}
     * @param {unknown} locales
     * @param {unknown} options
     */
    toLocaleString(locales, options) {
      const parts = []
      for (let i = 0; i < this.length; i++) parts.push(this[i]?.toLocaleString(locales, options))
      return parts.join(',')
    },

    /** @param {unknown} task What it throws is an unhandled rejection. */
    queueMicrotask(task) {
      if (typeof task !== 'function') throw new TypeError('queueMicrotask() takes a function')
      Promise.resolve().then(() => { task() })
    },
  }
})
