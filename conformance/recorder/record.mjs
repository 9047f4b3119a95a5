// Usage: node record.mjs CASES.json
//
// Runs each case on the DeepSeek Harness workflow engine, and prints the file
// again with what happened as each case's `expect`. See ../README.md.

import { readFileSync } from 'node:fs'
import { Context } from '@deepseek-ai/cordis'
import Subagents from '@deepseek-ai/dsh-subagent'
import Engine from '@deepseek-ai/dsh-workflow-worker-thread'

import { scriptedProvider } from './provider.mjs'

/** @typedef {Record<string, any>} Case */
/** @typedef {{type: string} & Record<string, any>} RunEvent */

const DEADLINE_MS = 30_000

/** @type {Record<string, (detail: any) => object>} what is recorded of each kind of event */
const EVENTS = {
  start: () => ({}),
  phase: (title) => ({ title }),
  log: (message) => ({ message }),
  'agent-start': ({ seq, label, phase }) => ({ seq, label, phase }),
  'agent-end': ({ seq, label, phase, outcome }) => ({ seq, label, phase, outcome }),
  end: ({ stopReason, agentsStarted }) => ({ stopReason, agentsStarted }),
}

/**
 * Runs a script under a case's settings, on an engine of its own.
 * @param {Case} c
 * @param {string} script
 * @returns {Promise<{startError?: string, result?: any, events: RunEvent[]}>}
 */
async function play({ name, meta, args, limits, request, cancel = {} }, script) {
  const context = new Context()
  await context.plugin(Subagents)
  for (const route of ['scripted', 'other']) context.subagents.registerProvider(scriptedProvider(route))
  await context.plugin(Engine, { provider: 'scripted', maxConcurrentAgents: 16, ...limits })

  /** @type {any} */
  let run
  /** @type {RunEvent[]} */
  const events = []
  const holder = new AbortController()
  /** @type {Record<string, () => void>} */
  const stoppers = { cancel: () => run.cancel(cancel.reason), dispose: () => run.dispose(), signal: () => holder.abort() }
  let untilCancel = cancel.nth ?? 1
  for (const type in EVENTS) {
    context.on(`workflow/${type}`, (/** @type {unknown} */ _, /** @type {unknown} */ detail) => {
      events.push({ type, ...EVENTS[type](detail) })
      if (type === cancel.on && --untilCancel === 0) setTimeout(stoppers[cancel.via ?? 'cancel'], cancel.afterMs)
    })
  }
  if (cancel.on === 'before-start') holder.abort()

  try {
    run = context.workflowEngine.start({ ...request, meta, script, args, signal: holder.signal, parent: { id: 'parent', options: {} } })
  } catch (/** @type {any} */ refusal) {
    return { startError: refusal.code, events }
  }
  const deadline = setTimeout(() => { throw new Error(`${name} did not end`) }, DEADLINE_MS)
  const result = await run.result
  await run.dispose()
  clearTimeout(deadline)
  return { result, events }
}

/**
 * The engine's result has no code, so the script is run again with a catch around it.
 * @param {Case} c
 * @param {{stopReason: string, error: string}} result
 */
async function codeOf(c, { stopReason, error }) {
  if (stopReason === 'cancelled') return 'CANCELLED'
  if (!error.startsWith('WorkflowError')) return null
  const { result } = await play(c, `const body = async () => {\n${c.script.join('\n')}\n}
    return body().then(() => 'RESULT_UNSERIALIZABLE', (thrown) => thrown.code)`)
  return result.value
}

/** @param {Case} c */
async function record(c) {
  if (c.ralph || c.expect?.mentions) throw new Error(`${c.name}: neither Ralph nor mentions can be recorded`)
  const { startError, result, events } = await play(c, c.script.join('\n'))
  if (startError) return { startError }
  if (c.eventOrder === 'by-seq') {
    const place = (/** @type {RunEvent} */ event) => (event.type === 'end' ? Infinity : event.seq ?? 0)
    events.sort((a, b) => place(a) - place(b))
  }
  return {
    stopReason: result.stopReason,
    value: result.value,
    errorCode: result.stopReason === 'completed' ? undefined : await codeOf(c, result),
    agentsStarted: result.agentsStarted,
    events: c.eventOrder === 'skip' ? undefined : events,
  }
}

/**
 * Writes JSON on one line, in ASCII, and keeps the sign of zero.
 * @param {any} value
 * @returns {string}
 */
function spell(value) {
  if (Array.isArray(value)) return `[${value.map(spell).join(', ')}]`
  if (typeof value === 'object' && value !== null) {
    const members = Object.keys(value).filter((key) => value[key] !== undefined)
    return `{${members.map((key) => `${spell(key)}: ${spell(value[key])}`).join(', ')}}`
  }
  if (Object.is(value, -0)) return '-0'
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

const lines = []
for (const c of JSON.parse(readFileSync(process.argv[2], 'utf8')).cases) lines.push(`  ${spell({ ...c, expect: await record(c) })}`)
console.log(`{"cases": [\n${lines.join(',\n')}\n]}`)
