// What a run returned, and what it lost on the way.

import { runHref } from '../routes.js'
import { fill, h } from '../ui/dom.js'
import { brief, plural } from '../ui/format.js'
import { growingList } from '../ui/lines.js'
import { empty, notice, section } from '../ui/parts.js'
import { textBlock, valueContent } from '../ui/text.js'
import { callName } from './picture.js'
import { messageOf, thrownAt } from './script.js'

/** @import {Result} from '../api/types.js' */
/** @import {Picture} from './picture.js' */

const losses = new Map([['parallel', 'An item of parallel() threw'], ['pipeline', 'An item of pipeline() threw']])

/** @type {import('./tabs.js').MakeTab} */
export function resultTab(picture) {
  const element = h('div', 'stack')
  const build = () => (picture.result ? resultOf(picture, picture.result) : empty('No result yet', 'It is shown here when the run ends.'))
  return { element, update: () => fill(element, [picture.result], build) }
}

/**
 * @param {Picture} picture
 * @param {Result} result
 */
function resultOf(picture, { value, errors = [], dropped = 0, notes = [] }) {
  const { run } = picture
  const failed = [...picture.calls.values()].filter((call) => call.state === 'failed')
  const failures = growingList('notices', (index) => {
    const { seq, reason = '', message = '' } = failed[index]
    const link = h('a', { href: runHref(run.runId, 'calls', seq) }, callName(failed[index]))
    return notice('failed', brief(reason), ' ', link, h('div', '', brief(message)))
  })
  failures.update(failed.length)
  const lost = errors.map((error) => {
    const title = (losses.get(error.kind) ?? 'An error was not handled') + (error.count > 1 ? `, ${plural(error.count, 'time')}` : '')
    return notice('interrupted', title, ' ', thrownAt(picture, error), textBlock(messageOf(error)))
  })
  if (dropped) lost.push(notice('interrupted', `The script returned without waiting for ${plural(dropped, 'call')}.`))
  /** @type {(title: string, content: HTMLElement) => HTMLElement} */
  const titled = (title, content) => h('section', 'section', h('header', '', h('h3', '', title)), content)
  return [
    run.state === 'completed' && run.resumable
      ? section('Result', valueContent(value), runHref(run.runId, 'result'))
      : empty('No result', run.state === 'completed' ? 'It is not kept.' : 'The run ended before its script returned one.'),
    lost.length > 0 && titled('Lost', h('div', 'notices', ...lost)),
    failed.length > 0 && titled('Failed calls', failures.element),
    notes.length > 0 && titled('Notes', h('div', 'notices', ...notes.map((note) => h('div', 'notice cancelled', textBlock(note))))),
  ]
}
