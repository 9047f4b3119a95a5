// What the pages use of the API's types. openapi.yaml describes them.

/** @typedef {string} Json A value as the server spelled it, not parsed. */

/** @typedef {{inputTokens: number, outputTokens: number, cachedTokens?: number, costUsd?: number, model?: string}} Usage */

/**
 * @typedef {object} Summary
 * @property {string} runId
 * @property {string} name
 * @property {'running' | 'waiting' | 'interrupted' | 'completed' | 'error' | 'cancelled'} state
 * @property {string} [resumedFrom]
 * @property {string} [started]
 * @property {string} [until]
 * @property {string} [ended]
 * @property {number} [openQuestions]
 * @property {string} [code]
 * @property {string} [status]
 * @property {number} agentsStarted
 * @property {number} agentsFailed
 * @property {Usage} [usage]
 * @property {boolean} resumable
 */

/** @typedef {{time?: string, kind: string, tool?: string, text?: string, failed?: boolean}} Step */

/** @typedef {{seq: number, text: string, schema?: Json, until?: string, function?: string, input?: Json}} Question */

/**
 * @typedef {object} Call
 * @property {number} seq
 * @property {'agent' | 'function' | 'question' | 'timer' | 'workflow'} kind
 * @property {string} label
 * @property {string} phase
 * @property {'queued' | 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled'} state
 * @property {boolean} [replayed]
 * @property {string} [asked]
 * @property {string} [started]
 * @property {string} [ended]
 * @property {string} [until]
 * @property {number} [retries]
 * @property {number} [restarts]
 * @property {string} [reason]
 * @property {string} [message]
 * @property {Usage} [usage]
 * @property {Step} [doing]
 * @property {Question} [question]
 * @property {string} [prompt]
 * @property {Json} [options]
 * @property {Json} [answer]
 * @property {Step[]} [transcript]
 */

/** @typedef {{message: string, line?: number, workflow?: string}} Thrown */

/**
 * @typedef {object} Result
 * @property {Json} value
 * @property {(Thrown & {code: string}) | null} error
 * @property {(Thrown & {kind: string, count: number})[]} [errors]
 * @property {number} [dropped]
 * @property {string[]} [notes]
 */

/** @typedef {{type: string, time: string, title?: string, message?: string, until?: string}} Narration */

/**
 * @typedef {object} Change
 * @property {string} now
 * @property {Summary} run
 * @property {string[]} [phases]
 * @property {Call[]} [calls]
 * @property {Narration[]} [narration]
 * @property {string[]} [recovered]
 * @property {Usage[]} [usageByModel]
 * @property {Result} [result]
 */

/**
 * @typedef {object} RunRequest
 * @property {{name: string, description: string}} meta
 * @property {string} [script]
 * @property {Json} [args]
 * @property {string} [objective]
 * @property {number} [maxRounds]
 * @property {number} [tokenBudget]
 */

/** @typedef {{tenant: string, local: boolean}} Session */

export {}
