// Writing dates by locale and time zone. A pattern has a letter for each field,
// which is doubled for two digits: y, M, d, E (the weekday), h, m, s, a (AM or PM)
// and z (the zone). N is the name of the month, and @ stands for "at".

(/** @param {Kit} kit */ ({ load, zoneOffset }) => {
  const { localeOf, optionsOf, unsupported } = load('locale')

  const MONTHS = 'January February March April May June July August September October November December'.split(' ')
  const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ')
  const FIELDS = /** @type {Record<string, string>} */ ({
    y: 'year', M: 'month', N: 'month', d: 'day', E: 'weekday', h: 'hour', m: 'minute', s: 'second', a: 'dayPeriod', z: 'timeZoneName',
  })

  /** @type {Record<string, string>} */
  const ALONE = { y: 'y', N: 'N', E: 'E', yN: 'N y' }

  /**
   * @typedef {object} Conventions
   * @property {Record<string, string>} dates patterns, by the fields in them
   * @property {string} [between] the date and the time
   * @property {string[]} [halves] of the day, where twelve hours are supported
   * @property {boolean} [prefers12]
   * @property {boolean} [bareHour] whether an hour of 24 goes without its zero
   */
  /** @type {Record<string, Conventions>} */
  const CONVENTIONS = {
    'en-US': {
      dates: { ...ALONE, M: 'M', d: 'd', yM: 'M/y', Md: 'M/d', yMd: 'M/d/y', EMd: 'E, M/d', EyMd: 'E, M/d/y', Nd: 'N d', yNd: 'N d, y', ENd: 'E, N d', EyNd: 'E, N d, y' },
      halves: ['AM', 'PM'], prefers12: true,
    },
    'en-GB': {
      dates: { ...ALONE, M: 'M', d: 'd', yM: 'MM/y', Md: 'dd/MM', yMd: 'dd/MM/y', EyMd: 'E, dd/MM/y', Nd: 'd N', yNd: 'd N y', ENd: 'E d N', EyNd: 'E, d N y' },
      halves: ['am', 'pm'],
    },
    'en-CA': { dates: { yMd: 'y-MM-dd' }, halves: ['a.m.', 'p.m.'], prefers12: true },
    'en-IN': { dates: { yMd: 'd/M/y' }, halves: ['am', 'pm'], prefers12: true },
    'de-DE': { dates: { yMd: 'd.M.y' } },
    'es-ES': { dates: { yMd: 'd/M/y' }, bareHour: true },
    'fr-FR': { dates: { yMd: 'dd/MM/y' }, between: ' ' },
    'ja-JP': { dates: { yMd: 'y/M/d' }, between: ' ', bareHour: true },
    'pt-BR': { dates: { yMd: 'dd/MM/y' } },
    'sv-SE': { dates: { yMd: 'y-MM-dd' }, between: ' ' },
    'zh-CN': { dates: { yMd: 'y/M/d' }, between: ' ' },
  }

  const DIGITS = ['numeric', '2-digit'], NAMES = ['short', 'long']
  const OPTIONS = {
    weekday: NAMES, year: DIGITS, month: [...DIGITS, ...NAMES], day: DIGITS, hour: DIGITS, minute: DIGITS, second: DIGITS,
    dateStyle: ['full', 'long', 'medium', 'short'], timeStyle: ['long', 'medium', 'short'],
    timeZone: String, timeZoneName: ['short'], hour12: Boolean, hourCycle: ['h12', 'h23'],
    calendar: ['gregory'], numberingSystem: ['latn'], era: [], dayPeriod: [], fractionalSecondDigits: [],
  }
  const DATE = { year: 'numeric', month: 'numeric', day: 'numeric' }
  const TIME = { hour: 'numeric', minute: 'numeric', second: 'numeric' }

  /** @type {Record<string, object>} */
  const DATE_STYLES = {
    full: { ...DATE, month: 'long', weekday: 'long' }, long: { ...DATE, month: 'long' }, medium: { ...DATE, month: 'short' }, short: DATE,
  }
  /** @type {Record<string, object>} */
  const TIME_STYLES = { long: { ...TIME, timeZoneName: 'short' }, medium: TIME, short: { hour: 'numeric', minute: 'numeric' } }

  /** The letter of each zone of the United States, and its hours behind UTC in winter. */
  const AMERICAN = /** @type {Record<string, [string, number]>} */ ({
    'America/New_York': ['E', 5], 'America/Chicago': ['C', 6], 'America/Denver': ['M', 7], 'America/Los_Angeles': ['P', 8],
  })

  /** @typedef {Record<string, any>} Options */

  /**
   * Fills in the fields that a style, or a method's default, stands for.
   * @param {Options} o
   * @param {string} locale
   * @param {'any' | 'date' | 'time'} required
   * @param {object} defaults
   */
  function withFields(o, locale, required, defaults) {
    const date = o.weekday ?? o.year ?? o.month ?? o.day, time = o.hour ?? o.minute ?? o.second
    if (!o.dateStyle && !o.timeStyle) return { any: date ?? time, date, time }[required] ? o : { ...defaults, ...o }
    if (date ?? time ?? o.timeZoneName ?? { any: undefined, date: o.timeStyle, time: o.dateStyle }[required]) {
      throw new TypeError('dateStyle and timeStyle do not go with this method, or with options for single fields')
    }
    if (locale !== 'en-US' && locale !== 'en-GB') throw unsupported(`dateStyle or timeStyle in ${locale}`, 'use en-US or en-GB')
    const fields = { ...o, ...DATE_STYLES[o.dateStyle], ...TIME_STYLES[o.timeStyle] }
    if (locale === 'en-US' && o.dateStyle === 'short') return { ...fields, year: '2-digit' }
    return locale === 'en-GB' && o.timeStyle ? { ...fields, hour: '2-digit' } : fields
  }

  /** @type {(o: Options, locale: string) => string} */
  function datePattern(o, locale) {
    const month = NAMES.includes(o.month) ? 'N' : 'M'
    const fields = [o.weekday && 'E', o.year && 'y', o.month && month, o.day && 'd'].join('')
    const pattern = CONVENTIONS[locale].dates[fields]
    if (!fields) return ''
    if (!pattern || pattern.includes('dd') && o.day !== o.month) throw unsupported(`this choice of weekday, year, month and day in ${locale}`, 'try en-US')
    return pattern.replace(/([yMd])\1?/g, (field, letter) => (o[FIELDS[letter]] === '2-digit' ? letter + letter : field))
  }

  /** @type {(o: Options, locale: string, twelve: boolean) => string} */
  function timePattern(o, locale, twelve) {
    const { halves, bareHour, prefers12 } = CONVENTIONS[locale]
    if (!(o.hour ?? o.minute ?? o.second)) return ''
    if (!o.hour || !o.minute && (o.second || !halves) || !prefers12 && o.second && o.second !== o.minute) {
      throw unsupported(`this choice of hour, minute and second in ${locale}`)
    }
    if (twelve && !halves) throw unsupported(`a clock of twelve hours in ${locale}`)
    const isBare = twelve || bareHour || !prefers12 && (o.minute === '2-digit' || o.timeZoneName)
    return [isBare && o.hour === 'numeric' ? 'h' : 'hh', o.minute && ':mm', o.second && ':ss', twelve ? '\u202fa' : '', o.timeZoneName && ' z'].join('')
  }

  /** @type {(o: Options, locale: string, twelve: boolean) => string} */
  function patternOf(o, locale, twelve) {
    const date = datePattern(o, locale), time = timePattern(o, locale, twelve)
    if (o.timeZoneName && !time) throw unsupported('the option timeZoneName without the time of day')
    if (!date || !time) return date + time
    if (date === 'E') throw unsupported('a weekday with the time of day but no date', 'write them one after the other')
    return date + (o.month === 'long' ? ' @ ' : CONVENTIONS[locale].between ?? ', ') + time
  }

  /** @type {(zone: string, offset: number, locale: string) => string} */
  function zoneName(zone, offset, locale) {
    if (zone === 'UTC' && locale.startsWith('en-')) return zone
    if (locale === 'en-US' && zone in AMERICAN) {
      const [letter, behind] = AMERICAN[zone]
      return `${letter}${offset === -behind * 3600 ? 'S' : 'D'}T`
    }
    if (locale !== 'en-US' || offset <= 0 || !/^(Asia|Australia|Europe)\//.test(zone)) throw unsupported(`the option timeZoneName for ${zone} in ${locale}`)
    return `GMT+${Math.floor(offset / 3600)}${offset % 3600 ? `:${offset % 3600 / 60}` : ''}`
  }

  /** @type {(locales: unknown, options: unknown, required?: 'any' | 'date' | 'time', defaults?: object) => Record<string, Function>} */
  function DateTimeFormat(locales, options, required = 'any', defaults = DATE) {
    const locale = localeOf(locales), { halves = [], prefers12 = false } = CONVENTIONS[locale]
    const o = withFields(optionsOf(options, OPTIONS), locale, required, defaults)
    const twelve = o.hour12 ?? (o.hourCycle ? o.hourCycle === 'h12' : prefers12)
    const pieces = patternOf(o, locale, twelve).match(/([a-zA-Z])\1?|[^a-zA-Z]+/g) ?? []
    const zone = /^((Etc\/)?UTC|GMT)$/i.test(o.timeZone ?? 'UTC') ? 'UTC' : o.timeZone
    if (zone !== 'UTC' && zoneOffset(zone, 0) === undefined) throw unsupported(`the timeZone "${zone}"`, 'use a name such as "Europe/Paris"')

    /** @type {(name: string, width: string) => string} */
    const shortened = (name, width) => (width === 'long' ? name : name.slice(0, name === 'September' && locale === 'en-GB' ? 4 : 3))

    function formatToParts(/** @type {any} */ date = Date.now()) {
      const time = new Date(+date).getTime()
      if (Number.isNaN(time)) throw new RangeError('Invalid time value')
      // Databases of time zones agree only from 1970 on.
      if (zone !== 'UTC' && time < 0) throw unsupported('a timeZone other than UTC before 1970')
      const offset = zone === 'UTC' ? 0 : Number(zoneOffset(zone, time))
      const local = new Date(time + offset * 1000), hours = local.getUTCHours()
      if (!(local.getUTCFullYear() > 0)) throw unsupported(`the date ${new Date(time).toISOString()}`, 'use toISOString()')
      /** @type {Record<string, string | number>} */
      const values = {
        y: local.getUTCFullYear(), M: local.getUTCMonth() + 1, d: local.getUTCDate(),
        N: shortened(MONTHS[local.getUTCMonth()], o.month), E: shortened(WEEKDAYS[local.getUTCDay()], o.weekday),
        h: twelve ? hours % 12 || 12 : hours, m: local.getUTCMinutes(), s: local.getUTCSeconds(),
        a: halves[hours < 12 ? 0 : 1], z: o.timeZoneName && zoneName(zone, offset, locale),
      }
      return pieces.map((piece) => {
        const type = FIELDS[piece[0]], value = String(values[piece[0]])
        if (!type) return { type: 'literal', value: piece.replace('@', 'at') }
        return { type, value: piece.length === 2 ? value.padStart(2, '0').slice(-2) : value }
      })
    }

    return {
      formatToParts,
      format: (/** @type {unknown} */ date) => formatToParts(date).map((part) => part.value).join('').replace('\u202f', ' '),
      resolvedOptions() {
        if (locales !== undefined || options !== undefined) throw unsupported('resolvedOptions() of a format that was given a locale or options')
        return { locale, calendar: 'gregory', numberingSystem: 'latn', timeZone: zone, ...DATE }
      },
    }
  }

  /** @type {(required: 'any' | 'date' | 'time', defaults: object) => (this: Date, locales: unknown, options: unknown) => string} */
  const method = (required, defaults) => function (locales, options) {
    const time = Date.prototype.getTime.call(this)
    return Number.isNaN(time) ? 'Invalid Date' : DateTimeFormat(locales, options, required, defaults).format(time)
  }

  return {
    DateTimeFormat,
    toLocaleString: method('any', { ...DATE, ...TIME }),
    toLocaleDateString: method('date', DATE),
    toLocaleTimeString: method('time', TIME),
  }
})
