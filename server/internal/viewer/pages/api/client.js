// Requests to the API, and what to do when the server does not answer.

import { parseResponse } from './json.js'

/** Whoever shows the page as a whole sets these. */
export const hooks = {
  /** @type {(refusal: ApiError) => void} */
  signedOut() {},
  /** @type {(why: string) => void} Gets '' once the server answers again. */
  offline() {},
}

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no response
   * @param {string} message
   */
  constructor(status, message) {
    super(message)
    this.status = status
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500
  }
}

export const unreachable = () => new ApiError(0, 'The server cannot be reached.')

/** @param {string} id */
export const runPath = (id) => `runs/${encodeURIComponent(id)}`

/**
 * Sends a request, and throws an ApiError unless it succeeds.
 * @param {string} path below v1/
 * @param {RequestInit} [init]
 */
export async function send(path, init) {
  const response = await fetch(`v1/${path}`, { cache: 'no-store', ...init }).catch(() => Promise.reject(unreachable()))
  if (response.ok) {
    hooks.offline('')
    return response
  }
  // A proxy's refusal may not be JSON.
  const body = await response.json().catch(() => null)
  const refusal = new ApiError(response.status, body?.error?.message ?? `The server answered with status ${response.status}.`)
  if (!refusal.passing) hooks.offline('')
  if (refusal.status === 401) hooks.signedOut(refusal)
  throw refusal
}

/**
 * Sends a request and reads its JSON.
 * @param {string} path
 * @param {RequestInit} [init]
 */
export async function call(path, init) {
  const response = await send(path, init)
  return parseResponse(await response.text().catch(() => Promise.reject(unreachable())))
}

/**
 * Gets JSON, however long the server is away.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export const get = (path, signal) => persist(() => call(path, { signal }), signal)

/**
 * Repeats a task until it succeeds, fails for good or is aborted.
 * @template T
 * @param {() => Promise<T>} task
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function persist(task, signal) {
  for (let delay = 500; ; delay = Math.min(delay * 2, 5000)) {
    try {
      const result = await task()
      signal.throwIfAborted()
      return result
    } catch (error) {
      signal.throwIfAborted()
      if (!(error instanceof ApiError && error.passing)) throw error
      hooks.offline(error.message)
    }
    await pause(delay * (0.75 + Math.random() / 2), signal)
  }
}

/**
 * Waits for a time, and then for the tab to be visible. It throws if it is aborted.
 * @param {number} ms
 * @param {AbortSignal} signal
 */
export async function pause(ms, signal) {
  await new Promise((resolve) => setTimeout(resolve, ms))
  while (document.hidden && !signal.aborted) {
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }))
  }
  signal.throwIfAborted()
}

/**
 * Makes a handler for a failed task, which shows a refusal and ignores an abort.
 * @param {(refusal: ApiError) => void} show
 * @returns {(error: unknown) => void}
 */
export const onRefusal = (show) => (error) => {
  if (error instanceof ApiError) show(error)
  else if (!(error instanceof DOMException && error.name === 'AbortError')) throw error
}
