// The top of a run's page: what it is, how it stands, and what went wrong.

import { listHref, runHref } from '../routes.js'
import { fill, h } from '../ui/dom.js'
import { brief, cost, count, date, plural, tokens, totalTokens } from '../ui/format.js'
import { badge, copyButton, facts, notice } from '../ui/parts.js'
import { isLive, runDuration, runState } from '../ui/states.js'
import { textBlock } from '../ui/text.js'
import { runActions } from './actions.js'
import { narrationText } from './narration.js'
import { messageOf, thrownAt } from './script.js'

/** @import {Picture} from './picture.js' */

/**
 * @param {Picture} picture
 * @param {() => void} reopen
 */
export function runHeader(picture, reopen) {
  const { runId, resumedFrom } = picture.run
  const name = brief(picture.run.name) || 'Unnamed'
  const state = h('span', { role: 'status' })
  const actions = runActions(picture, reopen)
  const figures = facts()
  const notices = h('div', 'notices')
  const element = h('header', 'run-header',
    h('nav', { class: 'crumbs', 'aria-label': 'Breadcrumbs' },
      h('a', { href: listHref({}) }, 'Runs'), '/', h('span', 'id clip', brief(runId)), copyButton('Copy', 'Copy the id of the run', () => runId)),
    actions.element,
    h('div', 'title', h('h1', 'clip', name), state),
    h('p', 'description',
      h('span', '', brief(picture.request?.meta.description ?? '')),
      resumedFrom && h('a', { href: runHref(resumedFrom) }, 'Resumes an earlier run')),
    actions.problem, figures.element, notices)

  function update() {
    const { run, request, result } = picture
    const [look, label] = runState(run)
    document.title = `${label}: ${name} · corral`
    fill(state, [look, label], () => badge(look, label))
    actions.update()
    const budget = request?.tokenBudget && ` of ${tokens({ inputTokens: request.tokenBudget, outputTokens: 0 })}`
    const latest = isLive(run) && picture.narration.at(-1)
    figures.update([
      ['Started', date(run.started)],
      ['Duration', runDuration(run)],
      ['Agents', count(run.agentsStarted)],
      ['Failed', count(run.agentsFailed)],
      ['Tokens', (tokens(run.usage) || '0') + (budget || ''), count(totalTokens(run.usage))],
      ['Cost', cost(run.usage)],
      ['Recovered', picture.recovered.length ? plural(picture.recovered.length, 'time') : '', picture.recovered.map(date).join('\n')],
      ['Waits until', run.state === 'waiting' && !run.openQuestions ? date(run.until) : ''],
      [latest && latest.type === 'phase' ? 'Phase' : 'Latest', latest ? brief(narrationText(latest)) : ''],
    ])
    fill(notices, [run.state, run.resumable, result], () => noticesOf(picture))
  }

  return { element, update }
}

/** @param {Picture} picture */
function noticesOf(picture) {
  const { run, result } = picture
  const error = run.state === 'error' && result?.error
  const lost = (result?.errors?.length ?? 0) + (result?.dropped ?? 0) > 0
  return [
    error && notice('failed', brief(error.code), ' ', thrownAt(picture, error), textBlock(messageOf(error))),
    run.state === 'interrupted' &&
      notice('interrupted', 'Its process died or shut down.', ' It goes on from where it was once a server takes it up, or you resume it.'),
    run.state === 'completed' && lost &&
      notice('interrupted', 'The result may be incomplete.', ' ', h('a', { href: runHref(run.runId, 'result') }, 'See what was lost')),
    !run.resumable && notice('cancelled', 'Only the record of this run is kept,', ' without its script, prompts, answers or result.'),
  ]
}
