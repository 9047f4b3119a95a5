// Turns numbers, times and hostile text into strings that are fit to show.

/** @import {Usage} from '../api/types.js' */

/** Characters that cannot be seen, or that change how their neighbours are shown. */
const unseen = /(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu

/** Those of them that ordinary writing needs: joiners, and the mark that makes a symbol an emoji. */
const ordinary = '\u200c\u200d\ufe0f'

/** @param {string} char */
const escaped = (char) => char.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)

/**
 * Writes every unseen character as an escape. JSON means the same afterwards.
 * @param {string} text
 */
export const revealAll = (text) => text.replace(unseen, escaped)

/**
 * Is revealAll for prose.
 * @param {string} text
 */
export const reveal = (text) => text.replaceAll('\r\n', '\n').replace(unseen, (char) => (ordinary.includes(char) ? char : escaped(char)))

/**
 * Gives the start of a text, without cutting a character in two.
 * @param {string} text
 * @param {number} length
 */
export const head = (text, length) => text.slice(0, (text.codePointAt(length - 1) ?? 0) > 0xffff ? length + 1 : length)

/**
 * Reveals a text, and shortens it if it is too long for a label.
 * @param {string} text
 */
export function brief(text, length = 300) {
  const start = head(text, length)
  return reveal(start) + (start.length < text.length ? '…' : '')
}

/**
 * Makes a sentence of one of the server's messages.
 * @param {string} message
 */
export const sentence = (message) => brief(message, 2000).replace(/^[a-z]+ /, capital).replace(/[^.?!…]$/, '$&.')

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1)

const whole = new Intl.NumberFormat('en')
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })

/** @param {number} n */
export const count = (n) => whole.format(n)

/**
 * @param {number} n
 * @param {string} one
 */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`

/** @param {Usage | undefined} usage */
export const totalTokens = (usage) => (usage ? usage.inputTokens + usage.outputTokens : 0)

/** @param {Usage | undefined} usage */
export const tokens = (usage) => (totalTokens(usage) ? compact.format(totalTokens(usage)) : '')

/** @param {Usage | undefined} usage */
export function cost(usage) {
  const dollars = usage?.costUsd
  if (!dollars) return ''
  return dollars < 0.0001 ? '<$0.0001' : `$${dollars.toFixed(dollars < 0.01 ? 4 : 2)}`
}

/** @param {number} ms */
export function duration(ms) {
  if (Number.isNaN(ms)) return ''
  const seconds = Math.floor(ms / 1000)
  const minutes = Math.floor(seconds / 60)
  const hours = Math.floor(minutes / 60)
  if (seconds < 1) return `${Math.max(0, Math.floor(ms))}ms`
  if (seconds < 10) return `${(Math.floor(ms / 100) / 10).toFixed(1)}s`
  if (minutes < 1) return `${seconds}s`
  if (hours < 1) return `${minutes}m ${seconds % 60}s`
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`
}

/**
 * Reads one of the API's times. It gives NaN for none.
 * @param {string | undefined} time
 */
export const instant = (time) => Date.parse(time ?? '')

let serverAhead = 0

/** @param {string} time the server's */
export function setClock(time) {
  // Smaller differences are the network's delay, and following them would make durations jitter.
  if (Math.abs(instant(time) - now()) > 1000) serverAhead = instant(time) - Date.now()
}

/** The time on the server, as far as it is known. */
export const now = () => Date.now() + serverAhead

/** @param {string | undefined} time */
export function age(time) {
  const ms = now() - instant(time)
  if (!time) return ''
  return ms < 60_000 ? 'just now' : `${duration(ms).split(' ')[0]} ago`
}

const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' })
const timeAlone = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' })

/** @param {string | undefined} time */
export const date = (time) => (time ? dateAndTime.format(instant(time)) : '')

/** @param {string | undefined} time */
export const timeOfDay = (time) => (time ? timeAlone.format(instant(time)) : '')
