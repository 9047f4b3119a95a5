// Writing numbers by locale. They are rounded as decimal digits, half away from
// zero, which is why this is not x/text: that rounds the binary value to even.

/** @typedef {{digits: string, point: number}} Decimal The point comes after so many digits, of which the first is not 0. */

(/** @param {Kit} kit */ ({ load }) => {
  const { localeOf, optionsOf, unsupported } = load('locale')

  const SPACE = '\u00a0'
  const CURRENCIES = ['USD', 'EUR', 'GBP', 'JPY', 'CNY', 'INR']
  const ENGLISH = {
    group: ',', groups: /\B(?=(?:\d{3})+$)/g, leastGrouped: 4, decimal: '.', minus: '-', percent: '#%', currency: '¤#', symbols: 'US$ € £ JP¥ CN¥ ₹',
  }
  const CONTINENTAL = { ...ENGLISH, group: '.', decimal: ',', percent: `#${SPACE}%`, currency: `#${SPACE}¤` }

  /** @type {Record<string, typeof ENGLISH>} */
  const CONVENTIONS = {
    'en-US': { ...ENGLISH, symbols: '$ € £ ¥ CN¥ ₹' },
    'en-GB': ENGLISH,
    'en-CA': ENGLISH,
    'en-IN': { ...ENGLISH, groups: /\B(?=(?:\d\d)*\d{3}$)/g, symbols: '$ € £ JP¥ CN¥ ₹' },
    'de-DE': { ...CONTINENTAL, symbols: '$ € £ ¥ CN¥ ₹' },
    'es-ES': { ...CONTINENTAL, leastGrouped: 5, symbols: 'US$ € GBP JPY CNY INR' },
    'fr-FR': { ...CONTINENTAL, group: '\u202f', symbols: '$US € £GB JPY CNY ₹' },
    'ja-JP': { ...ENGLISH, symbols: `$ € £ ￥ 元${SPACE} ₹` },
    'pt-BR': { ...CONTINENTAL, percent: '#%', currency: `¤${SPACE}#` },
    'sv-SE': { ...CONTINENTAL, group: SPACE, minus: '\u2212', symbols: 'US$ € GBP JPY CNY INR' },
    'zh-CN': { ...ENGLISH, symbols: 'US$ € £ JP¥ ¥ ₹' },
  }

  /** @type {Record<string, string[]>} by thousands */
  const COMPACT = { short: ['', 'K', 'M', 'B', 'T'], long: ['', ' thousand', ' million', ' billion', ' trillion'] }

  /** @type {(least: number, most: number) => (value: number) => number | undefined} */
  const between = (least, most) => (value) => (least <= value && value <= most ? Math.floor(value) : undefined)

  const OPTIONS = {
    style: ['decimal', 'percent', 'currency'],
    currency: (/** @type {unknown} */ code) => CURRENCIES.find((known) => known === String(code).toUpperCase()),
    notation: ['standard', 'compact'], compactDisplay: ['short', 'long'],
    signDisplay: ['auto', 'always', 'exceptZero', 'negative', 'never'], useGrouping: [true, false],
    minimumIntegerDigits: between(1, 21),
    minimumFractionDigits: between(0, 100), maximumFractionDigits: between(0, 100),
    minimumSignificantDigits: between(1, 21), maximumSignificantDigits: between(1, 21),
    currencyDisplay: ['symbol'], currencySign: ['standard'], numberingSystem: ['latn'], trailingZeroDisplay: ['auto'],
    roundingMode: ['halfExpand'], roundingPriority: ['auto'], roundingIncrement: [1],
  }

  /**
   * @param {number | bigint} size finite, and not negative
   * @returns {Decimal}
   */
  function decimalOf(size) {
    const [mantissa, exponent = 0] = String(size).split('e')
    const [whole, fraction = ''] = mantissa.split('.')
    const digits = (whole + fraction).replace(/^0+/, '')
    return { digits, point: digits.length - fraction.length + Number(exponent) }
  }

  /** @type {(n: Decimal, kept: number) => Decimal} */
  function round({ digits, point }, kept) {
    if (kept < 0) return { digits: '', point }
    const head = digits.slice(0, kept)
    if (!(digits[kept] >= '5')) return { digits: head, point }
    const raised = String(BigInt(head) + 1n)
    return { digits: raised, point: point + raised.length - head.length }
  }

  /**
   * Says how many digits of a number are kept, and how many must follow its point.
   * @param {Record<string, any>} options
   * @returns {{kept: (n: Decimal) => number, places: (n: Decimal) => number}}
   */
  function precisionOf({ style, currency, notation, ...given }) {
    const { minimumSignificantDigits: fewest, maximumSignificantDigits: most } = given
    if (fewest ?? most) {
      if (fewest > most) throw new RangeError('maximumSignificantDigits is below minimumSignificantDigits')
      return { kept: () => most ?? 21, places: (n) => (fewest ?? 1) - (n.digits ? n.point : 1) }
    }
    let { minimumFractionDigits: min, maximumFractionDigits: max } = given
    if (notation === 'compact' && (min ?? max) === undefined) return { kept: (n) => Math.max(n.point, 2), places: () => 0 }
    const cents = style === 'currency' && currency !== 'JPY' ? 2 : 0
    min ??= Math.min(cents, max ?? cents)
    max ??= Math.max(min, style === 'percent' || style === 'currency' ? cents : 3)
    if (min > max) throw new RangeError('maximumFractionDigits is below minimumFractionDigits')
    return { kept: (n) => n.point + max, places: () => min }
  }

  /** @type {(locales: unknown, options: unknown) => {format: (value: unknown) => string}} */
  function NumberFormat(locales, given) {
    const locale = localeOf(locales), local = CONVENTIONS[locale]
    const options = optionsOf(given, OPTIONS)
    const { style, currency, notation, compactDisplay = 'short', signDisplay = 'auto', useGrouping, minimumIntegerDigits = 1 } = options
    const precision = precisionOf(options)
    const suffixes = notation === 'compact' ? COMPACT[compactDisplay] : ['']
    const leastGrouped = useGrouping === undefined ? (notation === 'compact' ? 5 : local.leastGrouped) : useGrouping ? 4 : Infinity
    let pattern = style === 'percent' ? local.percent : '#'
    if (style === 'currency') {
      if (!currency) throw new TypeError('the style "currency" needs the option currency')
      pattern = local.currency.split('¤').join(local.symbols.split(' ')[CURRENCIES.indexOf(currency)])
    }
    if (notation === 'compact' && (locale !== 'en-US' || style === 'percent' || currency && compactDisplay === 'long')) {
      throw unsupported(`the option notation: "compact", with this style or in ${locale},`)
    }

    /** @param {number | bigint} size */
    function write(size) {
      const exact = decimalOf(size)
      if (style === 'percent') exact.point += 2
      /** @param {number} thousands */
      const scaled = (thousands) => {
        const n = { ...exact, point: exact.point - 3 * thousands }
        return round(n, precision.kept(n))
      }
      let thousands = 0
      while (thousands < suffixes.length - 1 && scaled(thousands).point > 3) thousands++
      const n = scaled(thousands), { digits } = n, point = digits ? n.point : 0
      let whole = digits.padEnd(point, '0').slice(0, Math.max(point, 0)).padStart(minimumIntegerDigits, '0')
      if (whole.length >= leastGrouped) whole = whole.replace(local.groups, local.group)
      const fraction = (point < 0 ? '0'.repeat(-point) + digits : digits.slice(point)).replace(/0+$/, '').padEnd(precision.places(n), '0')
      return { text: whole + (fraction && local.decimal + fraction) + suffixes[thousands], isZero: !digits }
    }

    /** @param {any} value */
    function format(value) {
      if (typeof value === 'string' && /[\d.]{16}/.test(value)) throw unsupported('a string with more digits than a number holds', 'pass a BigInt')
      const number = typeof value === 'bigint' ? value : +value
      const isNegative = number < 0 || Object.is(number, -0), size = isNegative ? -number : number
      if (Number.isNaN(size) && style === 'currency') throw unsupported('NaN as an amount of money')
      const { text, isZero } = Number.isNaN(size) ? { text: 'NaN', isZero: true } : size === Infinity ? { text: '∞', isZero: false } : write(size)
      const isSigned = signDisplay === 'always' || (signDisplay === 'auto' ? isNegative
        : !isZero && (signDisplay === 'exceptZero' || signDisplay === 'negative' && isNegative))
      return (isSigned ? (isNegative ? local.minus : '+') : '') + pattern.replace('#', text)
    }
    return { format }
  }

  const usual = NumberFormat(undefined, undefined)

  return {
    NumberFormat,

    /** @type {(this: number | bigint, locales: unknown, options: unknown) => string} */
    toLocaleString(locales, options) {
      return (locales === undefined && options === undefined ? usual : NumberFormat(locales, options)).format(this.valueOf())
    },
  }
})
