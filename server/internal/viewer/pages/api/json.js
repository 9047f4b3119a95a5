// Reads JSON without changing it. JSON.parse would round 12345678901234567890, reorder keys and
// drop repeated ones, so what scripts and agents wrote is kept as text. Nothing here recurses.

/** @import {Json} from './types.js' */

/** Walks the tokens of valid JSON. */
export class Tokens {
  /** Where the next token is looked for. */
  at = 0
  #pattern = /[{}[\],:"]|[^\s{}[\],:"]+/g

  /** @param {Json} text */
  constructor(text) {
    this.text = text
  }

  /** Gives the next token, or '' at the end. */
  next() {
    this.#pattern.lastIndex = this.at
    const match = this.#pattern.exec(this.text)
    if (!match) return ''
    this.at = match[0] === '"' ? this.#endOfString(match.index + 1) : this.#pattern.lastIndex
    return this.text.slice(match.index, this.at)
  }

  /** Gives the whole of the next value. */
  value() {
    const first = this.next()
    if (first !== '{' && first !== '[') return first
    const { text } = this
    const start = this.at - 1
    for (let depth = 1; depth > 0 && this.at < text.length; ) {
      const char = text[this.at++]
      if (char === '"') this.at = this.#endOfString(this.at)
      else if (char === '{' || char === '[') depth++
      else if (char === '}' || char === ']') depth--
    }
    return text.slice(start, this.at)
  }

  /** @param {number} at just after the opening quote */
  #endOfString(at) {
    const { text } = this
    while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1
    return at + 1
  }
}

/** The API's fields whose values are a script's or an agent's. */
const foreignFields = new Set(['"value"', '"answer"', '"args"', '"options"', '"input"', '"schema"'])

/**
 * Parses a response of the API, and leaves its foreign values as text.
 * @param {string} text
 * @returns {any}
 */
export function parseResponse(text) {
  const tokens = new Tokens(text)
  let quoted = ''
  let copied = 0
  for (let before = '', token; (token = tokens.next()); before = token) {
    if (token !== ':' || !foreignFields.has(before)) continue
    quoted += text.slice(copied, tokens.at) + JSON.stringify(tokens.value())
    copied = tokens.at
  }
  return JSON.parse(quoted + text.slice(copied))
}

/**
 * Gives the items of an array, and none for any other value.
 * @param {Json | undefined} json
 */
export const items = (json) => (json?.[0] === '[' ? parts(json) : [])

/**
 * Gives the members of an object in order, and none for any other value.
 * @param {Json | undefined} json
 */
export function members(json) {
  /** @type {Map<string, Json>} */
  const found = new Map()
  const keysAndValues = json?.[0] === '{' ? parts(json) : []
  for (let i = 0; i < keysAndValues.length; i += 2) found.set(JSON.parse(keysAndValues[i]), keysAndValues[i + 1])
  return found
}

/** @param {Json} json an array or an object */
function parts(json) {
  const tokens = new Tokens(json.slice(1, -1))
  const found = []
  for (let part; (part = tokens.value()); tokens.next()) found.push(part)
  return found
}

/**
 * Gives the text of a string, and undefined for any other value.
 * @param {Json | undefined} json
 * @returns {string | undefined}
 */
export const stringIn = (json) => (json?.[0] === '"' ? JSON.parse(json) : undefined)
