// A list of any length in which only the rows near the window exist. It scrolls with the
// page, is one stop for the Tab key, and is walked with the arrow keys.

import { h, keyed, shortcuts } from './dom.js'

/** @import {View} from './dom.js' */

/** In pixels. The style sheet gets it as --row. */
const rowHeight = 28
const spareRows = 12

/**
 * @template {{key: string}} Row
 * @param {(row: Row) => View<Row>} create
 * @param {AbortSignal} signal
 */
export function virtualList(create, signal) {
  /** @type {Row[]} */
  let rows = []
  /** The row that has the focus, or would get it. It exists wherever the page is scrolled to. */
  let cursor = 0
  const page = () => Math.floor(innerHeight / rowHeight) - 3
  const element = h('div', {
    class: 'rows',
    onkeydown: shortcuts({
      ArrowDown: () => focus(cursor + 1),
      ArrowUp: () => focus(cursor - 1),
      PageDown: () => focus(cursor + page()),
      PageUp: () => focus(cursor - page()),
      Home: () => focus(0),
      End: () => focus(rows.length - 1),
    }),
  })
  element.style.setProperty('--row', `${rowHeight}px`)

  const show = keyed(element, (/** @type {number} */ index) => rows[index].key, (first) => {
    const view = create(rows[first])
    let at = first
    view.element.addEventListener('focus', () => {
      cursor = at
      requestAnimationFrame(draw)
    })
    return {
      element: view.element,
      update(index) {
        at = index
        view.element.style.top = `${index * rowHeight}px`
        view.element.tabIndex = index === cursor ? 0 : -1
        view.update(rows[index])
      },
    }
  })

  const firstInWindow = () => Math.floor(-element.getBoundingClientRect().top / rowHeight)

  function draw() {
    if (!element.offsetParent) return
    const first = firstInWindow()
    const indexes = new Set(rows.length ? [cursor] : [])
    for (let i = Math.max(0, first - spareRows); i < Math.min(rows.length, first + page() + spareRows); i++) indexes.add(i)
    show([...indexes].sort((a, b) => a - b))
  }

  /**
   * @param {number} index
   * @param {ScrollLogicalPosition} block
   */
  function reveal(index, block) {
    cursor = Math.max(0, Math.min(index, rows.length - 1))
    draw()
    const row = /** @type {HTMLElement | null} */ (element.querySelector('[tabindex="0"]'))
    row?.scrollIntoView({ block })
    draw()
    return row
  }

  /** @param {number} index */
  const focus = (index) => reveal(index, 'nearest')?.focus({ preventScroll: true })

  /** @param {string | undefined} key */
  const indexOf = (key) => rows.findIndex((row) => row.key === key)

  addEventListener('scroll', draw, { signal, passive: true })
  addEventListener('resize', draw, { signal })

  return {
    element,
    /**
     * Scrolls to a row, and gives its element.
     * @param {string} key
     * @param {ScrollLogicalPosition} block
     */
    reveal: (key, block) => (indexOf(key) < 0 ? null : reveal(indexOf(key), block)),
    /** @param {Row[]} next */
    update(next) {
      const top = firstInWindow()
      const [topKey, cursorKey] = [rows[top]?.key, rows[cursor]?.key]
      rows = next
      cursor = Math.max(0, indexOf(cursorKey))
      element.style.height = `${rows.length * rowHeight}px`
      // Rows that are added above the window must not push along what is being read.
      const moved = indexOf(topKey)
      if (moved >= 0 && moved !== top) scrollBy(0, (moved - top) * rowHeight)
      draw()
    },
  }
}
