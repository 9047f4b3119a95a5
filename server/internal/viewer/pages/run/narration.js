// What the script said as it went.

import { fill, h } from '../ui/dom.js'
import { date, timeOfDay } from '../ui/format.js'
import { growingList } from '../ui/lines.js'
import { empty } from '../ui/parts.js'
import { textBlock } from '../ui/text.js'

/** @param {import('../api/types.js').Narration} line */
export function narrationText({ type, title = '', message = '', until }) {
  if (type === 'wait') return `Waiting until ${date(until)}: ${message}`
  return type === 'phase' ? title : message
}

/** @type {import('./tabs.js').MakeTab} */
export function narrationTab(picture) {
  const list = growingList('lines', (index) => {
    const line = picture.narration[index]
    return h('div', { 'data-type': line.type }, h('time', { title: date(line.time) }, timeOfDay(line.time)), textBlock(narrationText(line)))
  }, picture.narration.length)
  const nothing = empty('No narration', 'What the script gives to ', h('code', '', 'log()'), ' and ', h('code', '', 'phase()'), ' is shown here.')
  const element = h('div', 'narration card')
  return {
    element,
    update() {
      const { length } = picture.narration
      list.update(length)
      fill(element, [length > 0], () => (length ? list.element : nothing))
    },
  }
}
