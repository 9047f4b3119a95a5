// Upgrades one dependency across the modules of a repository: survey, plan, change, review and report.
// The benchmark gives it no modules, so it ends as soon as it has started.
const {
  modules = [],
  library = 'the HTTP client',
  from = 'v2',
  to = 'v3',
  testCommand = 'make test',
  reviewers = 3,
  repairs = 2,
  frozen = ['vendor/', 'third_party/', 'generated/'],
} = args ?? {}

const RISKS = ['low', 'medium', 'high']

const BREAKING_CHANGES = {
  type: 'object',
  required: ['changes'],
  additionalProperties: false,
  properties: {
    changes: {
      type: 'array',
      items: {
        type: 'object',
        required: ['id', 'before', 'after', 'silent'],
        properties: {
          id: { type: 'string', description: 'A short name in kebab case, used to refer to this change later' },
          before: { type: 'string', description: 'The old spelling or behaviour, with a line of code' },
          after: { type: 'string', description: 'What replaces it, with a line of code' },
          silent: { type: 'boolean', description: 'True if old code still compiles but behaves differently' },
        },
      },
    },
  },
}

const SURVEY = {
  type: 'object',
  required: ['uses', 'dependsOn', 'hasTests'],
  properties: {
    uses: {
      type: 'array',
      items: {
        type: 'object',
        required: ['file', 'line', 'change', 'risk'],
        properties: {
          file: { type: 'string', description: 'Relative to the root of the repository' },
          line: { type: 'integer' },
          change: { type: 'string', description: 'The id of the breaking change that applies' },
          risk: { type: 'string', enum: RISKS },
          note: { type: 'string', description: 'Anything that makes this use unusual' },
        },
      },
    },
    dependsOn: { type: 'array', items: { type: 'string' }, description: 'Other listed modules that this one imports' },
    hasTests: { type: 'boolean', description: 'Whether any test reaches the code that uses the library' },
  },
}

const EDIT = {
  type: 'object',
  required: ['status', 'files', 'summary'],
  properties: {
    status: { type: 'string', enum: ['done', 'partial', 'blocked'] },
    files: { type: 'array', items: { type: 'string' } },
    summary: { type: 'string', description: 'Three sentences at most, for the pull request' },
    testOutput: { type: 'string', description: 'The last lines of the test run, if it failed' },
  },
}

const REVIEW = {
  type: 'object',
  required: ['approve', 'problems'],
  properties: {
    approve: { type: 'boolean' },
    problems: {
      type: 'array',
      items: {
        type: 'object',
        required: ['file', 'line', 'problem'],
        properties: { file: { type: 'string' }, line: { type: 'integer' }, problem: { type: 'string' } },
      },
    },
  },
}

const RULES = `Rules that hold for every step:
- Never edit anything under ${frozen.join(', ')}. If a change is needed there, report it as blocked.
- Keep the public API of each module as it is. Callers outside this repository cannot be updated with it.
- Do not reformat, rename or tidy code that the upgrade does not touch. The diff must be easy to review.
- Do not weaken, skip or delete a test to make it pass. If a test pins the old behaviour, say so.
- Quote file names and line numbers that you have seen yourself. If you are unsure, say that you are.`

const LENSES = [
  'behaviour: timeouts, retries, redirects and default headers must mean what they meant before',
  'errors: every failure that was handled before is still handled, and none is now swallowed or wrapped twice',
  'resources: bodies are closed, connections are reused, and nothing now outlives its request',
  'tests: the changed lines are reached by a test that would fail if they were wrong',
]

const bullets = (lines) => (lines.length ? lines.map((line) => `- ${line}`).join('\n') : '- none')
const place = ({ file, line }) => `${file}:${line}`
const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`
const riskOf = (uses) => RISKS[Math.max(0, ...uses.map((use) => RISKS.indexOf(use.risk)))]

function distinct(items, keyOf) {
  const seen = new Map()
  for (const item of items) if (!seen.has(keyOf(item))) seen.set(keyOf(item), item)
  return [...seen.values()]
}

// Modules in one wave import only those of earlier waves. A cycle goes last, together.
function inWaves(surveys) {
  const waves = []
  let left = surveys
  while (left.length) {
    const waiting = new Set(left.map((survey) => survey.module))
    const ready = left.filter((survey) => !survey.dependsOn.some((name) => name !== survey.module && waiting.has(name)))
    const wave = ready.length ? ready : left
    waves.push(wave)
    left = left.filter((survey) => !wave.includes(survey))
  }
  return waves
}

const describeChange = (change) =>
  `${change.id}${change.silent ? ' (still compiles, so look closely)' : ''}\n  before: ${change.before}\n  after: ${change.after}`

const surveyPrompt = (module, changes) => `We are upgrading ${library} from ${from} to ${to}. Survey the module ${module}, and change nothing.

Find every use of the library, including those behind wrappers, in test helpers and in build scripts. For each one,
name the breaking change that applies to it, and leave out uses that none applies to. Call a use high risk if it is on
a path that handles payments, credentials or retries, or if its behaviour would change with no compiler error.

The breaking changes:
${bullets(changes.map(describeChange))}

The other modules in this upgrade: ${modules.filter((name) => name !== module).join(', ') || 'none'}.

${RULES}`

const editPrompt = (survey, changes) => `Upgrade ${library} from ${from} to ${to} in the module ${survey.module}, and nowhere else.

A survey found these uses. It may have missed some, so search again before you finish.
${bullets(survey.uses.map((use) => `${place(use)}: ${use.change}, ${use.risk} risk${use.note ? `. ${use.note}` : ''}`))}

