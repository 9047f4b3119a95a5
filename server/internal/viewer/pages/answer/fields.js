// Makes the fields of a form from a JSON Schema. A field gives JSON text, so that a number
// is sent as it was typed. What has no field of its own is typed as JSON.

import { items, members, stringIn } from '../api/json.js'
import { button, h } from '../ui/dom.js'
import { brief } from '../ui/format.js'

/** @import {Json} from '../api/types.js' */

/** @typedef {{element: HTMLElement, isBlank(): boolean, read(): Json}} Field Reading throws Unfit. */
/** @typedef {{label: string, hint?: string, optional?: boolean, initial?: Json}} Caption */

export class Unfit extends Error {}

/** These keep a hostile schema from making a form too big to draw. */
const maxDepth = 4
const maxControls = 500

let groups = 0

/**
 * @param {Json} schema
 * @param {string} name
 * @param {{optional?: boolean, depth?: number, room?: {left: number}}} [place]
 * @returns {Field}
 */
export function fieldFor(schema, name, { optional = false, depth = 0, room = { left: maxControls } } = {}) {
  const keywords = members(schema)
  const type = stringIn(keywords.get('type'))
  /** @type {Caption} */
  const caption = {
    label: brief(stringIn(keywords.get('title')) ?? name),
    hint: stringIn(keywords.get('description')),
    initial: keywords.get('default'),
    optional,
  }
  /** @param {number} controls */
  const fits = (controls) => controls > 0 && controls <= room.left && (room.left -= controls) >= 0

  const choices = items(keywords.get('enum'))
  if (fits(choices.length)) return choiceField(caption, choices, 'radio')
  if (type === 'boolean') return choiceField(caption, ['true', 'false'], 'radio')
  if (type === 'string') return inputField(caption, h('textarea', { rows: depth ? 1 : 3 }), (text) => JSON.stringify(text), stringIn(caption.initial))
  if (type === 'number' || type === 'integer') return numberField(caption)
  if (depth >= maxDepth) return jsonField(caption)

  const item = keywords.get('items')
  if (type === 'array' && item?.[0] === '{') {
    const options = items(members(item).get('enum'))
    return fits(options.length) ? choiceField(caption, options, 'checkbox') : listField(caption, () => fieldFor(item, 'Item', { depth: depth + 1 }))
  }
  const properties = members(keywords.get('properties'))
  if (!fits(properties.size)) return jsonField(caption)
  const required = new Set(items(keywords.get('required')).map(stringIn))
  return objectField(caption, [...properties].map(([key, each]) => {
    const optional = !required.has(key)
    return { key, optional, field: fieldFor(each, key, { optional, depth: depth + 1, room }) }
  }), depth === 0)
}

/**
 * @param {'span' | 'legend'} tag
 * @param {Caption} caption
 */
const heading = (tag, { label, hint, optional }) =>
  h(tag, 'label', label, optional && h('span', 'muted', ' (optional)'), hint && h('span', 'hint', brief(hint, 1000)))

/**
 * @param {Caption} caption
 * @param {HTMLInputElement | HTMLTextAreaElement} input
 * @param {(text: string) => Json} toJson
 * @param {string} [initial]
 * @returns {Field}
 */
function inputField(caption, input, toJson, initial = '') {
  input.value = initial
  return { element: h('label', 'field', heading('span', caption), input), isBlank: () => input.value === '', read: () => toJson(input.value) }
}

/** @param {Caption} caption */
const numberField = (caption) => inputField(caption, h('input', { class: 'number', autocomplete: 'off' }), (text) => {
  if (/^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(text.trim())) return text.trim()
  throw new Unfit(`“${caption.label}” needs a number, such as 12 or 0.5.`)
}, caption.initial)

/** @param {Caption} caption */
export function jsonField(caption) {
  const input = h('textarea', { class: 'mono', rows: 3, placeholder: 'JSON', spellcheck: 'false' })
  return inputField(caption, input, (text) => {
    try {
      JSON.parse(text)
    } catch {
      throw new Unfit(`“${caption.label}” is not valid JSON.`)
    }
    return text
  }, caption.initial)
}

/**
 * @param {Caption} caption
 * @param {Json[]} choices
 * @param {'radio' | 'checkbox'} type
 * @returns {Field}
 */
function choiceField(caption, choices, type) {
  const name = `group-${groups++}`
  const initial = type === 'radio' ? [caption.initial] : items(caption.initial)
  const inputs = choices.map((choice) => h('input', { type, name, checked: initial.includes(choice) }))
  const chosen = () => choices.filter((_, i) => inputs[i].checked)
  /** @param {Json} choice */
  const nameOf = (choice) => (choice === 'true' ? 'Yes' : choice === 'false' ? 'No' : brief(stringIn(choice) || choice))
  const clear = caption.optional && type === 'radio' && button('Clear', () => inputs.forEach((input) => (input.checked = false)), 'small quiet')
  const labels = choices.map((choice, i) => h('label', '', inputs[i], nameOf(choice)))
  return {
    element: h('fieldset', 'field', heading('legend', caption), h('div', 'choices', ...labels, clear)),
    isBlank: () => chosen().length === 0,
    read() {
      if (type === 'checkbox') return `[${chosen().join(',')}]`
      if (chosen().length === 0) throw new Unfit(`“${caption.label}” needs a choice.`)
      return chosen()[0]
    },
  }
}

/**
 * @param {Caption} caption
 * @param {() => Field} makeItem
 * @returns {Field}
 */
function listField(caption, makeItem) {
  /** @type {Set<Field>} */
  const fields = new Set()
  const add = button('Add an item', () => {
    const field = makeItem()
    const row = h('div', 'item', field.element, button('Remove', () => {
      fields.delete(field)
      row.remove()
      add.focus()
    }, 'small quiet'))
    fields.add(field)
    add.before(row)
    row.querySelector(/** @type {'input'} */ ('input, textarea'))?.focus()
  }, 'small')
  return {
    element: h('fieldset', 'field', heading('legend', caption), h('div', 'nested', add)),
    isBlank: () => fields.size === 0,
    read: () => `[${[...fields].map((field) => field.read()).join(',')}]`,
  }
}

/**
 * @param {Caption} caption
 * @param {{key: string, optional: boolean, field: Field}[]} properties
 * @param {boolean} outermost
 * @returns {Field}
 */
function objectField(caption, properties, outermost) {
  const fields = properties.map(({ field }) => field.element)
  return {
    element: outermost ? h('div', 'fields', ...fields) : h('fieldset', 'field', heading('legend', caption), h('div', 'nested', ...fields)),
    isBlank: () => properties.every(({ field }) => field.isBlank()),
    read() {
      const given = properties.filter(({ optional, field }) => !optional || !field.isBlank())
      return `{${given.map(({ key, field }) => `${JSON.stringify(key)}:${field.read()}`).join(',')}}`
    },
  }
}
