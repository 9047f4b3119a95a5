// The peers that run on Node. Each makes a fresh instance for every run.
import { readFileSync } from 'node:fs'

/**
 * @typedef {object} Subject
 * @property {(script: string, args: any, signal?: AbortSignal) => Promise<unknown>} run
 * @property {(script: string) => Promise<unknown>} park returns once the script waits, and keeps the instance
 * @property {boolean} interruptible
 * @property {boolean} [takesValues] rather than JSON text, for args and the result
 * @property {number} [warmAfter] the seconds of processor time that it needs to reach its full speed
 */

const hooks = readFileSync(new URL('../hooks.js', import.meta.url), 'utf8')

/** As program in ../main.go. */
const program = (/** @type {string} */ script, /** @type {unknown} */ args) =>
  `${script.includes('agent(') ? hooks : ''}\n${args ? 'const args = JSON.parse(argsText)' : ''}\n;(async () => {${script}\n})().then(JSON.stringify)`

const answer = (/** @type {string} */ prompt) => prompt.split('\n', 1)[0].replace(/^\S* ?/, '')

/** @type {unknown[]} */
const parked = []

/** @returns {Promise<Subject>} the published DeepSeek Harness engine, with 16 agents at once */
async function reference() {
  const { Context } = await import('@deepseek-ai/cordis')
  const ctx = new Context()
  await ctx.plugin((await import('@deepseek-ai/dsh-subagent')).default)
  let onHang = () => {}
  let children = 0
  ctx.subagents.registerProvider({
    name: 'bench',
    inheritsParentContext: false,
    capabilities: { outputSchema: true, depthLimit: true, toolFilter: true, persona: false },
    async start(/** @type {any} */ request) {
      const prompt = request.prompt[0].text
      const text = answer(prompt)
      const result = prompt === 'hang'
        ? new Promise(() => onHang())
        : Promise.resolve({ stopReason: 'completed', output: [{ type: 'text', text }], ...(request.outputSchema && { structured: JSON.parse(text) }) })
      return { id: `child-${++children}`, result, dispose: async () => {} }
    },
  })
  await ctx.plugin((await import('@deepseek-ai/dsh-workflow-worker-thread')).default, { provider: 'bench', maxConcurrentAgents: 16 })

  /** @type {(script: string, args?: unknown) => any} */
  const start = (script, args) =>
    ctx.workflowEngine.start({ meta: { name: 'bench', description: 'A benchmark' }, script, args, parent: { id: 'bench', options: {} } })
  return {
    interruptible: false, // timing that would measure only the 5 s that it allows a script to stop by itself
    takesValues: true,
    async run(script, args) {
      const run = start(script, args)
      const result = await run.result
      await run.dispose()
      if (result.stopReason !== 'completed') throw new Error(result.error)
      return result.value
    },
    park: (script) => new Promise((resolve) => {
      onHang = () => resolve(undefined)
      start(script)
    }),
  }
}

/** @returns {Promise<Subject>} with a wasm instance for each run, as corral has, of code compiled once */
async function emscripten() {
  const { RELEASE_SYNC, newQuickJSWASMModule, newVariant } = await import('quickjs-emscripten')
  const binary = readFileSync(new URL(import.meta.resolve('@jitl/quickjs-wasmfile-release-sync/wasm')))
  const variant = newVariant(RELEASE_SYNC, { wasmModule: await WebAssembly.compile(binary) })

  /** @type {(script: string, args?: string) => Promise<any>} */
  async function start(script, args) {
    const vm = (await newQuickJSWASMModule(variant)).newContext()
    if (args) vm.setProp(vm.global, 'argsText', vm.newString(args))
    vm.setProp(vm.global, 'hostAgent', vm.newFunction('hostAgent', (/** @type {unknown} */ prompt) => vm.newString(answer(vm.getString(prompt)))))
    const promise = vm.unwrapResult(vm.evalCode(program(script, args)))
    vm.runtime.executePendingJobs()
    return { vm, promise }
  }
  return {
    interruptible: false, // it runs on the thread that would have to cancel it
    warmAfter: 1, // until V8 has optimised its wasm, it is several times slower
    async run(script, args) {
      const { vm, promise } = await start(script, args)
      return vm.getString(vm.unwrapResult(vm.getPromiseState(promise))) // the collector frees the instance
    },
    park: async (script) => parked.push(await start(script)),
  }
}

/**
 * @param {boolean} repeated whether every run has the same script, so that V8's code cache can serve
 * @returns {Promise<Subject | undefined>} nothing where it did not install
 */
async function isolatedVM(repeated) {
  const ivm = (await import('isolated-vm').catch((/** @type {Error} */ error) => console.error(`isolated-vm: ${error.message}`)))?.default
  if (!ivm) return undefined

  /** @type {unknown} */
  let cachedData

  /** @type {(isolate: any, source: string) => any} */
  function compile(isolate, source) {
    const compiled = isolate.compileScriptSync(source, { cachedData, produceCachedData: repeated && !cachedData })
    if (compiled.cachedDataRejected) throw new Error('V8 rejected its code cache')
    cachedData ??= compiled.cachedData
    return compiled
  }

  /** @param {string} [args] */
  function open(args) {
    const isolate = new ivm.Isolate({ memoryLimit: 128 })
    const context = isolate.createContextSync()
    if (args) context.global.setSync('argsText', args)
    context.global.setSync('hostAgent', answer)
    return { isolate, context }
  }
  return {
    interruptible: true,
    async run(script, args, signal) {
      const { isolate, context } = open(args)
      const dispose = () => isolate.isDisposed || isolate.dispose()
      signal?.addEventListener('abort', dispose)
      // On its own thread, each host call is a round trip; only cancelling needs that.
      const compiled = compile(isolate, program(script, args))
      try {
        return await (signal ? compiled.run(context, { promise: true }) : compiled.runSync(context, { promise: true }))
      } finally {
        dispose()
      }
    },
    async park(script) {
      const instance = open()
      instance.context.evalSync(`${program(script, undefined)}; 0`)
      parked.push(instance)
    },
  }
}

/** @type {Record<string, (repeated: boolean) => Promise<Subject | undefined>>} */
export const subjects = { reference, emscripten, 'isolated-vm': isolatedVM }