What changed in the library:
${bullets(changes.filter((change) => survey.uses.some((use) => use.change === change.id)).map(describeChange))}

${survey.hasTests ? 'Run the tests before you start, so that you know what already fails.' : 'No test reaches this code. First add one that passes on the old version.'}
When you have finished, run \`${testCommand}\`. Report "done" only if it passes.

${RULES}`

const reviewPrompt = (survey, edit, lens) => `Review the uncommitted changes in ${survey.module}, which upgrade ${library} to ${to}. Change nothing.

Look at one thing only. ${lens}.

The author says: ${edit.summary}
Files: ${edit.files.join(', ')}

Do not take the author's word for anything. Read the code before and after. Report a problem only if you can name the
line and the input that shows it; matters of taste are not problems. Approve if you find none.`

const repairPrompt = (survey, edit, problems) => `The upgrade of ${survey.module} to ${library} ${to} is not finished.

What reviewers found:
${bullets(problems.map((found) => `${place(found)}: ${found.problem}`))}
${edit.testOutput ? `\nThe tests ended with:\n${edit.testOutput.slice(-2000)}\n` : ''}
Check each point before you act on it, as reviewers are sometimes wrong. Mend those that are real, explain in the
summary why the others are not, and run \`${testCommand}\` again.

${RULES}`

async function review(survey, edit) {
  const count = riskOf(survey.uses) === 'low' ? 1 : Math.min(reviewers, LENSES.length)
  const votes = await parallel(
    LENSES.slice(0, count).map((lens) => () =>
      agent(reviewPrompt(survey, edit, lens), { label: `review ${survey.module}: ${lens.split(':')[0]}`, phase: 'Review', schema: REVIEW })),
  )
  const cast = votes.filter(Boolean)
  return {
    approved: cast.length > count / 2 && cast.every((vote) => vote.approve),
    problems: distinct(cast.flatMap((vote) => vote.problems), place),
  }
}

async function upgrade(survey, changes) {
  const { module } = survey
  let edit = await agent(editPrompt(survey, changes), { label: `upgrade ${module}`, phase: 'Change', schema: EDIT })
  for (let round = 0; ; round++) {
    if (!edit) return { module, state: 'failed', rounds: round, summary: 'The agent gave no answer.', problems: [] }
    if (edit.status === 'blocked') return { module, state: 'blocked', rounds: round, summary: edit.summary, problems: [] }
    const { approved, problems } = await review(survey, edit)
    if (approved && edit.status === 'done') return { module, state: 'upgraded', rounds: round, summary: edit.summary, problems: [] }
    if (round === repairs) return { module, state: 'disputed', rounds: round, summary: edit.summary, problems }
    log(`${module}: ${plural(problems.length, 'problem')} to mend`)
    edit = await agent(repairPrompt(survey, edit, problems), { label: `repair ${module} (${round + 1})`, phase: 'Change', schema: EDIT })
  }
}

function table(outcomes, surveys) {
  const rows = outcomes.map((outcome) => {
    const { uses } = surveys.find((survey) => survey.module === outcome.module)
    return `| ${outcome.module} | ${outcome.state} | ${uses.length} | ${riskOf(uses)} | ${outcome.rounds} |`
  })
  return ['| Module | State | Uses | Risk | Repairs |', '|---|---|---|---|---|', ...rows].join('\n')
}

if (!modules.length) return { upgraded: 0 }

phase('Survey')
const notes = await agent(
  `Read the release notes and the source of ${library}, from ${from} to ${to}. List every change that can break a caller.
Include those that give no compiler error, such as new defaults. Leave out additions and internal changes.`,
  { label: 'breaking changes', schema: BREAKING_CHANGES },
)
if (!notes) throw new Error(`could not learn what changed in ${library} ${to}`)
const changes = distinct(notes.changes, (change) => change.id)

const surveyed = await pipeline(
  modules,
  (module) => agent(surveyPrompt(module, changes), { label: `survey ${module}`, schema: SURVEY }),
  (survey, module) => survey && { ...survey, module, uses: distinct(survey.uses, place) },
)
const unsurveyed = modules.filter((_, i) => !surveyed[i])
const surveys = surveyed.filter((survey) => survey?.uses.length)
log(`${plural(surveys.length, 'module')} to change, and ${unsurveyed.length} that could not be surveyed`)

phase('Change')
const outcomes = []
for (const wave of inWaves(surveys)) {
  const stuck = new Set(outcomes.filter((outcome) => outcome.state !== 'upgraded').map((outcome) => outcome.module))
  const results = await parallel(
    wave.map((survey) => async () => {
      const blocker = survey.dependsOn.find((name) => stuck.has(name))
      if (blocker) return { module: survey.module, state: 'skipped', rounds: 0, summary: `It imports ${blocker}.`, problems: [] }
      return upgrade(survey, changes)
    }),
  )
  outcomes.push(...results.filter(Boolean))
}

phase('Report')
const open = outcomes.filter((outcome) => outcome.state !== 'upgraded')
const description = await agent(
  `Write the description of a pull request that upgrades ${library} from ${from} to ${to}. Lead with what a reviewer must
check by hand. Use only the facts below, keep the table as it is, and do not claim that anything open is finished.

${table(outcomes, surveys)}

What was done:
${bullets(outcomes.map((outcome) => `${outcome.module}: ${outcome.summary}`))}

Still open:
${bullets(open.flatMap((outcome) => outcome.problems.map((found) => `${place(found)}: ${found.problem}`)))}

Not surveyed:
${bullets(unsurveyed)}`,
  { label: 'pull request' },
)
return { upgraded: outcomes.length - open.length, open: open.map(({ module, state }) => ({ module, state })), unsurveyed, description }
