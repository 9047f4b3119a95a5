// What is known of a run: the sum of the changes that the server has sent.

import { brief, instant, now, setClock } from '../ui/format.js'

/** @import {Call, Change, Narration, Result, RunRequest, Usage} from '../api/types.js' */

/** @typedef {Call & {askedAt: number, startedAt: number, endedAt: number}} TimedCall A time that has not come is NaN. */
/** @typedef {{title: string, calls: TimedCall[]}} Phase */

export class Picture {
  /** @type {Map<number, TimedCall>} A call that changes is replaced, never altered. */
  calls = new Map()
  /** @type {Narration[]} */
  narration = []
  /** @type {string[]} */
  recovered = []
  /** @type {Usage[]} */
  usageByModel = []
  /** @type {Result | undefined} */
  result
  /** @type {Set<string>} */
  #titles = new Set()
  /** @type {Phase[] | undefined} */
  #phases

  /**
   * @param {Change} first
   * @param {RunRequest | null} request null if it is not kept
   */
  constructor(first, request) {
    this.run = first.run
    this.request = request
  }

  /**
   * @param {Change} change
   * @param {boolean} whole it is the first of a connection
   */
  apply(change, whole) {
    setClock(change.now)
    if (whole) {
      this.narration = []
      this.recovered = []
    }
    this.run = change.run
    this.result = change.result
    this.usageByModel = change.usageByModel ?? this.usageByModel
    for (const title of change.phases ?? []) this.#titles.add(title)
    for (const line of change.narration ?? []) this.narration.push(line)
    for (const time of change.recovered ?? []) this.recovered.push(time)
    for (const call of change.calls ?? []) this.calls.set(call.seq, timed(call))
    this.#phases = undefined
  }

  /** The calls by phase. Those outside any are in one with no title, which is first. */
  get phases() {
    if (!this.#phases) {
      const byTitle = Map.groupBy([...this.calls.values()].sort((a, b) => a.seq - b.seq), (call) => call.phase)
      const titles = new Set([...(byTitle.has('') ? [''] : []), ...this.#titles, ...byTitle.keys()])
      this.#phases = [...titles].map((title) => ({ title, calls: byTitle.get(title) ?? [] }))
    }
    return this.#phases
  }

  get isLoop() {
    return this.request?.objective !== undefined
  }
}

/**
 * @param {Call} call
 * @returns {TimedCall}
 */
function timed(call) {
  const askedAt = instant(call.asked ?? call.started)
  // Only agents and functions queue for a turn. One that is queued again keeps the time of its earlier start.
  const queues = (call.kind === 'agent' || call.kind === 'function') && call.state !== 'waiting'
  const startedAt = call.state === 'queued' ? NaN : queues ? instant(call.started) : askedAt
  return { ...call, askedAt, startedAt, endedAt: instant(call.ended) }
}

/**
 * How long a call has run, or NaN if it has not started.
 * @param {TimedCall} call
 */
export const runningTime = (call) => (call.endedAt || now()) - call.startedAt

/** @param {Phase} phase */
export const phaseName = (phase) => brief(phase.title) || 'No phase'

/** @param {Call} call */
export const callName = (call) => brief(call.label) || `Call ${call.seq}`

/** @param {Call[]} calls */
export function sumUsage(calls) {
  const sum = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, costUsd: 0 }
  for (const { usage } of calls) {
    sum.inputTokens += usage?.inputTokens ?? 0
    sum.outputTokens += usage?.outputTokens ?? 0
    sum.cachedTokens += usage?.cachedTokens ?? 0
    sum.costUsd += usage?.costUsd ?? 0
  }
  return sum
}
