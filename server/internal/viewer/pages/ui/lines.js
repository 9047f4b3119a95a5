// A list that may be very long and may grow. It shows a stretch of it, and buttons that show more.

import { button, h } from './dom.js'

const portion = 300

/**
 * @param {string} style a class
 * @param {(index: number) => HTMLElement} render
 * @param {number} [around] an item that is to be among the first shown
 */
export function growingList(style, render, around = 0) {
  let from = Math.max(0, around - portion / 2)
  let to = from
  // A list that grows while it is watched may pass a portion, but not without end.
  let limit = from + 3 * portion
  let length = 0
  const list = h('div', style)
  const earlier = button('Show earlier', showEarlier, 'small more')
  const later = button('Show more', showLater, 'small more')

  function showEarlier() {
    for (const stop = Math.max(0, from - portion); from > stop; ) list.prepend(render(--from))
    update(length)
  }

  function showLater() {
    limit += portion
    update(length)
  }

  /** @param {number} newLength */
  function update(newLength) {
    length = newLength
    while (to < Math.min(length, limit)) list.append(render(to++))
    earlier.hidden = from === 0
    later.hidden = to >= length
  }

  return { element: h('div', '', earlier, list, later), update }
}
