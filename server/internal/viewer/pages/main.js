// Signs in, and shows the page that the address names.

import { get, hooks, onRefusal, persist, send } from './api/client.js'
import { listPage } from './list.js'
import { currentRoute } from './routes.js'
import { runPage } from './run/page.js'
import { signInPage } from './signin.js'
import { button, h, setText } from './ui/dom.js'
import { brief, sentence } from './ui/format.js'
import { empty } from './ui/parts.js'

/** @import {Session} from './api/types.js' */
/** @import {Route} from './routes.js' */
/** @import {View} from './ui/dom.js' */

const [main, account, connection] = ['page', 'account', 'connection'].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)))

const never = new AbortController().signal
const explain = onRefusal((refusal) => refusal.status === 401 || replacePage(empty('The server refused', sentence(refusal.message))))

let signedIn = false
/** @type {{runId: string, view: View<Route>, stop: AbortController} | null} */
let page = null

/** @param {HTMLElement} element */
function replacePage(element) {
  page?.stop.abort()
  page = null
  main.replaceChildren(element)
  main.focus({ preventScroll: true })
  scrollTo(0, 0)
}

function navigate() {
  if (!signedIn) return
  const route = currentRoute()
  if (page?.runId !== route.runId) {
    const stop = new AbortController()
    const view = route.runId ? runPage(route.runId, stop.signal, reopen) : listPage(stop.signal)
    replacePage(view.element)
    page = { runId: route.runId, view, stop }
  }
  page.view.update(route)
}

function reopen() {
  replacePage(h('div'))
  navigate()
}

/** @param {Session} session */
function enter(session) {
  signedIn = true
  const signOut = () => persist(() => send('session', { method: 'DELETE' }), never).then(start, explain)
  if (!session.local) account.replaceChildren(h('span', 'clip', brief(session.tenant)), button('Sign out', signOut, 'small quiet'))
  reopen()
}

function start() {
  get('session', never).then(enter, explain)
}

hooks.offline = (why) => setText(connection, why && `${sentence(why)} Trying again…`)
hooks.signedOut = (refusal) => {
  if (main.querySelector('.sign-in')) return
  signedIn = false
  account.replaceChildren()
  replacePage(signInPage(refusal.message, enter))
  main.querySelector('input')?.focus()
}
addEventListener('hashchange', navigate)
start()
