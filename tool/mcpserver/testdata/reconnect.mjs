// Starts a background run, loses its server, and finishes it on a new one: node reconnect.mjs stdio|http kill|exit
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, corral, http, ownRuns } from './connect.mjs'

// Each agent leaves its prompt in a file. The slow one then waits for another, for a minute at most.
const agent = `word=$(cat); echo "$word" >> asked
if [ "$word" = slow ]; then for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done; fi
echo "$word" | tr a-z A-Z`
const asked = () => (existsSync('asked') ? readFileSync('asked', 'utf8').trim().split('\n').sort() : [])

let server
async function start() {
  server = await connect(agent)
  await server.client.listTools() // from then on, the client checks each result against its output schema
}
async function call(name, input) {
  const result = await server.client.callTool({ name, arguments: input })
  assert.ok(!result.isError, result.content[0].text)
  return result.structuredContent
}

await start()
const started = await call('workflow', {
  meta: { name: 'night', description: 'A long job.' },
  script: `const words = await pipeline(args.words, (w) => agent(w)); return [...words, await agent('slow'), 'é😀'.repeat(50000)]`,
  args: { words: ['one', 'two'] },
  run_in_background: true,
})
while (!asked().includes('slow')) await sleep(20)
const soFar = await call('runs', { action: 'wait', runId: started.runId, seconds: 1 })
assert.deepEqual([soFar.state, soFar.agentsEnded, soFar.agentsRunning], ['running', 2, 1])

await server[process.argv[3]]()
assert.equal(JSON.parse(execFileSync(corral, ['runs', started.runId, '--json', ...ownRuns])).state, 'interrupted')

await start()
const { runs } = await call('runs', { action: 'list' })
assert.deepEqual(runs.map((run) => run.name), ['night'])
if (!http) assert.equal(runs[0].state, 'interrupted') // a server for tenants may have taken it up by itself
const { runId } = await call('workflow', { resumeFromRunId: runs[0].runId, run_in_background: true })
assert.equal(runId, started.runId)
writeFileSync('go', '')

let page = await call('runs', { action: 'wait', runId })
const pages = [page.text]
while (page.nextOffset) {
  page = await call('runs', { action: 'read', runId, offset: page.nextOffset })
  pages.push(page.text)
}
assert.equal(pages.length, 4)
assert.deepEqual(JSON.parse(pages.join('')), ['ONE', 'TWO', 'SLOW', 'é😀'.repeat(50000)])
assert.deepEqual(asked(), ['one', 'slow', 'slow', 'two'])

await server.exit()
console.log('all checks passed')
