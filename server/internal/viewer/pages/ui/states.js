// How the states of runs and calls are named and drawn.

import { capital, duration, instant, now } from './format.js'

/** @import {Call, Summary} from '../api/types.js' */
/** @import {Look} from './parts.js' */

/** @param {Summary} run */
export const isLive = (run) => run.state === 'running' || run.state === 'waiting'

/** @param {Summary} run */
export const hasEnded = (run) => !isLive(run) && run.state !== 'interrupted'

/** @param {Summary} run */
export const runDuration = (run) => duration((isLive(run) ? now() : instant(run.ended)) - instant(run.started))

/** A Ralph loop that ends in one of these ways has completed as a run, but not met its objective. */
const shortOfObjective = new Map([['blocked', 'Blocked'], ['stalled', 'Stalled'], ['budget-limited', 'Out of rounds']])

/**
 * @param {Summary} run
 * @returns {[Look, string]}
 */
export function runState(run) {
  const shortfall = shortOfObjective.get(run.status ?? '')
  if (run.state === 'error') return ['failed', 'Failed']
  if (run.state === 'completed' && shortfall) return ['interrupted', shortfall]
  if (run.openQuestions && isLive(run)) return ['waiting', 'Needs you']
  return [run.state, capital(run.state)]
}

/**
 * @param {Call} call
 * @returns {[Look, string]}
 */
export function callState(call) {
  if (call.state === 'waiting') return ['waiting', 'Needs you']
  const look = call.replayed && call.state === 'completed' ? 'replayed' : call.state
  return [look, capital(look)]
}
