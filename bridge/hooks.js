// The script's world. This runs once, before the snapshot, and captures every
// built-in that it needs: the script may replace any of them. For the same
// reason it uses no iterators or array methods, and fills only objects that
// have no prototype.

/**
 * @typedef {[code: string, message: string]} Refusal
 * @typedef {(op: number, a: unknown, b: unknown, c: unknown) => number | undefined | false | Refusal} Host
 *   Gives false for a value that it cannot read without running code.
 * @typedef {{resolve: (value: unknown) => void, reject: (error: unknown) => void}} Resolvers
 * @typedef {(previous: any, item: unknown, index: number) => unknown} Stage
 * @typedef {(a: number, b: number, outcome: any, rejected: boolean) => void} Watcher
 */

/**
 * @typedef {object} Promises What quickjs/promises.go describes.
 * @property {() => Promise<unknown>} pending
 * @property {(promise: Promise<unknown>, value: unknown, rejects: boolean) => void} settle
 * @property {(value: unknown, handler: Watcher, a: number, b: number) => void} watch
 */

(function install(/** @type {Host} */ host, /** @type {Promises} */ promises) {
  'use strict'

  // In the order of hostcall.go.
  const AGENT = 0, PHASE = 1, LOG = 2, ITEMS = 3, WORKFLOW = 4, SPENT = 5, RETURN = 6, THROW = 7, LOST = 8
  const FUNCTION = 9, SET_TIMER = 10, CLEAR_TIMER = 11, ASK = 12
  // In the order of loss.go.
  const PARALLEL_ITEM = 0, PIPELINE_ITEM = 1

  /** @type {Record<string, unknown>} */
  const global = globalThis
  const { Promise, Error, Map, String, Date } = globalThis
  const { create, defineProperty, freeze, getPrototypeOf, setPrototypeOf } = Object
  const { apply, getOwnPropertyDescriptor, ownKeys, deleteProperty } = Reflect
  const { isArray } = Array
  const { stringify } = JSON
  const { pending, settle, watch } = promises
  const objectPrototype = Object.prototype
  const arrayPrototype = Array.prototype

  /** @returns {any[]} an array that no setter on a prototype can watch */
  const bareArray = () => setPrototypeOf([], null)

  /**
   * Moves a collection's methods out of the script's reach.
   * @template {object} T
   * @param {T} collection
   * @param {object} methods
   * @returns {T}
   */
  const shielded = (collection, methods) => setPrototypeOf(collection, methods)
  const mapMethods = { get: Map.prototype.get, set: Map.prototype.set }

  // await trusts these two, and an error's stack is how the host finds its line.
  for (const key of ['then', 'constructor']) defineProperty(Promise.prototype, key, { writable: false, configurable: false })
  deleteProperty(Error, 'prepareStackTrace')

  /** An inherited then() would let the script stand in for any value that a promise is given. */
  function disinheritThen() {
    if (!('then' in objectPrototype || 'then' in arrayPrototype)) return
    deleteProperty(objectPrototype, 'then')
    deleteProperty(arrayPrototype, 'then')
  }

  // ---- Contract errors. Being in this map is what makes one; its fields are only for show.

  /** @type {WeakMap<any, {code: string, message: string, stack: unknown}>} */
  const faults = shielded(new WeakMap(), { get: WeakMap.prototype.get, set: WeakMap.prototype.set })

  class WorkflowError extends Error {
    name = 'WorkflowError'
    code = ''
    fatal = true
    /** @param {string} message */
    constructor(message) { super(message) }
  }
  freeze(WorkflowError)

  /**
   * @param {string} code
   * @param {string} message
   */
  function fault(code, message) {
    const error = new WorkflowError(message)
    error.code = code
    faults.set(error, { code, message, stack: stackOf(error) })
    return error
  }

  /** @param {string} message */
  const invalid = (message) => fault('INVALID_ARGUMENT', message)

  /** @param {any} thrown */
  function stackOf(thrown) {
    try { return thrown.stack } catch { return undefined }
  }

  /**
   * @param {any} value
   * @returns {string}
   */
  function show(value) {
    try {
      if (typeof value !== 'object' || value === null) return String(value)
      if (value instanceof Error) return `${value.name}: ${value.message}`
      return stringify(value) ?? String(value)
    } catch {
      return '[a value that cannot be shown]'
    }
  }

  // ---- Calling the host.

  let datesAreText = false

  /**
   * @param {ReturnType<Host>} reply
   * @returns {number}
   */
  function accepted(reply) {
    if (typeof reply === 'object') throw fault(reply[0], reply[1])
    return /** @type {number} */ (reply)
  }

  /**
   * Calls the host again, after it has said that it cannot read a value without running code.
   * @param {number} op
   * @param {unknown} value
   * @param {unknown} [a]
   * @param {unknown} [b]
   */
  function sendCopy(op, value, a, b) {
    const path = bareArray()
    let copy
    try {
      copy = withoutGetters(value, shielded(new Map(), mapMethods), path)
    } catch (thrown) {
      let where = 'value'
      for (let i = 0; i < path.length; i++) where += '.' + path[i]
      throw fault(op === RETURN ? 'RESULT_UNSERIALIZABLE' : 'INVALID_ARGUMENT', `reading ${where} threw ${show(thrown)}`)
    }
    return host(~op, copy, a, b) // the negated op tells the host not to ask for another copy
  }

  /**
   * Copies a value, reading each property once. It checks nothing: whatever is
   * not JSON stays in the copy for the host to refuse.
   * @param {any} value
   * @param {Map<object, object>} copies
   * @param {string[]} path the keys being read
   * @returns {unknown}
   */
  function withoutGetters(value, copies, path) {
    if (typeof value !== 'object' || value === null) return value
    if (datesAreText && value instanceof Date) return value.toJSON()
    let copy = /** @type {any} */ (copies.get(value))
    if (copy) return copy
    if (isArray(value)) {
      copy = bareArray()
      copy.length = value.length
    } else {
      const prototype = getPrototypeOf(value)
      if (prototype !== null && getPrototypeOf(prototype) !== null) return value
      copy = create(null)
    }
    copies.set(value, copy)
    const keys = ownKeys(value)
    for (let i = 0; i < keys.length; i++) {
      const key = keys[i]
      if (typeof key === 'symbol') {
        copy[key] = null
      } else if (getOwnPropertyDescriptor(value, key)?.enumerable) {
        path[path.length] = key
        copy[key] = withoutGetters(value[key], copies, path)
        path.length--
      }
    }
    return copy
  }

  /** @type {any[]} by id, from 1: the promise of each call that the host has yet to answer, or a timer's function */
  const waiting = bareArray()
  waiting[0] = undefined

  /**
   * @param {number} op
   * @param {unknown} value
   * @param {unknown} name
   * @param {number} unit
   */
  function request(op, value, name, unit) {
    const promise = pending()
    try {
      let reply = host(op, value, name, unit)
      if (typeof reply !== 'number') reply = accepted(reply || sendCopy(op, value, name, unit))
      waiting[reply] = promise
    } catch (thrown) {
      settle(promise, thrown, true)
    }
    return promise
  }

  /**
   * @param {number} id
   * @param {unknown} value
   * @param {boolean} rejects
   */
  function answer(id, value, rejects) {
    const waiter = waiting[id]
    waiting[id] = undefined
    disinheritThen()
    if (typeof waiter === 'function') waiter()
    else settle(waiter, value, rejects)
  }

  // ---- The hooks. A unit is the script, or one workflow() that it called; each has its own phase.

  /** @param {number} unit */
  const hooksOf = (unit) => ({
    /**
     * @param {unknown} prompt
     * @param {unknown} [options]
     */
    agent: (prompt, options) => request(AGENT, options, prompt, unit),
    /** @param {unknown} title */
    phase: (title) => { accepted(host(PHASE, title, unit, 0)) },
  })

  /** @param {unknown} message */
  const log = (message) => { accepted(host(LOG, message, 0, 0)) }

  const HOLE = {}

  /**
   * @param {string} hook
   * @param {unknown} list
   * @param {string} wanted
   */
  function itemsOf(hook, list, wanted) {
    if (!isArray(list)) throw invalid(`${hook} takes an array of ${wanted}`)
    const length = +list.length
    accepted(host(ITEMS, length, hook, 0))
    const items = bareArray()
    for (let i = 0; i < length; i++) items[i] = i in list ? list[i] : HOLE
    return items
  }

  const [fileOf, lineOf, columnOf] = ['fileName', 'lineNumber', 'columnNumber'].map((key) => {
    const get = /** @type {Function} */ (getOwnPropertyDescriptor(Function.prototype, key)?.get)
    return (/** @type {unknown} */ f) => apply(get, f, [])
  })

  /**
   * Says where a function begins, as a stack would.
   * @param {unknown} f
   */
  const originOf = (f) => `${fileOf(f)}:${lineOf(f)}:${columnOf(f)}`

  let nullEndsItem = false

  /**
   * Lets each item flow through the stages by itself. With no stages, each item is a function to call.
   * @param {any[]} results holds the items at first
   * @param {Stage[]} stages
   * @param {Resolvers} outcome
   */
  function flow(results, stages, { resolve, reject }) {
    const count = results.length, stageCount = stages.length
    let left = count + 1

    function finish() {
      disinheritThen()
      resolve(setPrototypeOf(results, arrayPrototype))
    }

    /**
     * Takes an item on from the outcome of its last stage. The function refers to itself by its
     * own name, as a variable would make a cycle, and so keep the results until a collection.
     * @type {Watcher}
     */
    const begin = function advance(index, passed, value, threw) {
      const item = results[index]
      if (threw) {
        if (faults.get(value)) return reject(value)
        if (stageCount) host(LOST, value, PIPELINE_ITEM, originOf(stages[passed - 1]))
        else host(LOST, value, PARALLEL_ITEM, originOf(item))
        value = null
      } else if (passed === 0 || (passed < stageCount && !(value === null && nullEndsItem))) {
        const stage = stageCount ? stages[passed] : item
        try {
          return watch(stageCount ? stage(value, item, index) : stage(), advance, index, passed + 1)
        } catch (thrown) {
          return advance(index, passed + 1, thrown, true)
        }
      }
      results[index] = value
      if (--left === 0) finish()
    }

    for (let index = 0; index < count; index++) {
      if (results[index] !== HOLE) {
        begin(index, 0, results[index], false)
      } else {
        results[index] = undefined
        left--
      }
    }
    if (--left === 0) finish()
  }

  /** @param {unknown} thunks */
  const parallel = (thunks) => new Promise((resolve, reject) => {
    const items = itemsOf('parallel()', thunks, 'functions')
    for (let i = 0; i < items.length; i++) {
      if (typeof items[i] !== 'function' && items[i] !== HOLE) {
        throw invalid(`parallel() item ${i} is not a function; write () => agent(...), not agent(...)`)
      }
    }
    flow(items, [], { resolve, reject })
  })

  /**
   * @param {unknown} list
   * @param {...Stage} stages
   */
  const pipeline = (list, ...stages) => new Promise((resolve, reject) => {
    const items = itemsOf('pipeline()', list, 'items, and then its stages')
    if (stages.length === 0) throw invalid('pipeline() needs at least one stage after its items')
    for (let i = 0; i < stages.length; i++) {
      if (typeof stages[i] !== 'function') throw invalid(`pipeline() stage ${i} is not a function; pass each stage as an argument of its own`)
    }
    flow(items, stages, { resolve, reject })
  })

  /** @param {...unknown} values */
  function print(...values) {
    let line = ''
    for (let i = 0; i < values.length; i++) line += (i > 0 ? ' ' : '') + show(values[i])
    log(line)
  }

  /** @type {Record<string, Function>} */
  const console = {
    assert: (/** @type {unknown} */ ok, /** @type {unknown} */ message = '') => { if (!ok) print('Assertion failed:', message) },
  }
  for (const name of ['log', 'info', 'warn', 'error', 'debug', 'trace', 'dir', 'dirxml', 'table', 'group', 'groupCollapsed', 'count', 'timeLog', 'timeEnd']) {
    console[name] = print
  }
  for (const name of ['clear', 'countReset', 'groupEnd', 'time', 'timeStamp', 'profile', 'profileEnd']) console[name] = () => {}

  for (const [name, hook] of Object.entries({ ...hooksOf(0), parallel, pipeline, log })) global[name] = freeze(hook)
  global.args = undefined
  defineProperty(global, 'console', { value: console, writable: true, configurable: true })

  /** @type {boolean[]} which ids are those of timers that are set */
  const timers = bareArray()

  /**
   * @param {unknown} callback
   * @param {any} [delay]
   * @param {...unknown} values
   */
  function setTimeout(callback, delay, ...values) {
    if (typeof callback !== 'function') throw invalid('setTimeout() takes a function, and then a delay in milliseconds')
    const id = accepted(host(SET_TIMER, +delay, 0, 0))
    timers[id] = true
    // In an async function, what the callback throws is a rejection, and is listed as one.
    waiting[id] = async () => {
      timers[id] = false
      apply(callback, undefined, values)
    }
    return id
  }

  /** @param {unknown} id */
  function clearTimeout(id) {
    if (typeof id !== 'number' || !timers[id]) return
    timers[id] = false
    waiting[id] = undefined
    host(CLEAR_TIMER, id, 0, 0)
  }

  /** @type {Watcher} Tells the host how the script has ended. */
  const conclude = (_a, _b, outcome, threw) => {
    try {
      if (threw) throw outcome
      if (host(RETURN, outcome, 0, 0) === false) accepted(sendCopy(RETURN, outcome))
    } catch (thrown) {
      const known = faults.get(thrown)
      if (known) host(THROW, known.message, known.stack, known.code)
      else host(THROW, show(thrown), stackOf(thrown), undefined)
    }
  }

  // ---- What the host calls.

  return {
    /**
     * @param {boolean} endsOnNull
     * @param {boolean} composable
     * @param {number | null} total
     */
    configure(endsOnNull, composable, total) {
      nullEndsItem = endsOnNull
      if (!composable) return
      datesAreText = true
      global.log = freeze(print)
      const spent = () => accepted(host(SPENT, 0, 0, 0))
      const { max } = Math
      global.budget = freeze({ total, spent, remaining: () => (total === null ? Infinity : max(0, total - spent())) })
      global.workflow = (/** @type {any} */ which, /** @type {unknown} */ args) => request(WORKFLOW, args, which?.scriptPath ?? which, 0)
      global.setTimeout = setTimeout
      global.clearTimeout = clearTimeout
    },

    /**
     * Makes ask() and the host's functions. It runs before the script does, so it can trust the built-ins.
     * @param {string[] | null} names each NAME or GROUP.NAME
     * @param {boolean} asks
     */
    offer(names, asks) {
      if (asks) global.ask = freeze((/** @type {unknown} */ text, /** @type {unknown} */ options) => request(ASK, options, text, 0))
      if (!names) return
      const tools = create(null)
      names.forEach((name, index) => {
        const [first, ...rest] = name.split('.')
        const call = (/** @type {unknown} */ input) => request(FUNCTION, input, index, 0)
        if (rest.length === 0) tools[first] = call
        else (tools[first] ??= create(null))[rest.join('.')] = call
      })
      Object.values(tools).forEach(freeze)
      global.tools = freeze(tools)
    },

    /**
     * @param {() => Promise<unknown>} body
     * @param {unknown} args
     */
    start(body, args) {
      global.args = args
      watch(body(), conclude, 0, 0)
    },

    resolve: answer,

    /**
     * @param {number} id
     * @param {Refusal} refusal an ordinary error, if it has no code
     */
    reject(id, refusal) { answer(id, refusal[0] ? fault(refusal[0], refusal[1]) : new Error(refusal[1]), true) },

    /**
     * Answers a workflow() call by running the workflow.
     * @param {number} id
     * @param {(...variables: unknown[]) => () => Promise<unknown>} scoped takes nestedVariables of script.go
     * @param {number} unit
     * @param {unknown} args
     */
    nest(id, scoped, unit, args) {
      const { agent, phase } = hooksOf(unit)
      const workflow = async () => { throw invalid('workflow() goes only one level deep; call it from the outermost script') }
      disinheritThen()
      const running = scoped(agent, phase, workflow, args)()
      // A promise that is resolved with another begins to follow it one job later.
      watch(undefined, () => watch(running, (_a, _b, outcome, rejected) => answer(id, outcome, rejected), 0, 0), 0, 0)
    },
  }
})
