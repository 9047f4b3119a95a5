// Drives the corral beside this file with the official TypeScript SDK: node client.mjs stdio|http
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, corral, ownRuns } from './connect.mjs'

const report = { status: 'complete', summary: 'done', evidence: ['it works'], nextSteps: [], blocker: '' }
// The SDK drops progress that it reads together with the result, so agents wait until theirs has been seen.
const agent = `until [ -e seen ]; do sleep 0.02; done
if [ -n "$CORRAL_SCHEMA" ]; then echo '${JSON.stringify(report)}'; else tr a-z A-Z; fi`
const { client, exit } = await connect(agent)
const workflow = (script, more, options) =>
  client.callTool({ name: 'workflow', arguments: { meta: { name: 'test', description: 'A test.' }, script, ...more } }, undefined, options)

// Once it has the list, the client checks each result against its output schema.
const { tools } = await client.listTools()
assert.deepEqual(tools.map((t) => t.name).sort(), ['ralph', 'runs', 'workflow'])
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
const record = () => execFileSync(corral, ['runs', runId, '--json', ...ownRuns], { encoding: 'utf8' })
while (!record().includes('stopReason')) await sleep(20)
assert.match(record(), /"stopReason": ?"cancelled"/)

const resumed = await workflow(`return agent('paid for')`, { resumeFromRunId: runId })
assert.deepEqual([resumed.structuredContent.result, resumed.structuredContent.agentsReplayed], ['PAID FOR', 1])

await exit()
console.log('all checks passed')
