// Lists the changed files with a function, has an agent review each, and asks before it acts.
// The functions are in config.toml, beside this file.
//
//   cd examples/review-changes
//   corral run review.js --config config.toml --dry-run
//   corral run review.js --config config.toml --provider claude

export const meta = {
  name: 'review-changes',
  description: 'Review each uncommitted file, and save the findings if a person agrees',
  phases: [{ title: 'Review' }, { title: 'Decide' }],
}

const REVIEW = {
  type: 'object',
  required: ['findings'],
  properties: { findings: { type: 'array', maxItems: 5, items: { type: 'string' } } },
}

const files = (await tools.changed_files()).split('\0').filter(Boolean)

phase('Review')
/** @type {({findings: string[]} | null)[]} */
const reviews = await pipeline(files, (file) =>
  agent(`Review the uncommitted change to ${JSON.stringify(file)}, a path from the repository's root. List only real faults.`, {
    label: file,
    schema: REVIEW,
  }),
)
const findings = files.flatMap((file, i) => reviews[i]?.findings.map((finding) => `${file}: ${finding}`) ?? [])
const notReviewed = files.filter((_, i) => reviews[i] === null)
if (findings.length === 0) return { findings, notReviewed, saved: false }

phase('Decide')
const DAY = 24 * 60 * 60 * 1000
const agreed = await ask(`${findings.join('\n')}\n\nSave these to review.json?`, { schema: { type: 'boolean' }, timeout: DAY })
if (agreed) await tools.save_review({ findings })
return { findings, notReviewed, saved: agreed === true }
