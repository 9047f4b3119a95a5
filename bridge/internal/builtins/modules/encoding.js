// UTF-8 and base64. Bytes are handled as strings with a character for each, as
// the language's own URI functions can then do most of the work.

(() => {
  const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'

  /** Matches a character of several bytes, or as much of one as is right, or a stray byte. */
  const SEQUENCE = new RegExp([
    '[\xc2-\xdf][\x80-\xbf]',
    '(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?',
    '(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}',
    '[\x80-\xff]',
  ].join('|'), 'g')

  /** @param {any} text */
  const toUTF8 = (text) => unescape(encodeURIComponent(text.toWellFormed()))

  /** @type {(bytes: string) => string} */
  const withReplacements = (bytes) => bytes.replace(SEQUENCE, (one) => fromUTF8(one, () => '\ufffd'))

  /** @type {(bytes: string, invalid?: (bytes: string) => string) => string} */
  function fromUTF8(bytes, invalid = withReplacements) {
    try { return decodeURIComponent(escape(bytes)) } catch { return invalid(bytes) }
  }

  /** @param {Uint8Array} bytes */
  function asCharacters(bytes) {
    const chunks = [], size = 8192 // a call takes only so many arguments
    for (let at = 0; at < bytes.length; at += size) chunks.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + size)))
    return chunks.join('')
  }

  /**
   * Cuts a run of bits into values of another width. The last is padded with zeros.
   * @param {number} count
   * @param {(index: number) => number} valueAt
   * @param {number} from
   * @param {number} to
   */
  function regroup(count, valueAt, from, to) {
    const values = new Uint8Array(Math.ceil(count * from / to))
    for (let read = 0, written = 0, held = 0, bits = 0; written < values.length; bits -= to) {
      for (; bits < to; bits += from) held = held << from | (read < count ? valueAt(read++) : 0)
      values[written++] = held >> bits - to & (1 << to) - 1
    }
    return values
  }

  /** @param {string} message */
  const invalidCharacter = (message) => Object.assign(new Error(message), { name: 'InvalidCharacterError' })

  class TextEncoder {
    get encoding() { return 'utf-8' }

    encode(text = '') {
      const characters = toUTF8(`${text}`), bytes = new Uint8Array(characters.length)
      for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i)
      return bytes
    }
  }

  class TextDecoder {
    #fatal
    #ignoreBOM

    constructor(encoding = 'utf-8', { fatal = false, ignoreBOM = false } = {}) {
      if (!/^utf-?8$/i.test(encoding)) throw new RangeError(`the encoding "${encoding}" is not supported; use utf-8`)
      this.#fatal = fatal
      this.#ignoreBOM = ignoreBOM
    }

    get encoding() { return 'utf-8' }

    /** @param {ArrayBuffer | ArrayBufferView} input */
    decode(input = new ArrayBuffer(0), { stream = false } = {}) {
      if (stream) throw new TypeError('the option stream is not supported; join the bytes first')
      const view = input instanceof ArrayBuffer ? new DataView(input) : input
      if (!ArrayBuffer.isView(view)) throw new TypeError('decode() takes an ArrayBuffer or a typed array')
      const refuse = () => { throw new TypeError('the bytes are not valid UTF-8') }
      const text = fromUTF8(asCharacters(new Uint8Array(view.buffer, view.byteOffset, view.byteLength)), this.#fatal ? refuse : undefined)
      return text[0] === '\ufeff' && !this.#ignoreBOM ? text.slice(1) : text
    }
  }

  return {
    TextEncoder, TextDecoder, toUTF8, fromUTF8,

    /** @param {unknown} data */
    btoa(data) {
      const bytes = `${data}`
      if (/[^\0-\xff]/.test(bytes)) throw invalidCharacter('btoa() takes only characters up to U+00FF; encode the text as UTF-8 first')
      const digits = regroup(bytes.length, (i) => bytes.charCodeAt(i), 8, 6).map((value) => BASE64.charCodeAt(value))
      return asCharacters(digits).padEnd(Math.ceil(digits.length / 4) * 4, '=')
    },

    /** @param {unknown} data */
    atob(data) {
      let digits = `${data}`.replace(/[ \t\n\f\r]+/g, '')
      if (digits.length % 4 === 0) digits = digits.replace(/==?$/, '')
      if (digits.length % 4 === 1 || /[^A-Za-z0-9+/]/.test(digits)) throw invalidCharacter('atob() was given text that is not base64')
      return asCharacters(regroup(digits.length, (i) => BASE64.indexOf(digits[i]), 6, 8).subarray(0, Math.floor(digits.length * 6 / 8)))
    },
  }
})
