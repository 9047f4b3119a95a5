// Shows text and JSON of any size, a portion at a time, since laying out megabytes would hang the tab.

import { stringIn, Tokens } from '../api/json.js'
import { button, h } from './dom.js'
import { head, reveal, revealAll } from './format.js'

/** @import {Json} from '../api/types.js' */
/** @typedef {[text: string, kind: string]} Piece Its kind is a class, or 'line' for the indentation of a new line. */

/** Sizes in characters. A piece also costs some for its element. */
const firstPortion = 10_000
const laterPortion = 100_000
const pieceCost = 10
const maxPiece = 2000

/** Beyond this depth, indentation would only push the text off the page. */
const maxIndent = 10

/**
 * @param {string} text
 * @param {string} [style] a class
 */
export const textBlock = (text, style = 'prose') => block(slices(text.replaceAll('\r\n', '\n'), ''), reveal, style)

/**
 * @param {Json} json
 * @param {() => void} [onWhole] called once all of it is shown
 */
export const jsonBlock = (json, onWhole) => block(indented(json), revealAll, 'code json', onWhole)

/**
 * Gives a string as its text and any other value as JSON: what to copy, and a block that shows it.
 * @param {Json} json
 */
export function valueContent(json) {
  const text = stringIn(json)
  return text ? textContent(text) : jsonContent(json)
}

/** @typedef {{text: string, block: HTMLElement}} Content */

/** @type {(text: string) => Content} */
export const textContent = (text) => ({ text, block: textBlock(text, 'code') })

/** @type {(json: Json) => Content} */
export const jsonContent = (json) => ({ text: json, block: jsonBlock(json) })

/**
 * @param {Iterator<Piece>} pieces
 * @param {(text: string) => string} clean
 * @param {string} style
 * @param {() => void} [onWhole]
 */
function block(pieces, clean, style, onWhole) {
  const more = button('Show more', () => show(laterPortion), 'small more')
  const element = h('div', `text ${style}`, more)
  let next = pieces.next()
  /** @param {number} room */
  function show(room) {
    // Each portion is a box of its own, so that adding one does not lay out the others again.
    const portion = h('div')
    for (let line = portion; !next.done; next = pieces.next()) {
      const [text, kind] = next.value
      // A portion ends between lines, unless it is in the middle of a long text.
      if (room < 0 && (kind === 'line' || room < -maxPiece)) break
      const shown = clean(text)
      if (kind === 'line') line = portion.appendChild(hangingLine(shown))
      else line.append(kind ? h('span', kind, shown) : shown)
      room -= shown.length + pieceCost
    }
    more.before(portion)
    if (!next.done) return
    more.remove()
    onWhole?.()
  }
  show(firstPortion)
  return element
}

/**
 * Starts a line whose continuations are indented beyond it, so that they cannot pass for lines of their own.
 * @param {string} indentation
 */
function hangingLine(indentation) {
  const line = h('div', 'line', indentation)
  line.style.setProperty('--indent', `${indentation.length + 2}ch`)
  return line
}

/**
 * Cuts a text into short pieces, after a line break where there is one.
 * @param {string} text
 * @param {string} style
 * @returns {Generator<Piece>}
 */
function* slices(text, style) {
  while (text) {
    let piece = head(text, maxPiece)
    const lastBreak = piece.lastIndexOf('\n')
    if (lastBreak > 0 && piece.length < text.length) piece = piece.slice(0, lastBreak + 1)
    yield [piece, style]
    text = text.slice(piece.length)
  }
}

/**
 * Lays JSON out, and keeps the spelling of every token.
 * @param {Json} json
 * @returns {Generator<Piece>}
 */
function* indented(json) {
  const tokens = new Tokens(json)
  let depth = 0
  for (let token = tokens.next(), next; token; token = next) {
    next = tokens.next()
    const opens = token === '{' || token === '['
    const closing = next === '}' || next === ']'
    if (token[0] === '"') yield* slices(token, next === ':' ? 'key' : 'string')
    else yield* slices(token === ':' ? ': ' : token, /^[-\w]/.test(token) ? 'literal' : '')
    depth += Number(opens) - Number(closing)
    if (token === ',' || opens !== closing) yield ['  '.repeat(Math.max(0, Math.min(depth, maxIndent))), 'line']
  }
}
