// Makes and updates elements. A string only ever becomes a text node or an attribute's value.
// Updates leave alone what has not changed, which is what keeps focus, selection and scroll.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} [attributes] a class, or attributes and listeners such as onclick
 * @param {Child[]} children
 */
export function h(tag, attributes = '', ...children) {
  const element = document.createElement(tag)
  if (typeof attributes === 'string') attributes = attributes ? { class: attributes } : {}
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value)
    else setAttribute(element, name, value)
  }
  element.append(...present(children))
  return element
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean))

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {string} [style] a class
 */
export const button = (label, onclick, style = '') => h('button', { type: 'button', class: `button ${style}`, onclick }, label)

/**
 * @param {Element} element
 * @param {string} name
 * @param {string | number | boolean | undefined} value false and undefined remove it
 */
export function setAttribute(element, name, value) {
  if (value === false || value === undefined) element.removeAttribute(name)
  else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, String(value))
}

/**
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text
}

/** @type {WeakMap<Element, unknown[]>} */
const filledFrom = new WeakMap()

/**
 * Builds an element's children anew, unless they were last built from the same inputs.
 * @param {Element} element
 * @param {unknown[]} inputs
 * @param {() => Child | Child[]} build
 */
export function fill(element, inputs, build) {
  const before = filledFrom.get(element)
  if (before?.length === inputs.length && before.every((input, i) => input === inputs[i])) return
  filledFrom.set(element, inputs)
  element.replaceChildren(...present([build()].flat()))
}

/**
 * @template T
 * @typedef {{element: HTMLElement, update(item: T): void}} View
 */

/**
 * Makes a function that keeps a parent's children in step with a list, each item keeping its element.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => unknown} keyOf
 * @param {(item: T) => View<T>} create
 * @returns {(list: T[]) => void}
 */
export function keyed(parent, keyOf, create) {
  /** @type {Map<unknown, View<T>>} */
  let views = new Map()
  return (list) => {
    const before = views
    views = new Map()
    for (const item of list) {
      const view = before.get(keyOf(item)) ?? create(item)
      view.update(item)
      views.set(keyOf(item), view)
    }
    for (const [key, view] of before) if (!views.has(key)) view.element.remove()
    const focused = document.activeElement
    let next = parent.firstChild
    for (const { element } of views.values()) {
      if (element === next) next = next.nextSibling
      else parent.insertBefore(element, next)
    }
    // Moving an element takes the focus from it.
    if (focused !== document.activeElement && focused instanceof HTMLElement) focused.focus({ preventScroll: true })
  }
}

/**
 * Makes a listener for keys that are pressed alone, and not while typing or in a dialog.
 * @param {Record<string, () => void>} actions by key
 * @returns {(event: KeyboardEvent) => void}
 */
export const shortcuts = (actions) => (event) => {
  const busy = event.target instanceof Element && event.target.closest('input, textarea, select, dialog')
  if (busy || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return
  event.preventDefault()
  actions[event.key]()
}
