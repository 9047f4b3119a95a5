// The runs that retry each other, and the times when this one was recovered.

import { get, onRefusal, runPath } from '../api/client.js'
import { fill, h } from '../ui/dom.js'
import { date } from '../ui/format.js'
import { notice, problemLine } from '../ui/parts.js'
import { runTable } from '../ui/runs.js'

/** @type {import('./tabs.js').MakeTab} */
export function attemptsTab(picture, signal) {
  const { runId } = picture.run
  const table = runTable(runId)
  const problem = problemLine()
  const recoveries = h('div', 'notices')
  /** @type {import('../api/types.js').Summary[]} */
  let attempts = []

  function update() {
    table.update(attempts.map((run) => (run.runId === runId ? picture.run : run)))
    fill(recoveries, [picture.recovered.length], () =>
      picture.recovered.map((time) => notice('interrupted', 'Recovered', ` after an interruption, on ${date(time)}`)))
  }

  async function load() {
    attempts = await get(`${runPath(runId)}/attempts`, signal)
    update()
  }

  const explanation = h('p', 'muted', 'Resuming a run that has ended starts a new one, which reuses its answers. The oldest is first.')
  return {
    element: h('div', 'stack', problem.element, table.element, explanation, recoveries),
    update,
    navigate: () => load().catch(onRefusal(problem.show)),
  }
}
