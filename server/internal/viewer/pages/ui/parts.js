// The small pieces that several pages use.

import { button, h, keyed, setAttribute, setText } from './dom.js'
import { sentence } from './format.js'

/** @import {Child} from './dom.js' */
/** @import {Content} from './text.js' */

const ring = 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2'
const shapes = {
  queued: ring,
  running: `${ring}M6.8 5.8v4.4L10.4 8z`,
  waiting: `${ring}M8 5v3l2 1.5`,
  interrupted: `${ring}M6.5 6v4M9.5 6v4`,
  completed: `${ring}M5.5 8.2l1.8 1.8 3.2-3.8`,
  failed: `${ring}M6 6l4 4M10 6l-4 4`,
  cancelled: `${ring}M4 12l8-8`,
  replayed: 'M2.5 3v3.5H6M2.8 6.5A5.5 5.5 0 1 1 3 10.5',
  retried: 'M13.5 3v3.5H10M13.2 6.5A5.5 5.5 0 1 0 13 10.5',
  chevron: 'M4.5 6.5L8 10l3.5-3.5',
  close: 'M4 4l8 8M12 4l-8 8',
}

/** @typedef {keyof typeof shapes} Look The name of an icon, and of the class that gives its colour. */

/** @param {Look} look */
export function icon(look) {
  const svg = document.createElementNS('http://www.w3.org/2000/svg', 'svg')
  svg.setAttribute('viewBox', '0 0 16 16')
  svg.setAttribute('class', `icon ${look}`)
  svg.setAttribute('aria-hidden', 'true')
  svg.appendChild(document.createElementNS(svg.namespaceURI, 'path')).setAttribute('d', shapes[look])
  return svg
}

/**
 * @param {Look} look
 * @param {string} label
 */
export const badge = (look, label) => h('span', `badge ${look}`, icon(look), label)

/**
 * @param {string} title
 * @param {Child[]} explanation
 */
export const empty = (title, ...explanation) => h('div', 'empty', h('h2', '', title), h('p', '', ...explanation))

/**
 * @param {Look} look
 * @param {string} title
 * @param {Child[]} details
 */
export const notice = (look, title, ...details) => h('div', `notice ${look}`, icon(look), h('div', '', h('strong', '', title), ...details))

/** A line that is read out when it gets a message, and takes no room until then. */
export function problemLine() {
  const element = h('p', { class: 'problem', role: 'alert' })
  return { element, clear: () => setText(element, ''), show: (/** @type {Error} */ error) => setText(element, sentence(error.message)) }
}

/**
 * @param {string} label
 * @param {string} description for those who cannot see what the button is next to
 * @param {() => string} text
 */
export function copyButton(label, description, text) {
  const element = button(label, copy, 'small quiet')
  element.title = element.ariaLabel = description
  async function copy() {
    try {
      await navigator.clipboard.writeText(text())
      setText(element, 'Copied')
    } catch {
      setText(element, isSecureContext ? 'Not allowed' : 'Needs HTTPS')
    }
    setTimeout(() => setText(element, label), 1500)
  }
  return element
}

/**
 * @param {string} name
 * @param {string} text
 */
function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }))
  h('a', { href, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

/**
 * A titled block, with buttons that copy all of its text and its address.
 * @param {string} title
 * @param {Content} content its text is read when it is wanted, so it may grow
 * @param {string} [href]
 */
export function section(title, content, href) {
  const name = title.toLowerCase()
  const tools = [
    content.text.length > 10_000 && button('Save', () => save(`${name}.txt`, content.text), 'small quiet'),
    href && copyButton('Link', `Copy a link to the ${name}`, () => new URL(href, location.href).href),
    copyButton('Copy', `Copy the ${name}`, () => content.text),
  ]
  return h('section', { class: 'section', 'data-part': name }, h('header', '', h('h3', '', title), ...tools), content.block)
}

/** @typedef {[name: string, value: string, hint?: string]} Fact */

/** A row of named figures. Those without a value are left out. */
export function facts() {
  const element = h('dl', 'facts')
  const show = keyed(element, (/** @type {Fact} */ [name]) => name, ([name]) => {
    const value = h('dd', 'clip')
    return {
      element: h('div', { 'data-fact': name }, h('dt', '', name), value),
      update([, text, hint]) {
        setText(value, text)
        setAttribute(value, 'title', hint)
      },
    }
  })
  return { element, update: (/** @type {Fact[]} */ list) => show(list.filter(([, value]) => value)) }
}

/**
 * Asks before something that cannot be undone. The focus starts on the harmless button.
 * @param {string} title
 * @param {string} consequence
 * @param {string} verb
 * @param {string} [style] of the button that goes ahead
 * @returns {Promise<boolean>}
 */
export function confirmed(title, consequence, verb, style = 'danger') {
  const dialog = document.body.appendChild(h('dialog', { 'aria-label': title }, h('h2', '', title), h('p', '', consequence)))
  const buttons = h('div', 'buttons', button('Go back', () => dialog.close()), button(verb, () => dialog.close('yes'), style))
  dialog.append(buttons)
  addEventListener('hashchange', () => dialog.close(), { once: true })
  dialog.showModal()
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove()
      resolve(dialog.returnValue === 'yes')
    })
  })
}
