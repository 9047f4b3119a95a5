// Drives the corral beside this file with the official TypeScript SDK: node client.mjs stdio|http
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'

const corral = fileURLToPath(new URL('corral', import.meta.url))
const report = { status: 'complete', summary: 'done', evidence: ['it works'], nextSteps: [], blocker: '' }
// The SDK drops progress that it reads together with the result, so agents wait until theirs has been seen.
const agent = `until [ -e seen ]; do sleep 0.02; done
if [ -n "$CORRAL_SCHEMA" ]; then echo '${JSON.stringify(report)}'; else tr a-z A-Z; fi`
const serve = ['mcp', '--exec', agent, '--state-dir', 'state']

let server
async function overHTTP() {
  const token = 'a-dummy-token-for-this-test'
  writeFileSync('corral.toml', `[tenants.north]\ntoken = "${token}"\ndir = "."\n`, { mode: 0o600 })
  server = spawn(corral, [...serve, '--config', 'corral.toml', '--http', ':0'], { stdio: ['ignore', 'inherit', 'pipe'] })
  process.on('exit', () => server.kill())
  for await (const line of createInterface(server.stderr)) {
    const [address] = line.match(/127\.0\.0\.1:\d+/) ?? []
    if (!address) console.error(line)
    else return new StreamableHTTPClientTransport(new URL(`http://${address}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
  }
  assert.fail('the server did not start')
}

const http = process.argv[2] === 'http'
const client = new Client({ name: 'test', version: '1' })
await client.connect(http ? await overHTTP() : new StdioClientTransport({ command: corral, args: serve }))
const workflow = (script, more, options) =>
  client.callTool({ name: 'workflow', arguments: { meta: { name: 'test', description: 'A test.' }, script, ...more } }, undefined, options)

// Once it has the list, the client checks each result against its output schema.
const { tools } = await client.listTools()
assert.deepEqual(tools.map((t) => t.name).sort(), ['ralph', 'workflow'])
assert.match(client.getInstructions(), /only when the person asks/)

const progress = []
const shouted = await workflow(`phase('Shout'); return pipeline(args.words, (w) => agent(w, {label: w}))`, { args: { words: ['one', 'two'] } }, {
  onprogress({ message }) {
    progress.push(message)
    if (message === 'Agent 2 started: two') writeFileSync('seen', '')
  },
})
assert.deepEqual(shouted.structuredContent.result, ['ONE', 'TWO'])
assert.equal(shouted.structuredContent.agentsStarted, 2)
assert.ok(progress.includes('Phase: Shout') && progress.includes('Agent 2 started: two'), progress.join('\n'))

const looped = await client.callTool({ name: 'ralph', arguments: { objective: 'Ship it.', maxRounds: 2 } })
assert.deepEqual(looped.structuredContent.result, { status: 'complete', roundsStarted: 1, report })

const refused = await workflow('return (')
assert.ok(refused.isError)
assert.match(refused.content[0].text, /SCRIPT_PARSE/)

const abort = new AbortController()
let runId
await assert.rejects(workflow(`await agent('paid for'); log('spinning'); for (;;) {}`, {}, {
  signal: abort.signal,
  onprogress({ message }) {
    runId ??= message.match(/^Run (\w+) started/)[1]
    if (message === 'spinning') abort.abort()
  },
}))
// Left alone, the script would end at its CPU limit, which is not "cancelled".
const record = () => execFileSync(corral, ['runs', runId, '--json', '--state-dir', 'state', ...(http ? ['--tenant', 'north'] : [])], { encoding: 'utf8' })
while (!record().includes('stopReason')) await sleep(20)
assert.match(record(), /"stopReason": ?"cancelled"/)

const resumed = await workflow(`return agent('paid for')`, { resumeFromRunId: runId })
assert.deepEqual([resumed.structuredContent.result, resumed.structuredContent.agentsReplayed], ['PAID FOR', 1])

await client.close()
if (server) {
  server.kill('SIGTERM')
  assert.deepEqual(await once(server, 'exit'), [0, null])
}
console.log('all checks passed')
