// Comparing strings, and changing their case, by language.

(/** @param {Kit} kit */ ({ load, compare }) => {
  const { languageOf, optionsOf, unsupported } = load('locale')

  const SORTED = ['en', 'de', 'es', 'fr', 'it', 'nl', 'pt']
  /** These have no rules of their own for case, as Turkish has. */
  const CASED = [...SORTED, 'ja', 'ko', 'pl', 'ru', 'sv', 'zh']

  const OPTIONS = {
    sensitivity: ['base', 'accent', 'variant'], numeric: Boolean,
    usage: ['sort'], caseFirst: ['false'], ignorePunctuation: [false], collation: [],
  }

  /**
   * @param {unknown} locales
   * @param {unknown} options
   */
  function settingsOf(locales, options) {
    const { sensitivity = 'variant', numeric = false } = optionsOf(options, OPTIONS)
    return `${languageOf(locales, SORTED)} ${sensitivity} ${numeric}`
  }

  /** @type {(settings: string, a: string, b: string) => number} */
  function order(settings, a, b) {
    const answer = a === b ? 0 : compare(settings, a, b)
    if (typeof answer === 'string') throw unsupported(answer, 'compare with < instead')
    return answer
  }

  // A sort passes the same arguments thousands of times, and checking them would take most of its time.
  const usual = settingsOf(undefined, undefined)
  /** @type {Record<string, any>} */
  let latest = { settings: usual }

  /** @type {(locales: unknown, options?: any) => string} */
  function rememberedSettingsOf(locales, options = {}) {
    const { numeric, sensitivity, usage, caseFirst, ignorePunctuation, collation } = options
    if (typeof locales === 'object' || (usage ?? caseFirst ?? ignorePunctuation ?? collation) !== undefined) return settingsOf(locales, options)
    if (locales !== latest.locales || numeric !== latest.numeric || sensitivity !== latest.sensitivity) {
      latest = { locales, numeric, sensitivity, settings: settingsOf(locales, options) }
    }
    return latest.settings
  }

  /** @param {unknown} self */
  function textOf(self) {
    if (self === undefined || self === null) throw new TypeError(`a method of strings was called on ${self}`)
    return `${self}`
  }

  return {
    /** @type {(locales: unknown, options: unknown) => object} */
    Collator(locales, options) {
      const settings = settingsOf(locales, options)
      return { compare: (/** @type {unknown} */ a, /** @type {unknown} */ b) => order(settings, `${a}`, `${b}`) }
    },

    /** @type {(other: unknown, locales: unknown, options: unknown) => number} */
    localeCompare(other, locales, options) {
      const settings = locales === undefined && options === undefined ? usual : rememberedSettingsOf(locales, options)
      return order(settings, typeof this === 'string' ? this : textOf(this), typeof other === 'string' ? other : `${other}`)
    },

    /** @param {unknown} locales */
    toLocaleLowerCase(locales) { return languageOf(locales, CASED) && textOf(this).toLowerCase() },

    /** @param {unknown} locales */
    toLocaleUpperCase(locales) { return languageOf(locales, CASED) && textOf(this).toUpperCase() },
  }
})
