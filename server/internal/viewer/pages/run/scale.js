// Places times along the timeline. A night's wait for a person would squeeze every call
// into a sliver, so a long stretch in which nothing ran is folded to a short one.

/** @import {TimedCall} from './picture.js' */
/** @typedef {{from: number, to: number}} Span */

/** A pause is folded if it is longer than this, and than all the work together. */
const minFold = 5000
const maxFolds = 5

export class Scale {
  /**
   * @param {Iterable<TimedCall>} calls
   * @param {number} start
   * @param {number} end
   */
  constructor(calls, start, end) {
    const pauses = pausesIn(calls, start, end)
    const work = end - start - sum(pauses.map(length))
    this.start = start
    this.end = end
    this.folds = pauses.filter((pause) => length(pause) > Math.max(work, minFold))
    this.folds = this.folds.sort((a, b) => length(b) - length(a)).slice(0, maxFolds).sort((a, b) => a.from - b.from)
    const unfolded = Math.max(end - start - sum(this.folds.map(length)), 1)
    this.foldWidth = unfolded / 10
    this.width = unfolded + this.folds.length * this.foldWidth
  }

  /**
   * Gives a time's place, from 0 to 1.
   * @param {number} time
   */
  place(time) {
    let offset = time - this.start
    for (const fold of this.folds) offset -= within((time - fold.from) / length(fold)) * (length(fold) - this.foldWidth)
    return within(offset / this.width)
  }

  /** Gives round times to label, none of them inside a fold or too near the end for its label. */
  ticks() {
    const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1000)]
    const hour = 3_600_000
    const step = steps.find((ms) => this.width / ms <= 6) ?? Math.ceil(this.width / 6 / hour) * hour
    const times = []
    for (let time = this.start; this.place(time) < 0.92 && time < this.end; time += step) {
      const fold = this.folds.find(({ from, to }) => from < time && time < to)
      if (fold) time += Math.floor((fold.to - time) / step) * step
      else times.push(time)
    }
    return times
  }
}

/**
 * @param {Iterable<TimedCall>} calls
 * @param {number} start
 * @param {number} end
 */
function pausesIn(calls, start, end) {
  const working = [...calls].filter((call) => call.startedAt && call.state !== 'waiting' && (call.kind === 'agent' || call.kind === 'function'))
  /** @type {Span[]} */
  const pauses = []
  let from = start
  for (const call of working.sort((a, b) => a.startedAt - b.startedAt)) {
    if (call.startedAt > from) pauses.push({ from, to: call.startedAt })
    from = Math.max(from, call.endedAt || end)
  }
  return end > from ? [...pauses, { from, to: end }] : pauses
}

/** @param {Span} span */
const length = (span) => span.to - span.from

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0)

/** @param {number} share */
const within = (share) => Math.min(Math.max(share, 0), 1)
