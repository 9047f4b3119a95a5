// The Ralph workflow, whose value is that of play(). It plays rounds until a worker
// has something final to say, and is started again if the host's check disagrees.

/**
 * @typedef {object} Report
 * @property {'continue' | 'complete' | 'blocked'} status
 * @property {string} summary
 * @property {string[]} evidence
 * @property {string[]} nextSteps
 * @property {string} blocker
 */

/**
 * @typedef {object} Input
 * @property {string} objective
 * @property {number} firstRound
 * @property {number} maxRounds
 * @property {number} maxHandoffChars
 * @property {Report | null} previous what the first round is handed
 * @property {string} checkFailure why the round before the first was not believed, or ''
 */

/**
 * @typedef {object} Ending
 * @property {'complete' | 'blocked' | 'budget-limited' | 'failed'} status
 * @property {number} roundsStarted
 * @property {Report | null} report the last good one
 * @property {string} problem what was wrong with the last round's report, or ''
 */

/** @type {Input} */
const input = args

const entries = { type: 'array', items: { type: 'string' } }
const schema = {
  type: 'object',
  properties: {
    status: { type: 'string', enum: ['continue', 'complete', 'blocked'] },
    summary: { type: 'string' },
    evidence: entries,
    nextSteps: entries,
    blocker: { type: 'string' },
  },
  required: ['status', 'summary', 'evidence', 'nextSteps', 'blocker'],
  additionalProperties: false,
}

const rules = `End with one report. Its status is one of:
- "continue": there is more to do. List it in nextSteps, and leave blocker empty.
- "complete": the whole objective is met. Say in evidence how you confirmed that, and leave nextSteps and blocker empty.
- "blocked": nobody can get further until a person acts or something outside changes. Say what in blocker.
The summary and every list entry must have text, and no string may start or end with white space. \
Keep the report under ${input.maxHandoffChars} characters as JSON; longer notes belong in files. \
A report that breaks these rules stops the whole loop.`

/**
 * @param {number} round
 * @param {Report | null} previous
 * @returns {string}
 */
function promptFor(round, previous) {
  const parts = [
    `You are the worker for round ${round} of at most ${input.maxRounds} in a loop. Every round has a new worker, \
who remembers nothing of the others. Do the work yourself: do not start another loop.`,
    `The objective, which is the same in every round:\n${input.objective}`,
    `The workspace is the source of truth. Look at it first, keep what earlier rounds got right, move the objective \
forward, and test what you change. Where a report and the workspace disagree, believe the workspace.`,
  ]
  if (previous) parts.push(`The previous worker's report:\n${JSON.stringify(previous)}`)
  if (round === input.firstRound && input.checkFailure) {
    parts.push(`The previous worker claimed to have finished, but an independent check of the workspace failed. \
Fix the cause. What the check gave:\n${input.checkFailure}`)
  }
  return [...parts, rules].join('\n\n')
}

/**
 * @param {Report} report already checked against the schema
 * @returns {string} what is wrong with it, or ''
 */
function problemWith(report) {
  const { status, summary, evidence, nextSteps, blocker } = report
  for (const [field, texts] of Object.entries({ summary: [summary], evidence, nextSteps, blocker: [blocker] })) {
    if (texts.some((text) => text !== text.trim())) return `${field} has text that starts or ends with white space`
    if (field !== 'blocker' && texts.includes('')) return `${field} has empty text`
  }
  if (status === 'blocked' && !blocker) return 'a "blocked" report needs a blocker'
  if (status !== 'blocked' && blocker) return `a "${status}" report must have no blocker`
  if (status === 'continue' && !nextSteps.length) return 'a "continue" report needs nextSteps'
  if (status === 'complete' && !evidence.length) return 'a "complete" report needs evidence'
  if (status === 'complete' && nextSteps.length) return 'a "complete" report must have no nextSteps'
  const size = JSON.stringify(report).length
  return size > input.maxHandoffChars ? `it has ${size} characters, and maxHandoffChars is ${input.maxHandoffChars}` : ''
}

/** @returns {Promise<Ending>} */
async function play() {
  let report = input.previous
  for (let round = input.firstRound; round <= input.maxRounds; round++) {
    /** @type {Report | null} */
    const answer = await agent(promptFor(round, report), { label: `Round ${round}`, schema })
    const problem = answer ? problemWith(answer) : ''
    if (!answer || problem) return { status: 'failed', roundsStarted: round, report, problem }
    report = answer
    if (report.status !== 'continue') return { status: report.status, roundsStarted: round, report, problem }
  }
  return { status: 'budget-limited', roundsStarted: input.maxRounds, report, problem: '' }
}
