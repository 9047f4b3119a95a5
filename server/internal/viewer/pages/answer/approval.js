// Asks whether a function may be called. Approving has effects, so it takes a deliberate
// press, begun after the whole input has been on the page for a moment.

import { onRefusal } from '../api/client.js'
import { button, h, setAttribute } from '../ui/dom.js'
import { revealAll } from '../ui/format.js'
import { problemLine, section } from '../ui/parts.js'
import { jsonBlock } from '../ui/text.js'

/** @import {Json, Question} from '../api/types.js' */

/** Longer than it takes to notice that the page has changed, in milliseconds. */
const settlingTime = 1000

/**
 * @param {Question} question
 * @param {(value: Json) => Promise<void>} answer
 * @returns {import('./desk.js').Card}
 */
export function approval({ function: name = '', input = '{}' }, answer) {
  let whole = false
  let settled = false
  let sent = false
  let pressedTooSoon = false
  let timer = 0
  const problem = problemLine()
  const unread = h('span', 'muted', 'Show all of the input to approve it.')
  const approve = button('Approve', (event) => decide(event, approve, 'true'), 'primary')
  const refuse = button('Refuse', (event) => decide(event, refuse, 'false'))

  function update() {
    setAttribute(refuse, 'aria-disabled', !settled || sent)
    setAttribute(approve, 'aria-disabled', !settled || sent || !whole)
    unread.hidden = whole
  }

  function settle() {
    settled = false
    update()
    clearTimeout(timer)
    timer = setTimeout(() => {
      settled = true
      update()
    }, settlingTime)
  }

  /**
   * @param {MouseEvent} event
   * @param {HTMLElement} pressed
   * @param {Json} value
   */
  function decide(event, pressed, value) {
    // The later clicks of a double click were aimed at whatever the first one hit.
    const stray = pressedTooSoon || event.detail > 1
    pressedTooSoon = false // a screen reader's click comes with no press
    if (pressed.ariaDisabled || stray) return
    sent = true
    problem.clear()
    update()
    answer(value).catch(onRefusal((refusal) => {
      sent = false
      problem.show(refusal)
      update()
    }))
  }

  /** @param {PointerEvent | KeyboardEvent} event */
  function onPress(event) {
    pressedTooSoon = !settled || ('repeat' in event && event.repeat)
  }

  const block = jsonBlock(input, () => {
    whole = true
    settle()
  })
  return {
    element: h('div', { class: 'approval', onpointerdown: onPress, onkeydown: onPress },
      h('p', 'asked', 'Allow this call of ', h('code', '', `tools.${revealAll(name)}`), '?'),
      section('Input', { text: input, block }), problem.element, h('div', 'buttons', refuse, approve, unread)),
    onShow: settle,
  }
}
