// What an agent did, step by step.

import { h } from '../ui/dom.js'
import { brief, timeOfDay } from '../ui/format.js'
import { growingList } from '../ui/lines.js'
import { textBlock } from '../ui/text.js'

/** @import {Step} from '../api/types.js' */

/** A tool's input or output that is longer than this starts folded. */
const maxLines = 4
const maxChars = 240

export function transcript() {
  /** @type {Step[]} */
  let steps = []
  const list = growingList('steps', (index) => stepView(steps[index]))
  return {
    block: list.element,
    get text() {
      return steps.map((step) => `${titleOf(step)}: ${step.text ?? ''}`).join('\n')
    },
    /** @param {Step[]} all */
    update(all) {
      steps = all
      list.update(steps.length)
    },
  }
}

/** @param {Step} step */
function titleOf({ kind, tool, failed }) {
  if (kind === 'tool') return tool ?? 'Tool'
  if (kind === 'result') return failed ? 'Error' : 'Result'
  if (kind === 'retry') return 'Retry'
  return kind === 'cut' ? 'The rest was not kept' : 'Said'
}

/** @param {Step} step */
function stepView(step) {
  const { kind, text = '' } = step
  const ofTool = kind === 'tool' || kind === 'result'
  const block = textBlock(text, ofTool ? 'mono' : 'prose')
  const long = ofTool && (text.length > maxChars || text.split('\n').length > maxLines)
  return h('div', { class: 'step', 'data-kind': step.failed ? 'error' : kind },
    h('strong', '', brief(titleOf(step))),
    long ? h('details', '', h('summary', 'clip mono', brief(text)), block) : block,
    h('time', '', timeOfDay(step.time)))
}
