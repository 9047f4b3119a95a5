// Follows a run's stream of changes. EventSource would not say why a request was refused.

import { pause, persist, runPath, send, unreachable } from './client.js'
import { parseResponse } from './json.js'

/** @import {Change} from './types.js' */
/** @typedef {(change: Change, whole: boolean) => void} Listener */

/** The server sends a comment more often than this, so a longer silence is a dead connection. */
const maxSilence = 60_000

/**
 * Gives each change to a listener until the run has ended, and connects again whenever it must.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {Listener} listener
 */
export async function followChanges(id, signal, listener) {
  while (!(await persist(() => listen(id, signal, listener), signal))) await pause(500, signal)
}

/**
 * Reads one connection, and reports whether the run has ended.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {Listener} listener
 */
async function listen(id, signal, listener) {
  const connection = new AbortController()
  const hangUp = () => connection.abort()
  const response = await send(`${runPath(id)}/changes`, { signal: AbortSignal.any([signal, connection.signal]) })
  // A browser opens only six connections to a host, so hidden tabs must give theirs up.
  const hangUpIfHidden = () => document.hidden && hangUp()
  document.addEventListener('visibilitychange', hangUpIfHidden, { signal: connection.signal })
  let whole = true
  try {
    for await (const line of lines(response, hangUp)) {
      if (!line.startsWith('data:')) continue
      /** @type {Change} */
      const change = parseResponse(line.slice('data:'.length))
      listener(change, whole)
      whole = false
      if (change.result) return true
      hangUpIfHidden()
    }
  } finally {
    hangUp()
  }
  if (whole && !document.hidden) throw unreachable()
  return false
}

/**
 * Gives the complete lines of a response, until it ends or breaks.
 * @param {Response} response
 * @param {() => void} onSilence
 */
async function* lines(response, onSilence) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  for (let unfinished = ''; ; ) {
    const timer = setTimeout(onSilence, maxSilence)
    const read = await reader?.read().catch(() => null)
    clearTimeout(timer)
    if (!read || read.done) return
    const pieces = read.value.split('\n')
    pieces[0] = unfinished + pieces[0]
    unfinished = pieces.pop() ?? ''
    yield* pieces
  }
}
