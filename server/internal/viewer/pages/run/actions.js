// Cancel, resume and delete.

import { call, onRefusal, runPath } from '../api/client.js'
import { runHref } from '../routes.js'
import { button, h } from '../ui/dom.js'
import { confirmed, problemLine } from '../ui/parts.js'
import { hasEnded, isLive } from '../ui/states.js'

/**
 * @param {import('./picture.js').Picture} picture
 * @param {() => void} reopen
 */
export function runActions(picture, reopen) {
  const path = runPath(picture.run.runId)
  const problem = problemLine()
  // If the answer to a resume is lost, pressing again finds the same run and does not pay for another.
  const resumeKey = crypto.getRandomValues(new Uint32Array(4)).join('-')

  /**
   * @param {string} label
   * @param {() => Promise<void>} act
   * @param {string} [style]
   */
  function action(label, act, style) {
    const element = button(label, async () => {
      if (element.ariaDisabled) return
      element.ariaDisabled = 'true'
      problem.clear()
      await act().catch(onRefusal(problem.show))
      element.ariaDisabled = null
    }, style)
    return element
  }

  const cancel = action('Cancel', async () => {
    const consequence = 'Its agents are stopped. You can resume it later, and the answers that it already has are reused.'
    if (await confirmed('Cancel this run?', consequence, 'Cancel the run')) await call(`${path}/cancel`, { method: 'POST' })
  })

  const resume = action('Resume', async () => {
    const retries = hasEnded(picture.run)
    const consequence = 'This starts a new run. It reuses the answers that still match, and makes the other calls again, at their usual cost.'
    if (retries && !(await confirmed('Resume this run?', consequence, 'Resume the run', 'primary'))) return
    const { runId } = await call(`${path}/resume`, { method: 'POST', headers: retries ? { 'Idempotency-Key': resumeKey } : {} })
    if (runId !== picture.run.runId && resume.isConnected) location.assign(runHref(runId))
  })

  const remove = action('Delete', async () => {
    const consequence = 'Its script, args, prompts, answers and result are deleted for good, ' +
      'as are those of the attempts that share its answers. Its record and usage stay.'
    if (!(await confirmed('Delete this run?', consequence, 'Delete the run'))) return
    await call(path, { method: 'DELETE' })
    if (remove.isConnected) reopen()
  })

  return {
    element: h('div', 'buttons', resume, cancel, remove),
    problem: problem.element,
    update() {
      const { run } = picture
      cancel.hidden = hasEnded(run)
      resume.hidden = remove.hidden = isLive(run) || !run.resumable
      resume.classList.toggle('primary', run.state !== 'completed')
    },
  }
}
