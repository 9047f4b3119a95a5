// Trades a token for a cookie. The token itself is kept nowhere.

import { call, onRefusal } from './api/client.js'
import { h } from './ui/dom.js'
import { sentence } from './ui/format.js'
import { problemLine } from './ui/parts.js'

/**
 * @param {string} instructions the server's
 * @param {(session: import('./api/types.js').Session) => void} enter
 */
export function signInPage(instructions, enter) {
  document.title = 'Sign in · corral'
  const input = h('input', { type: 'password', required: true, autocomplete: 'off' })
  const problem = problemLine()

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault()
    const token = input.value.trim()
    input.value = ''
    problem.clear()
    const wrong = new Error('That token is not accepted here.')
    // fetch would refuse to put anything else in a header, as if the network had failed.
    if (!/^[ -~]+$/.test(token)) return problem.show(wrong)
    const refused = onRefusal((refusal) => problem.show(refusal.status === 401 ? wrong : refusal))
    call('session', { method: 'POST', headers: { Authorization: `Bearer ${token}` } }).then(enter, refused)
  }

  return h('form', { class: 'sign-in card', onsubmit },
    h('h1', '', 'Sign in'),
    h('p', 'muted', sentence(instructions)),
    h('label', 'field', h('span', 'label', 'Token'), input),
    problem.element,
    h('button', 'button primary', 'Sign in'))
}
