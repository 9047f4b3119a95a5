// The rows of the timeline.

import { runHref } from '../routes.js'
import { fill, h, setAttribute, setText } from '../ui/dom.js'
import { brief, duration, plural, tokens } from '../ui/format.js'
import { icon } from '../ui/parts.js'
import { callState } from '../ui/states.js'
import { callName, phaseName, runningTime, sumUsage } from './picture.js'

/** @import {View} from '../ui/dom.js' */
/** @import {Phase, TimedCall} from './picture.js' */
/** @import {Scale} from './scale.js' */

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {Phase} phase
 * @property {TimedCall} [call] left out of a phase's heading
 * @property {Scale} scale
 * @property {boolean} active the call is selected, or the phase is open
 */

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(2)}%`

/**
 * Lays a bar between two times, or hides it if there is no first one.
 * @param {HTMLElement} bar
 * @param {Scale} scale
 * @param {number} from
 * @param {number} to
 */
export function stretch(bar, scale, from, to) {
  bar.hidden = !Number.isFinite(from)
  bar.style.left = percent(scale.place(from))
  bar.style.width = percent(scale.place(to) - scale.place(from))
  return bar
}

/**
 * @param {string} runId
 * @param {TimedCall} first
 * @returns {View<Row>}
 */
export function callRow(runId, first) {
  const [mark, label, tries, note] = [h('span', { role: 'img' }), h('span', 'clip label'), h('span', 'tries'), h('span', 'clip note')]
  const [queue, work] = [h('span', 'bar queue'), h('span')]
  const [time, spent] = [h('span', 'figure'), h('span', 'figure tokens')]
  const name = h('span', 'name', mark, label, first.kind !== 'agent' && h('span', 'tag', first.kind), tries, note)
  const href = runHref(runId, 'calls', first.seq)
  const element = h('a', { class: 'row call-row', href, draggable: 'false' }, name, h('span', 'track', queue, work), time, spent)
  return {
    element,
    update({ call = first, scale, active }) {
      const [look, state] = callState(call)
      const again = (call.retries ?? 0) + (call.restarts ?? 0)
      setAttribute(element, 'aria-current', active)
      setAttribute(element, 'data-state', look)
      setAttribute(mark, 'aria-label', state)
      fill(mark, [look], () => icon(look))
      setText(label, callName(call))
      fill(tries, [again], () => (again ? [icon('retried'), String(again)] : []))
      setAttribute(tries, 'title', again > 0 && `Tried again ${plural(again, 'time')}`)
      setText(note, brief(call.state === 'failed' ? (call.reason ?? '') : activity(call)))
      setAttribute(work, 'class', `bar ${look}`)
      stretch(queue, scale, call.askedAt, call.startedAt || call.endedAt || scale.end)
      stretch(work, scale, call.startedAt || call.endedAt, call.endedAt || scale.end)
      setText(time, call.replayed ? '' : duration(runningTime(call)))
      setText(spent, tokens(call.usage))
    },
  }
}

/**
 * Says what a running agent is doing.
 * @param {TimedCall} call
 */
export function activity({ doing }) {
  if (!doing) return ''
  return doing.kind === 'retry' ? 'retrying' : (doing.tool ?? '')
}

/**
 * @param {Phase} first
 * @param {(title: string) => void} toggle
 * @returns {View<Row>}
 */
export function phaseRow(first, toggle) {
  const [size, bar, time, spent] = [h('span', 'clip note'), h('span', 'bar span'), h('span', 'figure'), h('span', 'figure tokens')]
  const name = h('span', 'name', icon('chevron'), h('span', 'clip label', phaseName(first)), size)
  const element = h('button', { class: 'row phase-row', onclick: () => toggle(first.title) }, name, h('span', 'track', bar), time, spent)
  return {
    element,
    update({ phase: { calls }, scale, active }) {
      const from = calls.length ? calls.reduce((least, call) => Math.min(least, call.askedAt), Infinity) : NaN
      const to = calls.reduce((most, call) => Math.max(most, call.endedAt || scale.end), 0)
      setAttribute(element, 'aria-expanded', String(active))
      setText(size, calls.length ? plural(calls.length, 'call') : 'no calls')
      stretch(bar, scale, from, to)
      setText(time, duration(to - from))
      setText(spent, tokens(sumUsage(calls)))
    },
  }
}
