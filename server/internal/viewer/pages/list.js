// The list of runs, with its filters.

import { get, onRefusal, pause } from './api/client.js'
import { listHref } from './routes.js'
import { fill, h, setAttribute, shortcuts } from './ui/dom.js'
import { sentence } from './ui/format.js'
import { empty } from './ui/parts.js'
import { runTable } from './ui/runs.js'

/** @import {Summary} from './api/types.js' */
/** @import {Route} from './routes.js' */
/** @typedef {{show: string, search: string, before: string}} Filters */

const pageSize = 50
const refreshEvery = 2000

/** Each filter's name in the address, its label, and what it asks of the API. */
const choices = [
  ['', 'All', ''],
  ['asking', 'Needs you', 'asking=true'],
  ['live', 'Live', 'state=running&state=waiting'],
  ['interrupted', 'Interrupted', 'state=interrupted'],
  ['completed', 'Completed', 'state=completed'],
  ['failed', 'Failed', 'state=error'],
  ['cancelled', 'Cancelled', 'state=cancelled'],
]

/**
 * @param {AbortSignal} signal
 * @returns {import('./ui/dom.js').View<Route>}
 */
export function listPage(signal) {
  document.title = 'Runs · corral'
  /** @type {Filters} */
  let filters = { show: '', search: '', before: '' }
  let loading = new AbortController()
  let typing = 0

  const search = h('input', { type: 'search', placeholder: 'Search by name or id', 'aria-label': 'Search runs', oninput })
  const chips = choices.map(([, label]) => h('a', 'chip', label))
  const toolbar = h('div', 'toolbar', h('nav', { class: 'chips', 'aria-label': 'Filters' }, ...chips), search)
  const table = runTable()
  const footer = h('div')
  addEventListener('keydown', shortcuts({ '/': () => search.focus() }), { signal })

  function oninput() {
    clearTimeout(typing)
    typing = setTimeout(() => signal.aborted || location.replace(listHref({ show: filters.show, search: search.value.trim() })), 200)
  }

  /** @param {AbortSignal} signal */
  async function refresh(signal) {
    for (;;) {
      const { runs, older } = await load(filters, signal)
      table.update(runs)
      fill(footer, [filters, older, runs.length > 0], () => [runs.length === 0 && nothingFound(filters), pager(filters, older)])
      await pause(refreshEvery, signal)
    }
  }

  return {
    element: h('div', 'list', h('h1', '', 'Runs'), toolbar, table.element, footer),
    update({ query }) {
      filters = { show: query.get('show') ?? '', search: query.get('search') ?? '', before: query.get('before') ?? '' }
      if (document.activeElement !== search) search.value = filters.search
      for (const [i, [show]] of choices.entries()) {
        chips[i].href = listHref({ show, search: filters.search })
        setAttribute(chips[i], 'aria-current', show === filters.show)
      }
      scrollTo(0, 0)
      loading.abort()
      loading = new AbortController()
      refresh(AbortSignal.any([signal, loading.signal])).catch(onRefusal((refusal) => {
        table.update([])
        fill(footer, [refusal], () => empty('The runs cannot be listed', sentence(refusal.message)))
      }))
    },
  }
}

/**
 * Gets a page of runs. On the first, those that wait for a person come before the rest, however old they are.
 * @param {Filters} filters
 * @param {AbortSignal} signal
 */
async function load({ show, search, before }, signal) {
  const query = new URLSearchParams(choices.find(([name]) => name === show)?.[2])
  query.set('limit', String(pageSize + 1))
  if (search) query.set('search', search)
  if (before) query.set('before', before)
  /** @type {Summary[][]} */
  const [latest, asking] = await Promise.all([
    get(`runs?${query}`, signal),
    before || query.has('asking') ? [] : get(`runs?${query}&asking=true`, signal),
  ])
  const byId = new Map([...asking, ...latest.slice(0, pageSize)].map((run) => [run.runId, run]))
  return { runs: [...byId.values()], older: latest.length > pageSize ? latest[pageSize - 1].runId : '' }
}

/**
 * @param {Filters} filters
 * @param {string} older the id that the next page comes after, if there is one
 */
const pager = (filters, older) => h('nav', { class: 'buttons', 'aria-label': 'Pages' },
  filters.before && h('a', { class: 'button', href: listHref({ ...filters, before: '' }) }, 'Latest'),
  older && h('a', { class: 'button', href: listHref({ ...filters, before: older }) }, 'Older'))

/** @param {Filters} filters */
function nothingFound({ show, search, before }) {
  if (show || search || before) return empty('No runs match', h('a', { href: listHref({}) }, 'Show all runs'))
  return empty('No runs yet', 'Start one with ', h('code', '', 'corral run'), ', from an MCP client or through the API, and it will appear here.')
}
