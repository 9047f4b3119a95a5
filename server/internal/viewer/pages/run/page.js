// The page of one run: it follows the run, and redraws the parts that can be seen.

import { questionDesk } from '../answer/desk.js'
import { followChanges } from '../api/changes.js'
import { get, onRefusal, runPath } from '../api/client.js'
import { currentRoute, listHref, runHref } from '../routes.js'
import { h, shortcuts } from '../ui/dom.js'
import { sentence } from '../ui/format.js'
import { empty } from '../ui/parts.js'
import { hasEnded } from '../ui/states.js'
import { callPane } from './call.js'
import { runHeader } from './header.js'
import { Picture } from './picture.js'
import { runTabs } from './tabs.js'

/** @import {Change, RunRequest} from '../api/types.js' */
/** @import {Route} from '../routes.js' */
/** @import {View} from '../ui/dom.js' */

/** However fast a run changes, the time between drawings is left for scrolling and typing. In milliseconds. */
const redrawEvery = 100

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {() => void} reopen builds the page anew
 * @returns {View<Route>}
 */
export function runPage(id, signal, reopen) {
  const element = h('div', 'run', h('p', 'loading', 'Loading…'))
  /** @type {ReturnType<typeof runView> | undefined} */
  let view

  async function follow() {
    // A refusal means that the request is not kept, or else the stream is refused too.
    /** @type {RunRequest | null} */
    const request = (await get(`${runPath(id)}/request`, signal).catch(onRefusal(() => {}))) ?? null
    await followChanges(id, signal, (change, whole) => {
      view ??= runView(element, new Picture(change, request), signal, reopen)
      view.apply(change, whole)
    })
  }

  follow().catch(onRefusal((refusal) => {
    element.replaceChildren(empty('This run cannot be shown', sentence(refusal.message), h('a', { href: listHref({}) }, 'Show all runs')))
  }))
  return { element, update: (route) => view?.navigate(route) }
}

/**
 * @param {HTMLElement} element
 * @param {Picture} picture
 * @param {AbortSignal} signal
 * @param {() => void} reopen
 */
function runView(element, picture, signal, reopen) {
  const header = runHeader(picture, reopen)
  const desk = questionDesk(picture)
  const tabs = runTabs(picture, signal)
  const pane = callPane(picture, signal, closeCall)
  element.replaceChildren(h('div', 'overview', header.element, desk.element, tabs.element), pane.element)
  let route = currentRoute()
  let timer = 0
  let opened = false

  function draw() {
    clearTimeout(timer)
    timer = 0
    if (signal.aborted) return
    for (const part of [header, desk, tabs, pane]) part.update()
  }

  function redraw() {
    timer ||= setTimeout(draw, redrawEvery)
  }

  function closeCall() {
    if (route.tab === 'calls') location.assign(runHref(picture.run.runId, tabs.current()))
  }

  /** @param {Route} next */
  function navigate(next) {
    route = next
    // The pane goes first: on a narrow screen it hides the tabs, and what is hidden cannot take the focus.
    pane.navigate(route)
    desk.navigate(route)
    tabs.navigate(route)
    draw()
  }

  const ticker = setInterval(() => hasEnded(picture.run) || redraw(), 1000)
  signal.addEventListener('abort', () => clearInterval(ticker))
  addEventListener('keydown', shortcuts({ Escape: closeCall }), { signal })

  return {
    navigate,
    /**
     * @param {Change} change
     * @param {boolean} whole
     */
    apply(change, whole) {
      picture.apply(change, whole)
      if (opened) return redraw()
      opened = true
      header.update()
      navigate(route)
    },
  }
}
