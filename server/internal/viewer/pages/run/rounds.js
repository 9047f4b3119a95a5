// A Ralph loop as its rounds, the latest first, each with its report and the verdict of its check.

import { get, onRefusal, runPath } from '../api/client.js'
import { items, members, stringIn } from '../api/json.js'
import { runHref } from '../routes.js'
import { fill, h, keyed, setAttribute, setText } from '../ui/dom.js'
import { brief, cost, duration, tokens } from '../ui/format.js'
import { badge, empty, notice, problemLine, section } from '../ui/parts.js'
import { callState } from '../ui/states.js'
import { textBlock, textContent } from '../ui/text.js'
import { runningTime } from './picture.js'
import { activity } from './rows.js'

/** @import {Call, Json} from '../api/types.js' */
/** @import {Look} from '../ui/parts.js' */
/** @import {TimedCall} from './picture.js' */

/** @typedef {{worker: TimedCall | undefined, check: TimedCall | undefined}} Round A resumed loop may begin with a check. */

/** @type {Map<string | undefined, [Look, string]>} */
const claims = new Map([
  ['continue', ['queued', 'More to do']],
  ['complete', ['completed', 'Claims to be done']],
  ['blocked', ['interrupted', 'Blocked']],
])

const maxEntries = 100

/** @type {import('./tabs.js').MakeTab} */
export function roundsTab(picture, signal) {
  const { runId } = picture.run
  /** @type {Map<number, Json | undefined>} The answers of calls that have ended. */
  const answers = new Map()
  let loading = false
  let selected = 0
  const problem = problemLine()
  const nothing = empty('No rounds yet', 'The report of each is shown here.')
  const list = h('div', 'stack')
  const show = keyed(list, (/** @type {Round} */ round) => (round.worker ?? round.check)?.seq, roundView)

  /** @param {Round} first */
  function roundView(first) {
    const { seq = 0 } = first.worker ?? first.check ?? {}
    const [state, figures, report, verdict] = [h('span'), h('span', 'muted'), h('div', 'report'), h('div')]
    const title = h('h3', '', h('a', { href: runHref(runId, 'calls', seq) }, brief(first.worker?.label ?? 'The earlier run’s claim')))
    const element = h('article', 'round card', h('header', '', title, state, figures), report, verdict)
    return {
      element,
      /** @param {Round} round */
      update({ worker, check }) {
        setAttribute(element, 'aria-current', seq === selected)
        const judgement = check && answers.get(check.seq)
        fill(verdict, [check?.state, judgement], () => check && verdictOf(check, judgement))
        if (!worker) return
        const answer = answers.get(worker.seq)
        const time = worker.replayed ? 'replayed' : duration(runningTime(worker))
        const spent = worker.usage ? [`${tokens(worker.usage)} tokens`, cost(worker.usage)] : []
        setText(figures, [brief(activity(worker)), time, ...spent].filter(Boolean).join(' · '))
        fill(state, [worker.state, answer, judgement], () =>
          statusIn(judgement) === 'failed' ? badge('failed', 'Claim rejected') : badge(...(claims.get(statusIn(answer)) ?? callState(worker))))
        fill(report, [worker.state, answer], () => (worker.state === 'failed' ? failureOf(worker) : reportOf(answer)))
      },
    }
  }

  /** @param {number} seq the first call whose answer is missing */
  async function load(seq) {
    loading = true
    /** @type {{calls: Call[]}} */
    const { calls } = await get(`${runPath(runId)}?after=${seq - 1}&limit=200`, signal)
    for (const call of calls) if (call.ended) answers.set(call.seq, call.answer)
    loading = false
    // An answer that did not come is asked for again at the next change, not in a loop.
    if (answers.has(seq)) update()
  }

  function update() {
    const calls = [...picture.calls.values()]
    /** @type {Round[]} */
    const rounds = []
    for (const call of calls) {
      if (call.kind === 'agent') rounds.push({ worker: call, check: undefined })
      else if (call.label === 'check') rounds.push({ worker: rounds.pop()?.worker, check: call })
    }
    nothing.hidden = rounds.length > 0
    show(rounds.reverse())
    const missing = calls.find((call) => call.ended && !answers.has(call.seq))
    if (missing && !loading) load(missing.seq).catch(onRefusal(problem.show))
  }

  return {
    element: h('div', 'stack', section('Objective', textContent(picture.request?.objective ?? '')), problem.element, nothing, list),
    update,
    navigate(route) {
      selected = route.number
      update()
    },
  }
}

/** @param {Json | undefined} json a report or a verdict */
const statusIn = (json) => stringIn(members(json).get('status'))

/** @param {Call} call */
const failureOf = ({ reason = '', message = '' }) => notice('failed', brief(reason), textBlock(message))

/** @param {Json | undefined} answer */
function reportOf(answer) {
  const report = members(answer)
  const [summary, blocker] = [stringIn(report.get('summary')), stringIn(report.get('blocker'))]
  /** @type {(title: string, json: Json | undefined) => HTMLElement | false} */
  const listed = (title, json) => {
    const entries = items(json).map((entry) => stringIn(entry) ?? entry)
    if (entries.length > maxEntries) entries.splice(maxEntries, Infinity, '…')
    return entries.length > 0 && h('div', '', h('h4', '', title), h('ul', '', ...entries.map((entry) => h('li', '', textBlock(entry)))))
  }
  return [
    summary && textBlock(summary),
    blocker && notice('interrupted', 'Blocker', textBlock(blocker)),
    listed('Evidence', report.get('evidence')),
    listed('Next steps', report.get('nextSteps')),
  ]
}

/**
 * @param {Call} check
 * @param {Json | undefined} answer
 */
function verdictOf(check, answer) {
  if (check.state === 'failed') return failureOf(check)
  if (!answer) return notice(check.state, check.state === 'cancelled' ? 'The check was cancelled' : 'Checking…')
  const [headline = '', failure = ''] = ['headline', 'failure'].map((key) => stringIn(members(answer).get(key)))
  return notice(statusIn(answer) === 'passed' ? 'completed' : 'failed', brief(headline), failure && textBlock(failure, 'mono'))
}
