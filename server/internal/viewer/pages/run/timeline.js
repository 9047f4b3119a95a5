// The calls of a run by phase, each with a bar for its time in the queue and at work.

import { fill, h, keyed, setAttribute, setText } from '../ui/dom.js'
import { capital, count, duration, instant, now } from '../ui/format.js'
import { empty, icon } from '../ui/parts.js'
import { hasEnded } from '../ui/states.js'
import { virtualList } from '../ui/virtual.js'
import { phaseStrip } from './phases.js'
import { callRow, percent, phaseRow, stretch } from './rows.js'
import { Scale } from './scale.js'

/** @import {Look} from '../ui/parts.js' */
/** @import {TimedCall} from './picture.js' */
/** @import {Row} from './rows.js' */

/** @typedef {{look?: Look, has(call: TimedCall): unknown}} Filter */
/** @typedef {{each: Filter, matches: number}} Counted */

/** @type {(state: TimedCall['state']) => Filter} */
const inState = (state) => ({ look: state, has: (call) => call.state === state })

/** @type {Filter[]} These are also the key to the colours. */
const filters = [
  { has: () => true },
  inState('waiting'),
  inState('running'),
  inState('queued'),
  inState('failed'),
  inState('cancelled'),
  { look: 'retried', has: (call) => call.retries || call.restarts },
  { look: 'replayed', has: (call) => call.replayed },
]

/** @type {(call: TimedCall) => string} After a recovery, a call of another kind can have the same number. */
const keyOf = (call) => `${call.kind} ${call.seq}`

/** @type {import('./tabs.js').MakeTab} */
export function timelineTab(picture, signal) {
  let filter = filters[0]
  let selected = 0
  /** The call that was last scrolled to. A very long run comes in parts, so a linked call may come late. */
  let revealed = 0
  /** @type {Set<string>} */
  const collapsed = new Set()

  const strip = phaseStrip((title) => list.reveal(`phase ${title}`, 'start')?.focus())
  const chips = h('div', { class: 'chips', role: 'group', 'aria-label': 'Filters' })
  const showChips = keyed(chips, (/** @type {Counted} */ { each }) => each, ({ each }) => chip(each))
  const search = h('input', { type: 'search', placeholder: 'Filter by label', 'aria-label': 'Filter calls by label', oninput: update })
  const axis = h('div', 'track')
  const list = virtualList((/** @type {Row} */ row) => (row.call ? callRow(picture.run.runId, row.call) : phaseRow(row.phase, toggle)), signal)
  const nothing = h('div')
  const titles = h('div', { class: 'row axis', 'aria-hidden': true },
    h('span', '', 'Call'), axis, h('span', 'figure', 'Time'), h('span', 'figure tokens', 'Tokens'))

  /** @param {Filter} each */
  function chip(each) {
    const number = h('span', 'muted')
    const onclick = () => {
      filter = each === filter ? filters[0] : each
      update()
    }
    const element = h('button', { class: 'chip', onclick }, each.look && icon(each.look), capital(each.look ?? 'all'), ' ', number)
    return {
      element,
      /** @param {Counted} counted */
      update({ matches }) {
        setText(number, count(matches))
        setAttribute(element, 'aria-pressed', String(each === filter))
      },
    }
  }

  /** @param {string} title */
  function toggle(title) {
    if (!collapsed.delete(title)) collapsed.add(title)
    update()
  }

  /** @param {number} seq */
  function reveal(seq) {
    const call = picture.calls.get(seq)
    return call && list.reveal(keyOf(call), 'nearest')
  }

  /** @param {Scale} scale */
  function rowsOn(scale) {
    const words = search.value.trim().toLowerCase()
    const narrowed = words !== '' || filter !== filters[0]
    const headed = picture.phases.some((phase) => phase.title)
    /** @type {Row[]} */
    const rows = []
    for (const phase of picture.phases) {
      const calls = phase.calls.filter((call) => filter.has(call) && (!words || call.label.toLowerCase().includes(words)))
      if (narrowed && calls.length === 0) continue
      const open = !collapsed.has(phase.title)
      if (headed) rows.push({ key: `phase ${phase.title}`, phase, scale, active: open })
      if (open) for (const call of calls) rows.push({ key: keyOf(call), phase, call, scale, active: call.seq === selected })
    }
    return rows
  }

  function update() {
    const { run } = picture
    const calls = [...picture.calls.values()]
    const scale = new Scale(calls, instant(run.started), instant(run.ended) || now())
    const rows = rowsOn(scale)
    strip.update(picture.phases)
    const counted = filters.map((each) => ({ each, matches: calls.filter(each.has).length }))
    showChips(counted.filter(({ each, matches }) => matches || each === filters[0] || each === filter))
    fill(axis, [scale.end], () => axisMarks(scale, picture.recovered))
    list.update(rows)
    if (selected !== revealed && reveal(selected)) revealed = selected
    fill(nothing, [rows.length > 0, calls.length > 0, hasEnded(run)], () => rows.length === 0 && (calls.length
      ? empty('No calls match', 'Try another filter.')
      : empty(hasEnded(run) ? 'This run made no calls' : 'No calls yet', 'Agents, functions, questions and timers are shown here.')))
  }

  return {
    element: h('div', 'timeline', strip.element, h('div', 'toolbar', chips, search), h('div', 'card', titles, list.element, nothing)),
    update,
    navigate(route) {
      if (route.tab === 'timeline') reveal(selected)?.focus({ preventScroll: true })
      selected = route.tab === 'calls' ? route.number : 0
      revealed = 0
      update()
    },
  }
}

/**
 * @param {Scale} scale
 * @param {string[]} recovered
 */
function axisMarks(scale, recovered) {
  /** @type {(time: number, mark: HTMLElement) => HTMLElement} */
  const at = (time, mark) => {
    mark.style.left = percent(scale.place(time))
    return mark
  }
  return [
    ...scale.folds.map(({ from, to }) => stretch(h('span', { class: 'fold', title: `Nothing ran for ${duration(to - from)}` }), scale, from, to)),
    ...scale.ticks().map((time) => at(time, h('span', 'tick', duration(time - scale.start).replace(/\.0| 0[smh]|(?<=^0)ms/, '')))),
    ...recovered.map((time) => at(instant(time), h('span', { class: 'recovery', title: 'The run was recovered here' }))),
  ]
}
