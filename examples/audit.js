// An audit in which every finding has to survive reviewers who try to refute it.
//
//   corral run examples/audit.js --dry-run
//   corral run examples/audit.js --provider claude --args '{"path": "internal/auth"}'
//
// args: path (default "."), topics (a list of things to look for), skeptics (default 3).

export const meta = {
  name: 'audit',
  description: 'Look for defects from several angles, and keep those that skeptics cannot refute',
  phases: [
    { title: 'Find', detail: 'one auditor per topic' },
    { title: 'Verify', detail: 'independent skeptics vote on each finding' },
    { title: 'Report', detail: 'one summary of what survived' },
  ],
}

/** @typedef {{file: string, line: number, severity: string, claim: string}} Finding */
/** @typedef {{holds: boolean, reason: string}} Vote */

const {
  path = '.',
  topics = ['injection and unchecked input', 'races and deadlocks', 'lost errors and leaked resources'],
  skeptics = 3,
} = args ?? {}

const SEVERITIES = ['high', 'medium', 'low']

const FINDINGS = {
  type: 'object',
  required: ['findings'],
  properties: {
    findings: {
      type: 'array',
      maxItems: 10,
      items: {
        type: 'object',
        required: ['file', 'line', 'severity', 'claim'],
        properties: {
          file: { type: 'string' },
          line: { type: 'integer', minimum: 1 },
          severity: { enum: SEVERITIES },
          claim: { type: 'string', description: 'What goes wrong, and the input or order of events that causes it' },
        },
      },
    },
  },
}

const VOTE = {
  type: 'object',
  required: ['holds', 'reason'],
  properties: {
    holds: { type: 'boolean', description: 'True only if you tried to refute the claim and could not' },
    reason: { type: 'string' },
  },
}

/**
 * A verdict needs a majority of all the skeptics. One that failed has not voted, so failures can
 * leave a finding unverified but can neither confirm nor refute it.
 * @param {Finding} finding
 */
async function verify(finding) {
  const place = `${finding.file}:${finding.line}`
  const prompt = `An auditor claims this about ${place}:

${finding.claim}

Try to refute it. Read the code and its callers, and look for the guard or invariant that the auditor missed.`
  /** @type {(Vote | null)[]} */
  const votes = await parallel(
    Array.from({ length: skeptics }, (_, i) => () => agent(prompt, { label: `skeptic ${i + 1}: ${place}`, schema: VOTE })),
  )
  const majority = (/** @type {boolean} */ holds) => votes.filter((vote) => vote?.holds === holds).length > skeptics / 2
  const verdict = majority(true) ? 'confirmed' : majority(false) ? 'refuted' : 'unverified'
  return { ...finding, verdict }
}

phase('Find')
/** @type {({findings: Finding[]} | null)[]} */
const audits = await parallel(
  topics.map((topic) => () =>
    agent(`Audit the code in ${path} for ${topic}. Report only defects that you can trace to a line, worst first.`, {
      label: topic,
      schema: FINDINGS,
    }),
  ),
)
const notAudited = topics.filter((_, i) => audits[i] === null)
if (notAudited.length === topics.length) throw new Error('no auditor finished, so nothing was audited')

// Auditors overlap. Waiting for all of them here saves verifying one claim twice.
const found = audits.flatMap((audit) => audit?.findings ?? [])
const distinct = [...new Map(found.map((f) => [`${f.file}:${f.line}:${f.claim}`, f])).values()]
distinct.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
log(`${found.length} reported, ${distinct.length} distinct`)

phase('Verify')
const judged = await Promise.all(distinct.map(verify))
const [confirmed, unverified, refuted] = ['confirmed', 'unverified', 'refuted'].map((wanted) =>
  judged.filter(({ verdict }) => verdict === wanted).map(({ verdict, ...finding }) => finding),
)

phase('Report')
const summary = await agent(
  `Summarise this audit of ${path} for its maintainer in one paragraph. Say what to fix first, and what was not checked.

${JSON.stringify({ confirmed, unverified, notAudited }, null, 2)}`,
  { label: 'summary' },
)

return { summary, confirmed, unverified, refuted: refuted.length, notAudited }
