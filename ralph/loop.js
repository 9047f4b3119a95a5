// The Ralph workflow. All that a loop knows is here or in the outcomes of its calls,
// so a run that is replayed from its log comes back to where it was.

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
 * @property {{rounds: number, report: Report | null}} from how far earlier runs came
 * @property {number} maxRounds
 * @property {number} maxHandoffChars
 * @property {number} retries
 * @property {boolean} trim
 * @property {boolean} check
 * @property {boolean} stall
 * @property {boolean} watchWorkspace
 * @property {Report} [placeholder] what a dry run is to answer
 */

/**
 * What the host's check made of a claim.
 * @typedef {object} Verdict
 * @property {'passed' | 'failed' | 'cannot-run' | 'panicked'} status
 * @property {string} headline
 * @property {string} failure cut to fit the handoff
 * @property {boolean} crowded the handoff has no room for the report as well
 */

/** @typedef {{digest: string, changedAt: number}} Fingerprint */

/**
 * @typedef {object} Ending
 * @property {'complete' | 'blocked' | 'budget-limited' | 'stalled' | 'failed'} status
 * @property {number} roundsStarted
 * @property {Report | null} report the last good one
 * @property {Verdict | null} verdict on the last round's report, if it was checked
 * @property {string} problem why the loop failed, or ''
 */

/** @type {Input} */
const input = args

/**
 * @type {{
 *   check(room: {reportChars: number}): Promise<Verdict>,
 *   fingerprint(): Promise<Fingerprint>,
 * }}
 */
const host = /** @type {any} */ (globalThis).tools

/** So many rounds in a row that get nowhere, or checks that cannot be run, stall the loop. */
const patience = 3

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
  ...(input.placeholder && { examples: [input.placeholder] }),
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
 * @param {Verdict | null} verdict on the previous report
 * @param {string} problem what went wrong when this round was last tried, or ''
 * @returns {string}
 */
function promptFor(round, previous, verdict, problem) {
  const parts = [
    `You are the worker for round ${round} of at most ${input.maxRounds} in a loop. Every round has a new worker, \
who remembers nothing of the others. Do the work yourself: do not start another loop.`,
    `The objective, which is the same in every round:\n${input.objective}`,
    `The workspace is the source of truth. Look at it first, keep what earlier rounds got right, move the objective \
forward, and test what you change. Where a report and the workspace disagree, believe the workspace.`,
  ]
  if (previous && !verdict?.crowded) parts.push(`The previous worker's report:\n${JSON.stringify(previous)}`)
  if (verdict) {
    parts.push(`The previous worker claimed to have finished, but an independent check of the workspace failed. \
Fix the cause. What the check gave:\n${verdict.failure}`)
  }
  if (problem) {
    parts.push(`Another worker has tried this round, and what it did may be in the workspace. \
The round is being tried again because ${problem}`)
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

/** @param {Report} report */
function trim(report) {
  report.summary = report.summary.trim()
  report.evidence = report.evidence.map((text) => text.trim())
  report.nextSteps = report.nextSteps.map((text) => text.trim())
  report.blocker = report.blocker.trim()
}

/**
 * Asks one worker after another, until one gives a good report or the retries are used up.
 * @param {number} round
 * @param {Report | null} previous
 * @param {Verdict | null} verdict on the previous report
 * @returns {Promise<Report | string>} the report, or what went wrong last
 */
async function playRound(round, previous, verdict) {
  let problem = ''
  for (let retry = 0; retry <= input.retries; retry++) {
    if (retry) log(`Trying round ${round} again: ${problem.split('\n')[0]}`)
    const label = retry ? `Round ${round} (retry ${retry})` : `Round ${round}`
    try {
      /** @type {Report} */
      const report = await agent(promptFor(round, previous, verdict, problem), { label, schema })
      if (input.trim) trim(report)
      problem = problemWith(report)
      if (!problem) return report
      problem = `the worker's report is invalid: ${problem}`
    } catch (/** @type {any} */ error) {
      // An error with a code is not the worker's. One of the provider's may pass, and so is worth a retry.
      const providerBroke = error.code === 'AGENT_START' || error.code === 'AGENT_RESULT'
      if (error.code && !(providerBroke && retry < input.retries)) throw error
      problem = error.code ? error.message : `the worker failed ${error.message}`
    }
  }
  return problem
}

/**
 * @param {number} round
 * @param {Report} claim
 * @returns {Promise<Verdict>}
 */
async function check(round, claim) {
  log(`Checking the claim of round ${round}`)
  const handedOn = round < input.maxRounds
  const verdict = await host.check({ reportChars: handedOn ? JSON.stringify(claim).length : 0 })
  log(verdict.headline)
  return verdict
}

/** @param {Report | null} report */
const contentOf = (report) => JSON.stringify(report, schema.required)

/** Counts the latest rounds that gave one report, and left the workspace as the first of them did. */
class Repeats {
  count = 1
  /** @type {Fingerprint | null} as the last round left it, if that was looked at */
  workspace = null

  /**
   * @param {boolean} sameReport
   * @param {number} began when the round began
   */
  async add(sameReport, began) {
    const before = this.workspace
    const now = (this.workspace = sameReport ? await host.fingerprint().catch(() => null) : null)
    // The first repeat has no fingerprint to compare with, so the files' times must do.
    const unchanged = now && (before ? now.digest === before.digest : now.changedAt < began)
    this.count = unchanged ? this.count + 1 : 1
  }
}

/** @returns {Promise<Ending>} */
async function play() {
  let { rounds: round, report } = input.from
  /** @type {Verdict | null} */
  let verdict = null
  /** @type {(status: Ending['status'], problem?: string) => Ending} */
  const end = (status, problem = '') => ({ status, roundsStarted: round, report, verdict, problem })

  const repeats = new Repeats()
  let checksNotRun = 0
  let sameReport = false
  let began = 0
  // Each turn judges the last report, which at first is that of an earlier run, and then plays a round.
  for (;;) {
    if (report?.status === 'complete') {
      if (!input.check) return end('complete')
      verdict = await check(round, report)
      if (verdict.status === 'passed') return end('complete')
      if (verdict.status === 'panicked') return end('failed', verdict.failure)
      checksNotRun = verdict.status === 'cannot-run' ? checksNotRun + 1 : 0
    }
    // Whoever resumes a blocked loop may have dealt with the blocker.
    if (report?.status === 'blocked' && (round > input.from.rounds || round >= input.maxRounds)) return end('blocked')
    if (input.watchWorkspace) await repeats.add(sameReport, began)
    if (input.stall && Math.max(repeats.count, checksNotRun) >= patience) return end('stalled')
    if (round >= input.maxRounds) return end('budget-limited')

    if (input.watchWorkspace) began = Date.now()
    const next = await playRound(++round, report, verdict)
    verdict = null
    if (typeof next === 'string') return end('failed', next)
    sameReport = contentOf(next) === contentOf(report)
    report = next
  }
}
