// The tabs of a run. Each is built when it is first shown, and keeps its state while another is.

import { runHref } from '../routes.js'
import { h, setAttribute } from '../ui/dom.js'
import { attemptsTab } from './attempts.js'
import { narrationTab } from './narration.js'
import { resultTab } from './result.js'
import { roundsTab } from './rounds.js'
import { scriptTab } from './script.js'
import { timelineTab } from './timeline.js'
import { usageTab } from './usage.js'

/** @import {Route} from '../routes.js' */
/** @import {Picture} from './picture.js' */

/** @typedef {{element: HTMLElement, update(): void, navigate?(route: Route): void}} Tab */
/** @typedef {(picture: Picture, signal: AbortSignal) => Tab} MakeTab */

/**
 * @param {Picture} picture
 * @param {AbortSignal} signal
 */
export function runTabs(picture, signal) {
  /** @type {Record<string, MakeTab>} */
  const makers = {
    ...(picture.isLoop && { Rounds: roundsTab }),
    Timeline: timelineTab,
    Narration: narrationTab,
    Result: resultTab,
    Usage: usageTab,
    ...(!picture.isLoop && { Script: scriptTab }),
    Attempts: attemptsTab,
  }
  const tabs = Object.entries(makers).map(([title, make]) => {
    const name = title.toLowerCase()
    return { name, make, link: h('a', { href: runHref(picture.run.runId, name) }, title), view: /** @type {Tab | null} */ (null) }
  })
  const element = h('div', '', h('nav', { class: 'tabs', 'aria-label': 'Parts of the run' }, ...tabs.map((tab) => tab.link)))
  let current = tabs[0]

  return {
    element,
    current: () => current.name,
    update: () => current.view?.update(),
    /** @param {Route} route */
    navigate(route) {
      // A call opens beside the list that it was picked from.
      const besideCall = current.name === 'timeline' ? current : tabs[0]
      current = route.tab === 'calls' ? besideCall : (tabs.find((tab) => tab.name === route.tab) ?? tabs[0])
      if (!current.view) {
        current.view = current.make(picture, signal)
        element.append(current.view.element)
      }
      for (const tab of tabs) {
        setAttribute(tab.link, 'aria-current', tab === current && 'page')
        if (tab.view) tab.view.element.hidden = tab !== current
      }
      current.view.update()
      current.view.navigate?.(route)
    },
  }
}
