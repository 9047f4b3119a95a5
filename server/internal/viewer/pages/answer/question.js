// The form that answers a script's question. The server judges whether the answer fits.

import { onRefusal } from '../api/client.js'
import { button, h, setText } from '../ui/dom.js'
import { problemLine } from '../ui/parts.js'
import { jsonBlock, textBlock } from '../ui/text.js'
import { fieldFor, jsonField, Unfit } from './fields.js'

/** @import {Json, Question} from '../api/types.js' */

/**
 * @param {Question} question
 * @param {(value: Json) => Promise<void>} answer
 * @returns {import('./desk.js').Card}
 */
export function questionForm({ text, schema }, answer) {
  const form = fieldFor(schema ?? '{"type":"string"}', 'Answer')
  // A form cannot express all that a schema can allow.
  const byHand = jsonField({ label: 'Answer as JSON' })
  let field = form
  const problem = problemLine()
  const send = h('button', { class: 'button primary', onclick }, 'Send')
  const swap = button('Write JSON instead', () => {
    const next = field === form ? byHand : form
    field.element.replaceWith(next.element)
    field = next
    setText(swap, field === form ? 'Write JSON instead' : 'Use the form')
  }, 'quiet')

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault()
    if (send.ariaDisabled) return
    send.ariaDisabled = 'true'
    problem.clear()
    try {
      await answer(field.read())
    } catch (error) {
      send.ariaDisabled = null
      if (error instanceof Unfit) problem.show(error)
      else onRefusal(problem.show)(error)
    }
  }

  /** @param {MouseEvent} event */
  function onclick(event) {
    // The second click of a double click was meant for the question before this one.
    if (event.detail > 1) event.preventDefault()
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) send.click()
  }

  const element = h('form', { class: 'question', onsubmit, onkeydown },
    textBlock(text, 'prose asked'), form.element,
    schema && h('details', '', h('summary', 'muted', 'Schema'), jsonBlock(schema)),
    problem.element, h('div', 'buttons', send, schema && swap))
  return { element }
}
