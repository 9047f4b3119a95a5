// The globals of a workflow script, for editors and `tsc --checkJs`. See scripts.md.

interface AgentOptions {
  label?: string
  phase?: string
  /** A JSON Schema of an object. The agent's answer is then that object. */
  schema?: object
  provider?: string
  model?: string
  /** The Claude Code dialect only. */
  effort?: string
  /** The Claude Code dialect only. */
  agentType?: string
  /** The Claude Code dialect only. */
  isolation?: 'worktree'
  /** The Claude Code dialect only. */
  disallowedTools?: string[]
  /** The Claude Code dialect only. */
  bashCommandClamp?: string[]
}

/** Gives the agent's text or structured value, or null if it failed. */
declare function agent(prompt: string, options?: AgentOptions): Promise<any>
/** Waits for all. An item that throws is null. */
declare function parallel(thunks: Array<() => unknown>): Promise<any[]>
/** Lets each item flow through the stages by itself. An item that throws is null. */
declare function pipeline<T>(items: T[], ...stages: Array<(previous: any, item: T, index: number) => unknown>): Promise<any[]>
declare function phase(title: string): void
declare function log(message: string): void
declare const args: any

/** The Claude Code dialect only. */
declare const budget: { total: number | null; spent(): number; remaining(): number }
/** The Claude Code dialect only. */
declare function workflow(name: string | { scriptPath: string }, args?: unknown): Promise<any>
/** The Claude Code dialect only. */
declare function setTimeout(callback: (...args: any[]) => unknown, milliseconds?: number, ...args: unknown[]): number
/** The Claude Code dialect only. */
declare function clearTimeout(id: number | undefined): void

/** Where a person can be asked. Gives text, a value that fits the schema, or null after the timeout, in milliseconds. */
declare function ask(text: string, options?: { schema?: object; timeout?: number }): Promise<any>
// `corral tools` prints the declaration of `tools`, which has the host's functions.
