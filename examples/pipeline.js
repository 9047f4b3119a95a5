// Drafts documentation for each module of a project, in three stages: outline, draft, fact check.
// Each module moves on as soon as its own stage ends, so a slow one holds up no other.
//
//   corral run examples/pipeline.js --dry-run
//   corral run examples/pipeline.js --provider claude --args '{"modules": ["engine", "sandbox"]}'
//
// args: modules (a list of paths; by default an agent picks them).
//
// This file is a bare body: it has no header, and is named after the file.

/** @typedef {{purpose: string, entryPoints: string[]}} Outline */

/** @param {Record<string, object>} properties */
const record = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })
const STRINGS = { type: 'array', items: { type: 'string' } }

async function pickModules() {
  phase('Survey')
  const survey = await agent('List the paths of the modules of this project that a newcomer most needs, at most eight.', {
    label: 'survey',
    schema: record({ modules: STRINGS }),
  })
  if (survey === null) throw new Error('the survey failed; name the modules in args')
  return survey.modules
}

/** @type {string[]} */
const modules = args?.modules ?? (await pickModules())

/** @param {string} path */
const outline = (path) =>
  agent(`Read ${path}. Say what it is for, and name the functions and types that a caller starts from.`, {
    label: `outline ${path}`,
    phase: 'Outline',
    schema: record({ purpose: { type: 'string' }, entryPoints: STRINGS }),
  })

/**
 * A failed agent is null, and a bare body passes that on to the next stage.
 * @param {Outline | null} plan
 * @param {string} path
 */
const draft = (plan, path) =>
  plan &&
  agent(`Write a one-page Markdown guide to ${path}, with one example. Follow this outline:\n\n${JSON.stringify(plan)}`, {
    label: `draft ${path}`,
    phase: 'Draft',
  })

/**
 * @param {string | null} page
 * @param {string} path
 */
async function check(page, path) {
  if (page === null) return null
  const review = await agent(`Check this guide against the code in ${path}. List each statement that is wrong.\n\n${page}`, {
    label: `check ${path}`,
    phase: 'Check',
    schema: record({ mistakes: STRINGS }),
  })
  // A check that failed is not a check that found nothing.
  return review === null ? { path, page, checked: false } : { path, page, checked: true, mistakes: review.mistakes }
}

const pages = await pipeline(modules, outline, draft, check)

return {
  pages: pages.filter((page) => page !== null),
  failed: modules.filter((_, i) => pages[i] === null),
}
