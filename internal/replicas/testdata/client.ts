// Starts a run on one replica, follows it on a second, and answers it on a third,
// with nothing but the client that was generated from the OpenAPI document.
import assert from 'node:assert/strict'
import { createClient } from './generated/client'
import { answerQuestion, followEvents, getRun, listRuns, startRun } from './generated'

const [token, ...urls] = process.argv.slice(2)
const [first, second, third] = urls.map((url) => createClient({ baseUrl: `${url}/v1`, auth: token }))

const script = `export const meta = { name: 'release', description: 'Asks before it ships' }
const notes = await agent('Write the notes for ' + args.version)
const { ship } = await ask('Ship it?', { schema: { type: 'object', properties: { ship: { type: 'boolean' } }, required: ['ship'] } })
return { ship, written: notes.length > 0 }`

async function main() {
  const started = await startRun({ client: first, body: { script, args: { version: '2.0' } }, headers: { 'Idempotency-Key': 'release 2.0' }, throwOnError: true })
  const path = { id: started.data.runId }

  const seen: string[] = []
  for await (const event of (await followEvents({ client: second, path })).stream) {
    assert.ok(event)
    seen.push(event.type)
    if (event.ask) {
      const refused = await answerQuestion({ client: third, path, body: { value: { ship: 'perhaps' } } })
      assert.equal(refused.error?.error.code, 'INVALID_ARGUMENT')
      await answerQuestion({ client: third, path, body: { seq: event.ask.seq, value: { ship: true } }, throwOnError: true })
    }
  }
  assert.deepEqual(seen, ['start', 'agent-start', 'agent-end', 'question', 'end'])

  const { data: run } = await getRun({ client: third, path, throwOnError: true })
  assert.deepEqual([run.state, run.value, run.calls[0].prompt], ['completed', { ship: true, written: true }, 'Write the notes for 2.0'])
  const { data: listed } = await listRuns({ client: second, query: { state: ['completed', 'error'] }, throwOnError: true })
  assert.deepEqual(listed.map((summary) => summary.name), ['release'])
  console.log('all checks passed')
}

main()
