// Searches in rounds until nothing new turns up. It suits lists of unknown length, where one pass
// always misses some.
//
//   corral run examples/until-dry.js --dry-run
//   corral run examples/until-dry.js --provider claude --budget 2000000 \
//     --args '{"target": "calls that have no timeout"}'
//
// args: target (what to look for), maxRounds (default 8).

export const meta = {
  name: 'until-dry',
  description: 'Search from several angles until two rounds in a row find nothing new',
}

/** @typedef {{file: string, line: number, note: string}} Hit */

const { target = 'errors that are dropped without being handled or reported', maxRounds = 8 } = args ?? {}

const QUIET_ROUNDS = 2
const ANGLES = ['searching for telltale text', 'following calls from the entry points', 'reading the least tested files']

const HITS = {
  type: 'object',
  required: ['hits'],
  properties: {
    hits: {
      type: 'array',
      items: {
        type: 'object',
        required: ['file', 'line', 'note'],
        properties: { file: { type: 'string' }, line: { type: 'integer', minimum: 1 }, note: { type: 'string' } },
      },
    },
  },
}

/** @type {Map<string, Hit>} */
const seen = new Map()
let rounds = 0
let quiet = 0
let failedSearches = 0
let lastCost = 0

/** @param {string} stoppedBecause */
const report = (stoppedBecause) => ({ stoppedBecause, rounds, failedSearches, hits: [...seen.values()] })

while (quiet < QUIET_ROUNDS) {
  if (rounds >= maxRounds) return report('out of rounds; there may be more')
  // Reaching the budget would end the run with no value, so stop while a round still fits twice.
  if (budget.remaining() < 2 * lastCost) return report('short of tokens; there may be more')

  phase(`Round ${++rounds}`)
  const known = [...seen.keys()].join('\n') || '(none yet)'
  const [sizeBefore, spentBefore] = [seen.size, budget.spent()]
  /** @type {({hits: Hit[]} | null)[]} */
  const searches = await parallel(
    ANGLES.map((angle) => () =>
      agent(`Find ${target} in this project, by ${angle}. Leave out these places, which are known:\n\n${known}`, {
        label: angle,
        schema: HITS,
      }),
    ),
  )
  lastCost = budget.spent() - spentBefore

  for (const hit of searches.flatMap((search) => search?.hits ?? [])) {
    const place = `${hit.file}:${hit.line}`
    if (!seen.has(place)) seen.set(place, hit)
  }
  const failed = searches.filter((search) => search === null).length
  failedSearches += failed
  log(`${seen.size - sizeBefore} new, ${seen.size} in all`)

  if (failed === ANGLES.length) return report('every search of a round failed; there may be more')
  // Silence from a search that failed is no evidence that nothing is left.
  quiet = seen.size === sizeBefore && failed === 0 ? quiet + 1 : 0
}

return report('nothing new')
