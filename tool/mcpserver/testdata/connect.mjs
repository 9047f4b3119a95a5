// Starts the corral beside this file, and connects to it on the transport that the first argument names.
import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'

export const corral = fileURLToPath(new URL('corral', import.meta.url))
export const http = process.argv[2] === 'http'
// The flags with which the command finds the client's runs.
export const ownRuns = ['--state-dir', 'state', ...(http ? ['--tenant', 'north'] : [])]

// Gives the client, and two ways to be done with its server.
export async function connect(agent) {
  const args = ['mcp', '--exec', agent, '--state-dir', 'state']
  const client = new Client({ name: 'test', version: '1' })
  return { client, ...(await (http ? overHTTP : overStdio)(client, args)) }
}

async function overStdio(client, args) {
  const transport = new StdioClientTransport({ command: corral, args })
  await client.connect(transport)
  const closed = new Promise((resolve) => { client.onclose = resolve })
  return {
    exit: () => Promise.all([client.close(), closed]),
    kill: () => Promise.all([process.kill(transport.pid, 'SIGKILL'), closed]),
  }
}

async function overHTTP(client, args) {
  const token = 'a-dummy-token-for-this-test'
  writeFileSync('corral.toml', `[tenants.north]\ntoken = "${token}"\ndir = "."\n`, { mode: 0o600 })
  const server = spawn(corral, [...args, '--config', 'corral.toml', '--http', ':0'], { stdio: ['ignore', 'inherit', 'pipe'] })
  process.on('exit', () => server.kill())
  async function stop(signal, status) {
    await client.close()
    server.kill(signal)
    assert.deepEqual(await once(server, 'exit'), status)
  }
  for await (const line of createInterface(server.stderr)) {
    const [address] = line.match(/127\.0\.0\.1:\d+/) ?? []
    if (!address) {
      console.error(line)
      continue
    }
    await client.connect(new StreamableHTTPClientTransport(new URL(`http://${address}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }))
    return { exit: () => stop('SIGTERM', [0, null]), kill: () => stop('SIGKILL', [null, 'SIGKILL']) }
  }
  assert.fail('the server did not start')
}
