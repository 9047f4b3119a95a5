// A provider for the DeepSeek Harness engine whose children obey their prompts.
// It knows the commands of ../README.md that edges.json needs, and refuses the others.

import { setTimeout as sleep } from 'node:timers/promises'

const UNKNOWN = /^(blocks|bad-json|fail|reject-start|reject-result|hang-start|deaf)$/

/** @type {(text?: string, structured?: unknown) => object} */
const completed = (text, structured) => ({ stopReason: 'completed', output: text === undefined ? [] : [{ type: 'text', text }], structured })

/**
 * @param {string} route
 * @param {any} request
 * @param {AbortSignal} signal
 */
async function obey(route, request, signal) {
  const prompt = request.prompt[0].text
  const [, delay, verb, rest] = /^(?:delay (\d+) )?([^ \n]*) ?([^\n]*)/.exec(prompt) ?? []
  if (UNKNOWN.test(verb)) {
    console.error(`the recorder does not know the command ${verb}`)
    process.exit(1) // an error would be recorded as the child's
  }
  try {
    if (delay || verb === 'hang') await sleep(verb === 'hang' ? 2 ** 30 : Number(delay), undefined, { signal })
  } catch {
    return { stopReason: 'aborted', output: [] }
  }
  const { provider = null, model = null } = request.agentOptions ?? {}
  const inspected = { route, prompt, provider, model, schema: request.outputSchema ?? null }
  switch (verb) {
    case 'echo': return completed(rest)
    case 'empty': return completed()
    case 'json': return completed(rest, JSON.parse(rest))
    case 'inspect': return completed(JSON.stringify(inspected), inspected)
    default: return completed(prompt)
  }
}

/** @param {string} route */
export function scriptedProvider(route) {
  let children = 0
  return {
    name: route,
    inheritsParentContext: false,
    capabilities: { outputSchema: true, depthLimit: true, toolFilter: true, persona: false },
    /** @param {any} request */
    async start(request) {
      const disposal = new AbortController()
      return {
        id: `child-${++children}`,
        result: obey(route, request, AbortSignal.any([request.signal, disposal.signal])),
        dispose: async () => disposal.abort(),
      }
    },
  }
}
