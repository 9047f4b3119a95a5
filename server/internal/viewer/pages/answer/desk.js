// The open questions of a run, one at a time. The one that is shown stays until it is
// closed or the person moves on, and each keeps what has been typed into it.

import { call, runPath } from '../api/client.js'
import { button, fill, h, setText } from '../ui/dom.js'
import { brief, count, duration, instant, now } from '../ui/format.js'
import { icon } from '../ui/parts.js'
import { approval } from './approval.js'
import { questionForm } from './question.js'

/** @import {Json, Question} from '../api/types.js' */
/** @typedef {{element: HTMLElement, onShow?(): void}} Card */

/** @param {import('../run/picture.js').Picture} picture */
export function questionDesk(picture) {
  /** @type {Map<number, {question: Question, card: Card}>} */
  const cards = new Map()
  /** @type {Question[]} */
  let open = []
  let at = 0
  const [title, deadline, position, place] = [h('h2'), h('span', 'muted'), h('span', 'muted'), h('div')]
  const pager = h('div', 'buttons', position, button('Previous', () => turn(-1), 'small'), button('Next', () => turn(1), 'small'))
  const element = h('section', { class: 'desk card', tabindex: -1, hidden: true }, h('header', '', icon('waiting'), title, deadline, pager), place)

  /** @param {number} by */
  function turn(by) {
    at = (at + by + open.length) % open.length
    update()
  }

  /** @param {Question} question */
  function cardFor(question) {
    const known = cards.get(question.seq)
    if (known && isSame(known.question, question)) return known.card
    /** @param {Json} value */
    const answer = async (value) => {
      const body = `{"seq":${question.seq},"value":${value}}`
      await call(`${runPath(picture.run.runId)}/answer`, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body })
    }
    const card = question.function ? approval(question, answer) : questionForm(question, answer)
    cards.set(question.seq, { question, card })
    return card
  }

  /** @param {number} [shown] the question to show, if it is open; otherwise the one after it is */
  function update(shown = open[at]?.seq) {
    open = [...picture.calls.values()].flatMap((each) => (each.state === 'waiting' && each.question) || [])
    for (const seq of cards.keys()) if (picture.calls.get(seq)?.state !== 'waiting') cards.delete(seq)
    at = Math.max(0, open.findIndex((question) => question.seq >= shown))
    const question = open[at]
    element.hidden = !question
    const card = question && cardFor(question)
    // The focus goes to the frame, where no key does anything, and never to the next question's buttons.
    if (place.contains(document.activeElement) && card?.element.parentNode !== place) element.focus({ preventScroll: true })
    fill(place, [card], () => {
      card?.onShow?.()
      return card?.element
    })
    if (!question) return
    const phase = picture.calls.get(question.seq)?.phase
    setText(title, (question.function ? 'Approval needed' : 'Question') + (phase ? ` in ${brief(phase, 60)}` : ''))
    setText(deadline, question.until ? `${duration(instant(question.until) - now())} left` : '')
    setText(position, `${count(at + 1)} of ${count(open.length)}`)
    pager.hidden = open.length < 2
  }

  /** @param {import('../routes.js').Route} route */
  const navigate = ({ tab, number }) => update(tab === 'calls' && picture.calls.get(number)?.question ? number : undefined)

  return { element, update, navigate }
}

/**
 * After a recovery, another question can have the same number.
 * @param {Question} a
 * @param {Question} b
 */
const isSame = (a, b) => a.text === b.text && a.schema === b.schema && a.function === b.function && a.input === b.input
