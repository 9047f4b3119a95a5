// A meter for each phase, so that the whole of a long run can be seen without scrolling.

import { fill, h, keyed, setText } from '../ui/dom.js'
import { count } from '../ui/format.js'
import { icon } from '../ui/parts.js'
import { callState } from '../ui/states.js'
import { phaseName } from './picture.js'

/** @import {Phase} from './picture.js' */

/** More meters than this would be no summary. */
const maxMeters = 12
const looks = ['replayed', 'completed', 'failed', 'cancelled', 'waiting', 'running', 'queued']

/** @param {(title: string) => void} goTo */
export function phaseStrip(goTo) {
  const element = h('div', 'phases')
  const show = keyed(element, (/** @type {Phase} */ phase) => phase.title, (first) => {
    const [done, failed] = [h('span', 'muted'), h('span', { class: 'failures', title: 'Failed' })]
    const segments = looks.map((look) => h('span', look))
    return {
      element: h('button', { class: 'card', onclick: () => goTo(first.title) },
        h('strong', 'clip', phaseName(first)), ' ', failed, ' ', done, h('span', 'meter', ...segments)),
      update({ calls }) {
        const byLook = Object.groupBy(calls, (call) => /** @type {string} */ (callState(call)[0]))
        for (const [i, look] of looks.entries()) {
          segments[i].hidden = !byLook[look]
          segments[i].style.flexGrow = String(byLook[look]?.length ?? 0)
        }
        setText(done, calls.length ? `${count(calls.filter((call) => call.ended).length)}/${count(calls.length)}` : '')
        fill(failed, [byLook.failed?.length], () => byLook.failed && [icon('failed'), count(byLook.failed.length)])
      },
    }
  })
  return { element, update: (/** @type {Phase[]} */ phases) => show(phases.length > 1 && phases.length <= maxMeters ? phases : []) }
}
