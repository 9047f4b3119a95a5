// One call, beside the timeline: what it was asked, what it did, and what came of it.

import { get, onRefusal, pause, runPath } from '../api/client.js'
import { runHref } from '../routes.js'
import { button, fill, h, setText } from '../ui/dom.js'
import { brief, capital, cost, count, date, duration, now, sentence, timeOfDay, tokens } from '../ui/format.js'
import { badge, copyButton, empty, facts, icon, section } from '../ui/parts.js'
import { callState } from '../ui/states.js'
import { jsonContent, textBlock, textContent, valueContent } from '../ui/text.js'
import { callName, runningTime } from './picture.js'
import { transcript } from './transcript.js'

/** @import {Call} from '../api/types.js' */
/** @import {Route} from '../routes.js' */
/** @import {Picture, TimedCall} from './picture.js' */

const refreshEvery = 500

/**
 * @param {Picture} picture
 * @param {AbortSignal} signal
 * @param {() => void} close
 */
export function callPane(picture, signal, close) {
  const element = h('aside', { class: 'call', 'aria-label': 'Call', tabindex: -1, hidden: true })
  let seq = 0
  let stop = new AbortController()
  /** @type {ReturnType<typeof callView> | null} */
  let view = null
  return {
    element,
    update: () => view?.update(),
    /** @param {Route} route */
    navigate(route) {
      const wanted = route.tab === 'calls' ? route.number : 0
      if (wanted !== seq) {
        seq = wanted
        stop.abort()
        stop = new AbortController()
        view = seq ? callView(picture, seq, AbortSignal.any([signal, stop.signal]), close) : null
        element.replaceChildren(...(view?.elements ?? []))
        element.hidden = !view
        // Where the pane covers the page, the focus cannot stay behind it.
        if (element.offsetLeft === 0 && view) element.focus()
      }
      view?.goTo(route.part)
    },
  }
}

/**
 * @param {Picture} picture
 * @param {number} seq
 * @param {AbortSignal} signal
 * @param {() => void} close
 */
function callView(picture, seq, signal, close) {
  const { runId } = picture.run
  const href = (/** @type {string[]} */ ...part) => runHref(runId, 'calls', seq, ...part)
  const [title, state, figures] = [h('h2', '', `Call ${seq}`), h('span'), facts()]
  const closer = button(icon('close'), close, 'small quiet')
  closer.title = closer.ariaLabel = 'Close'
  const [outcome, asked, options, work] = [h('div', '', h('p', 'loading', 'Loading…')), h('div'), h('div'), h('div')]
  const steps = transcript()
  const body = h('div', { class: 'body', tabindex: 0 }, figures.element, outcome, asked, work, options)

  /** @param {Call} call */
  function show(call) {
    fill(outcome, [call.state, call.message, call.answer], () => outcomeOf(call, href))
    fill(asked, [call.prompt], () => call.prompt && requestOf(call.kind, call.prompt, href))
    fill(options, [call.options], () => call.options && section('Options', jsonContent(call.options), href('options')))
    steps.update(call.transcript ?? [])
    fill(work, [Boolean(call.transcript?.length)], () => call.transcript?.length ? section('Transcript', steps, href('transcript')) : null)
  }

  async function load() {
    const known = picture.calls.get(seq)
    show(await get(`${runPath(runId)}/calls/${seq}`, signal))
    return known
  }

  /** @param {TimedCall | undefined} known what the run's stream had said when the call was last loaded */
  async function refresh(known) {
    for (;;) {
      await pause(refreshEvery, signal)
      if (known !== picture.calls.get(seq)) known = await load()
    }
  }

  const loaded = load()
  loaded.then(refresh).catch(onRefusal((refusal) => fill(outcome, [refusal], () => empty('This call cannot be shown', sentence(refusal.message)))))

  return {
    elements: [h('header', '', title, state, copyButton('Link', 'Copy a link to the call', () => new URL(href(), location.href).href), closer), body],
    /** @param {string} part */
    goTo(part) {
      const scroll = () => body.querySelector(`[data-part="${CSS.escape(part)}"]`)?.scrollIntoView()
      loaded.then(scroll, () => {})
    },
    update() {
      const call = picture.calls.get(seq)
      if (!call) return
      setText(title, callName(call))
      fill(state, callState(call), () => badge(...callState(call)))
      figures.update(factsOf(call))
    },
  }
}

/**
 * @param {TimedCall} call
 * @returns {import('../ui/parts.js').Fact[]}
 */
function factsOf(call) {
  const { usage } = call
  const queued = (call.startedAt || call.endedAt || now()) - call.askedAt
  return [
    [capital(call.kind), `#${call.seq}`],
    ['Phase', brief(call.phase, 60)],
    ['Asked', timeOfDay(call.asked), date(call.asked)],
    [call.kind === 'agent' ? 'Queued' : 'Waited', queued >= 100 ? duration(queued) : ''],
    ['Duration', call.replayed ? '' : duration(runningTime(call))],
    ['Due', date(call.until)],
    ['Retries', call.retries ? count(call.retries) : ''],
    ['Restarts', call.restarts ? count(call.restarts) : '', 'It began again after the run was interrupted'],
    ['Model', brief(usage?.model ?? '', 60)],
    ['Tokens', tokens(usage), usage && `${count(usage.inputTokens)} in, ${count(usage.outputTokens)} out`],
    ['Cost', cost(usage)],
  ]
}

/**
 * @param {Call} call
 * @param {(part: string) => string} href
 */
function outcomeOf({ kind, state, reason = '', message = '', answer }, href) {
  if (state === 'failed') {
    const block = h('div', 'notice failed', icon('failed'), h('div', '', h('strong', '', brief(reason)), textBlock(message)))
    return section('Failure', { text: message ? `${reason}: ${message}` : reason, block }, href('failure'))
  }
  if (answer === undefined || kind === 'timer') return null
  return kind === 'workflow' ? section('Source', valueContent(answer), href('source')) : section('Answer', valueContent(answer), href('answer'))
}

/**
 * @param {Call['kind']} kind
 * @param {string} prompt
 * @param {(part: string) => string} href
 */
function requestOf(kind, prompt, href) {
  if (kind === 'function' || kind === 'workflow') return section('Input', jsonContent(prompt), href('input'))
  return section('Prompt', textContent(prompt), href('prompt'))
}
