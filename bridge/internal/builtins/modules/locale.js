// Reads the locales and options that the other modules are given.

(() => {
  /** The locales that numbers and dates can be written in. A language alone means its first one. */
  const LOCALES = ['en-US', 'en-GB', 'en-CA', 'en-IN', 'de-DE', 'es-ES', 'fr-FR', 'ja-JP', 'pt-BR', 'sv-SE', 'zh-CN']

  /**
   * @param {string} what
   * @param {string} [instead]
   */
  const unsupported = (what, instead) => new RangeError(`${what} is not supported${instead ? `; ${instead}` : ''}`)

  /** @param {any} locales */
  function tagOf(locales) {
    if (locales === null) throw new TypeError('the locale is null; pass undefined for the default')
    const tag = typeof locales === 'string' ? locales : locales?.[0] ?? 'default'
    return tag === 'default' ? LOCALES[0] : String(tag)
  }

  return {
    unsupported,

    /** @param {unknown} locales */
    localeOf(locales) {
      const tag = tagOf(locales)
      const locale = LOCALES.find((known) => `${known}-`.toLowerCase().startsWith(`${tag}-`.toLowerCase()))
      if (!locale) throw unsupported(`the locale "${tag}"`, `use one of ${LOCALES.join(', ')}`)
      return locale
    },

    /**
     * @param {unknown} locales
     * @param {string[]} languages those that are supported
     */
    languageOf(locales, languages) {
      const tag = tagOf(locales)
      const language = /^([a-z]{2})(-[a-z]{2})?$/.exec(tag.toLowerCase())?.[1] ?? ''
      // In Canada, French compares accents from the end.
      if (!languages.includes(language) || /^fr-ca$/i.test(tag)) throw unsupported(`the locale "${tag}"`, `use one of ${languages.join(', ')}`)
      return language
    },

    /**
     * Checks options against a list of those that the standard has. Any other is ignored, as on Node.
     * @param {any} options
     * @param {Record<string, unknown[] | ((value: any) => unknown)>} known for each, the values that are supported, or a
     *   function that gives undefined for one that is not
     */
    optionsOf(options = {}, known) {
      const checked = Object.create(null)
      for (const name in known) {
        const value = options[name], allowed = known[name]
        if (value === undefined) continue
        checked[name] = typeof allowed === 'function' ? allowed(value) : allowed.find((one) => one === value)
        if (checked[name] === undefined) throw unsupported(`the option ${name}: ${typeof value === 'string' ? `"${value}"` : value}`)
      }
      return checked
    },
  }
})
