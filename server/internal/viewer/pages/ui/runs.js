// A table of runs, for the list and for a run's attempts.

import { runHref } from '../routes.js'
import { fill, h, keyed, setAttribute, setText } from './dom.js'
import { age, brief, cost, count, date, tokens } from './format.js'
import { badge } from './parts.js'
import { runDuration, runState } from './states.js'

/** @import {Summary} from '../api/types.js' */

/** @type {[title: string, text: (run: Summary) => string][]} */
const figures = [
  ['Started', (run) => age(run.started)],
  ['Duration', runDuration],
  ['Agents', (run) => count(run.agentsStarted)],
  ['Failed', (run) => (run.agentsFailed ? count(run.agentsFailed) : '')],
  ['Tokens', (run) => tokens(run.usage)],
  ['Cost', (run) => cost(run.usage)],
]

/** @param {string} [currentId] a run to mark */
export function runTable(currentId) {
  const body = h('tbody')
  const titles = [h('th', 'state', 'State'), h('th', '', 'Run'), ...figures.map(([title]) => h('th', 'figure', title))]
  const element = h('table', { class: 'runs card', hidden: true }, h('thead', '', h('tr', '', ...titles)), body)
  const show = keyed(body, (/** @type {Summary} */ run) => run.runId, (run) => row(run, run.runId === currentId))
  return {
    element,
    /** @param {Summary[]} runs */
    update(runs) {
      element.hidden = runs.length === 0
      show(runs)
    },
  }
}

/**
 * @param {Summary} run
 * @param {boolean} current
 * @returns {import('./dom.js').View<Summary>}
 */
function row({ runId, name }, current) {
  const link = h('a', { class: 'clip', href: runHref(runId) }, brief(name) || 'Unnamed')
  const state = h('td', 'state')
  const code = h('span', 'clip code-word')
  const cells = figures.map(([title]) => h('td', { class: 'figure', 'data-title': title.toLowerCase() }))
  /** @param {MouseEvent} event */
  const onclick = (event) => event.target === link || getSelection()?.toString() || link.click()
  return {
    element: h('tr', { onclick, 'aria-current': current },
      state, h('td', 'name', h('div', '', link, h('span', 'id', brief(runId.slice(0, 8))), code)), ...cells),
    update(run) {
      fill(state, runState(run), () => badge(...runState(run)))
      setText(code, run.state === 'error' ? brief(run.code ?? '') : '')
      figures.forEach(([, text], i) => setText(cells[i], text(run)))
      setAttribute(cells[0], 'title', date(run.started))
    },
  }
}
