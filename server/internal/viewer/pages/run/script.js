// The script and its args, with the lines of errors marked.

import { runHref } from '../routes.js'
import { fill, h } from '../ui/dom.js'
import { brief } from '../ui/format.js'
import { growingList } from '../ui/lines.js'
import { empty, section } from '../ui/parts.js'
import { jsonContent, textBlock } from '../ui/text.js'

/** @import {Thrown} from '../api/types.js' */
/** @import {Picture} from './picture.js' */

/**
 * Says where an error arose, with a link if that is in the run's own script.
 * @param {Picture} picture
 * @param {Thrown} error
 */
export function thrownAt({ run, request }, { line, workflow }) {
  if (!line || request?.objective) return null
  if (workflow) return `at line ${line} of ${brief(workflow)}`
  return request?.script ? h('a', { href: runHref(run.runId, 'script', line) }, `at line ${line}`) : `at line ${line}`
}

/**
 * Gives an error's message without the line that it starts with, since that is shown beside it.
 * @param {Thrown} error
 */
export const messageOf = ({ message, line }) => (line ? message.replace(/^line \d+: /, '') : message)

/** @type {import('./tabs.js').MakeTab} */
export function scriptTab(picture) {
  const { script, args } = picture.request ?? {}
  if (script === undefined) return { element: empty('The script is not kept', 'Only the record of this run is.'), update() {} }
  const lines = script.replace(/\r?\n$/, '').split(/\r?\n/)
  const listing = h('div')
  let linked = 0

  function build() {
    const { error, errors = [] } = picture.result ?? {}
    const thrown = [...(error ? [error] : []), ...errors].filter((each) => each.line && !each.workflow)
    const list = growingList('listing', (index) => {
      const here = thrown.filter((each) => each.line === index + 1)
      return h('div', { 'data-line': index + 1, class: here.length > 0 && 'marked', 'aria-current': index + 1 === linked },
        textBlock(lines[index], 'mono'), ...here.map((each) => h('p', 'thrown', brief(messageOf(each)))))
    }, Math.min(linked || thrown[0]?.line || 0, lines.length))
    list.update(lines.length)
    return list.element
  }

  const update = () => fill(listing, [picture.result, linked], build)
  return {
    element: h('div', 'stack', section('Script', { text: script, block: listing }), args && args !== 'null' && section('Args', jsonContent(args))),
    update,
    navigate(route) {
      linked = route.number
      update()
      listing.querySelector(linked ? '[aria-current]' : '.marked')?.scrollIntoView({ block: linked ? 'center' : 'nearest' })
    },
  }
}
