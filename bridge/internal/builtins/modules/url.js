// URL and URLSearchParams, for the addresses of the web with hosts in ASCII.

/**
 * @typedef {object} Address Each part is spelled as in the whole, with its ? or #.
 * @property {string} protocol
 * @property {string} username
 * @property {string} password
 * @property {string} hostname
 * @property {string} port
 * @property {string} pathname
 * @property {string} search
 * @property {string} hash
 */

(/** @param {Kit} kit */ ({ load }) => {
  const { toUTF8, fromUTF8 } = load('encoding')

  /** @type {Record<string, string>} */
  const PORTS = { 'http:': '80', 'https:': '443', 'ws:': '80', 'wss:': '443', 'ftp:': '21' }

  // What each part escapes.
  const HASH = /[^!-~]+|["<>`]/g
  const SEARCH = /[^!-~]+|["#<>']/g
  const PATH = /[^!-~]+|["#<>?`{}]/g
  const USER = /[^!-~]+|["#<>?`{}/:;=@[\\\]^|]/g
  const FORM = /[^\w*.\- ]+/g

  /** @type {(text: string, unsafe: RegExp) => string} */
  const encode = (text, unsafe) => text.replace(unsafe, (run) => Array.from(
    toUTF8(run), (/** @type {string} */ byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`).join(''))

  /** @param {string} text */
  const decodeForm = (text) => fromUTF8(toUTF8(text.replaceAll('+', ' ')).replace(/%[\da-f]{2}/gi, unescape))

  /** @param {any} value */
  const textOf = (value) => /** @type {any} */ (`${value}`).toWellFormed()

  /** @param {unknown} value */
  const oneLine = (value) => `${value}`.replace(/[\t\n\r]/g, '')

  /** @param {string} what */
  const unsupported = (what) => new RangeError(`${what} is not supported in a URL`)

  const invalid = () => Object.assign(new TypeError('Invalid URL'), { code: 'ERR_INVALID_URL' })

  /** @param {string} path its first slash is optional */
  function normalPath(path) {
    const given = encode(path, PATH).replace(/^\//, '').split('/'), kept = []
    for (const [i, segment] of given.entries()) {
      const dots = segment.replace(/%2e/gi, '.')
      if (dots === '..') kept.pop()
      if (dots !== '.' && dots !== '..') kept.push(segment)
      else if (i === given.length - 1) kept.push('')
    }
    return `/${kept.join('/')}`
  }

  /**
   * @param {string} authority
   * @param {string} protocol
   */
  function readAuthority(authority, protocol) {
    const at = authority.lastIndexOf('@'), host = authority.slice(at + 1)
    const [username, ...password] = authority.slice(0, Math.max(at, 0)).split(':')
    if (/[^\0-\x7f]|%|^\[|(^|\.)xn--/i.test(host)) throw unsupported(`the host "${host}", which is international, escaped or IPv6,`)
    const [, hostname, port] = /^([^\0- #/:<>?@[\\\]^|\x7f]+)(?::(\d*))?$/.exec(host.toLowerCase()) ?? []
    if (!hostname || Number(port) > 65535) throw invalid()
    const bytes = hostname.split('.')
    if (/(^|\.)(\d+|0x[\da-f]*)\.?$/.test(hostname) && (bytes.length !== 4 || bytes.some((byte) => byte !== String(Number(byte) & 255)))) {
      throw unsupported(`the host "${host}", which is not a plain IPv4 address,`)
    }
    const number = port ? String(Number(port)) : ''
    return { username: encode(username, USER), password: encode(password.join(':'), USER), hostname, port: number === PORTS[protocol] ? '' : number }
  }

  /** @type {(input: unknown, base?: Address) => Address} */
  function parse(input, base) {
    const trimmed = /[^\0- ](?:.*[^\0- ])?/s.exec(oneLine(input))?.[0] ?? ''
    const [, scheme, middle, query, fragment = ''] = /^([a-z][a-z\d+.-]*:)?([^?#]*)(\?[^#]*)?(#.*)?$/is.exec(trimmed) ?? []
    const protocol = scheme?.toLowerCase() ?? base?.protocol
    if (!protocol) throw invalid()
    if (!PORTS[protocol]) throw unsupported(`the scheme ${protocol}`)
    const rest = middle.replaceAll('\\', '/'), search = encode(query ?? '', SEARCH), hash = encode(fragment, HASH)
    if (base?.protocol !== protocol || rest.startsWith('//')) {
      const [, authority, path] = /^\/*([^/]*)(.*)/s.exec(rest) ?? []
      return { protocol, ...readAuthority(authority, protocol), pathname: normalPath(path), search, hash }
    }
    if (!rest) return { ...base, search: search || base.search, hash }
    const folder = rest[0] === '/' ? '' : base.pathname.slice(0, base.pathname.lastIndexOf('/') + 1)
    return { ...base, pathname: normalPath(folder + rest), search, hash }
  }

  /** @type {(query: string) => string[][]} */
  const pairsOf = (query) => query.replace(/^\?/, '').split('&').filter(Boolean).map((pair) => {
    const [name, ...value] = pair.split('=')
    return [decodeForm(name), decodeForm(value.join('='))]
  })

  /** @type {WeakMap<URLSearchParams, Address>} the address that some parameters are a view of */
  const owners = new WeakMap()

  class URLSearchParams {
    /** @type {string[][]} */
    #known = []
    /** The owner's query when its pairs were last read. */
    #query = ''

    /** @param {any} init */
    constructor(init = '') {
      if (typeof init !== 'object' || init === null) this.#known = pairsOf(`${init}`)
      else this.#known = Array.from(init[Symbol.iterator] ? init : Object.entries(init), (/** @type {unknown[]} */ pair) => Array.from(pair, textOf))
      if (this.#known.some((pair) => pair.length !== 2)) throw new TypeError('each pair of URLSearchParams has a name and a value')
    }

    get #pairs() {
      const query = owners.get(this)?.search ?? ''
      if (query !== this.#query) [this.#query, this.#known] = [query, pairsOf(query)]
      return this.#known
    }

    set #pairs(pairs) {
      this.#known = pairs
      const owner = owners.get(this)
      if (owner) this.#query = owner.search = pairs.length ? `?${this}` : ''
    }

    /** @type {(name: unknown, value?: unknown) => (pair: string[]) => boolean} */
    #is = (name, value) => (pair) => pair[0] === textOf(name) && (value === undefined || pair[1] === textOf(value))

    get size() { return this.#pairs.length }
    get [Symbol.toStringTag]() { return 'URLSearchParams' }

    /** @param {unknown} name */
    get(name) { return this.#pairs.find(this.#is(name))?.[1] ?? null }
    /** @param {unknown} name */
    getAll(name) { return this.#pairs.filter(this.#is(name)).map((pair) => pair[1]) }
    /** @type {(name: unknown, value?: unknown) => boolean} */
    has(name, value) { return this.#pairs.some(this.#is(name, value)) }

    /** @type {(name: unknown, value: unknown) => void} */
    append(name, value) {
      const pairs = this.#pairs
      pairs.push([textOf(name), textOf(value)])
      this.#pairs = pairs
    }

    /** @type {(name: unknown, value?: unknown) => void} */
    delete(name, value) { this.#pairs = this.#pairs.filter((pair) => !this.#is(name, value)(pair)) }

    /** @type {(name: unknown, value: unknown) => void} */
    set(name, value) {
      const first = this.#pairs.findIndex(this.#is(name))
      this.delete(name)
      this.#pairs = this.#pairs.toSpliced(first < 0 ? this.size : first, 0, [textOf(name), textOf(value)])
    }

    sort() { this.#pairs = this.#pairs.sort(([a], [b]) => Number(a > b) - Number(a < b)) }

    * entries() { for (let i = 0; i < this.size; i++) yield [...this.#pairs[i]] }
    * keys() { for (const [name] of this) yield name }
    * values() { for (const [, value] of this) yield value }
    [Symbol.iterator]() { return this.entries() }

    /** @type {(visit: Function, self?: unknown) => void} */
    forEach(visit, self) { for (const [name, value] of this) visit.call(self, value, name, this) }

    toString() { return this.#pairs.map((pair) => pair.map((part) => encode(part, FORM).replaceAll(' ', '+')).join('=')).join('&') }
  }

  class URL {
    #address
    #params = new URLSearchParams()

    /**
     * @param {unknown} input
     * @param {unknown} [base]
     */
    constructor(input, base) {
      this.#address = parse(input, base === undefined ? base : parse(base))
      owners.set(this.#params, this.#address)
    }

    /** @type {(input: unknown, base?: unknown) => URL | null} What is not supported still throws. */
    static parse(input, base) {
      try {
        return new URL(input, base)
      } catch (thrown) {
        if (thrown instanceof TypeError) return null
        throw thrown
      }
    }

    /** @type {(input: unknown, base?: unknown) => boolean} */
    static canParse(input, base) { return URL.parse(input, base) !== null }

    get href() {
      const { protocol, username, password, pathname, search, hash } = this.#address
      const user = password ? `${username}:${password}` : username
      return `${protocol}//${user && `${user}@`}${this.host}${pathname}${search}${hash}`
    }

    set href(href) { Object.assign(this.#address, parse(href)) }

    get pathname() { return this.#address.pathname }
    set pathname(path) { this.#address.pathname = normalPath(oneLine(path).replaceAll('\\', '/')) }

    get search() { return this.#address.search.replace(/^\?$/, '') }
    set search(query) { this.#address.search = `${query}` && `?${encode(oneLine(query).replace(/^\?/, ''), SEARCH)}` }

    get hash() { return this.#address.hash.replace(/^#$/, '') }
    set hash(fragment) { this.#address.hash = `${fragment}` && `#${encode(oneLine(fragment).replace(/^#/, ''), HASH)}` }

    get host() { return this.#address.hostname + (this.#address.port && `:${this.#address.port}`) }
    set host(_) { throw unsupported('setting host') }

    get origin() { return `${this.#address.protocol}//${this.host}` }
    get searchParams() { return this.#params }
    get [Symbol.toStringTag]() { return 'URL' }

    toString() { return this.href }
    toJSON() { return this.href }

    static {
      for (const part of /** @type {const} */ (['protocol', 'username', 'password', 'hostname', 'port'])) {
        Object.defineProperty(this.prototype, part, {
          /** @this {URL} */
          get() { return this.#address[part] },
          set() { throw unsupported(`setting ${part}`) },
        })
      }
    }
  }

  return { URL, URLSearchParams }
})
