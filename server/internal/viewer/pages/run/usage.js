// Tokens and cost, by phase and by model.

import { h, keyed, setText } from '../ui/dom.js'
import { brief, cost, count, totalTokens } from '../ui/format.js'
import { empty } from '../ui/parts.js'
import { phaseName, sumUsage } from './picture.js'
import { percent } from './rows.js'

/** @import {Usage} from '../api/types.js' */
/** @typedef {{key: string, name: string, usage: Usage}} Share */

const maxRows = 200

/** @type {[title: string, text: (usage: Usage) => string][]} */
const figures = [
  ['Input', (usage) => count(usage.inputTokens)],
  ['Cached', (usage) => count(usage.cachedTokens ?? 0)],
  ['Output', (usage) => count(usage.outputTokens)],
  ['Cost', cost],
]

/** @type {import('./tabs.js').MakeTab} */
export function usageTab(picture) {
  const [byPhase, byModel] = [usageTable('Phase'), usageTable('Model')]
  const nothing = empty('No tokens used', 'Replayed answers are free, and some providers report no usage.')
  const note = h('p', 'muted', 'Input includes cached tokens. Cost counts only the models whose price is known.')
  return {
    element: h('div', 'stack', nothing, byPhase.element, byModel.element, note),
    update() {
      const total = totalTokens(picture.run.usage)
      nothing.hidden = total > 0
      note.hidden = total === 0
      byPhase.update(picture.phases.map((phase) => ({ key: phase.title, name: phaseName(phase), usage: sumUsage(phase.calls) })), total)
      byModel.update(picture.usageByModel.map((usage) => ({ key: usage.model ?? '', name: brief(usage.model || 'Unknown'), usage })), total)
    },
  }
}

/** @param {string} title */
function usageTable(title) {
  let total = 0
  const body = h('tbody')
  const rest = h('caption')
  const titles = [h('th', '', title), h('th', 'share', 'Share of tokens'), ...figures.map(([name]) => h('th', 'figure', name))]
  const element = h('table', 'usage card', rest, h('thead', '', h('tr', '', ...titles)), body)
  const show = keyed(body, (/** @type {Share} */ share) => share.key, ({ name }) => {
    const bar = h('span', 'running')
    const cells = figures.map(() => h('td', 'figure'))
    return {
      element: h('tr', '', h('td', 'clip', name), h('td', 'share', h('span', 'meter', bar)), ...cells),
      update({ usage }) {
        bar.style.width = percent(totalTokens(usage) / total)
        figures.forEach(([, text], i) => setText(cells[i], text(usage)))
      },
    }
  })
  return {
    element,
    /**
     * @param {Share[]} shares
     * @param {number} tokensInAll
     */
    update(shares, tokensInAll) {
      total = tokensInAll
      const used = shares.filter((share) => totalTokens(share.usage) > 0)
      element.hidden = used.length === 0
      setText(rest, used.length > maxRows ? `The first ${maxRows} of ${count(used.length)}` : '')
      show(used.slice(0, maxRows))
    },
  }
}
