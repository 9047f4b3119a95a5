// Takes one trial of a Node peer, as ../../internal/trial does of a Go one.
import assert from 'node:assert/strict'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { subjects } from './subjects.mjs'

const PARKED_RUNS = 5000 // or as many as fill PARKED_KIB
const PARKED_KIB = 1 << 20
const PARKED_MS = 5000 // or as many as start in this time: thousands of wasm instances take a minute

/** @type {{kind: string, script: string, args: string, want: string, seconds: number, repeated: boolean, atOnce: number}} */
const trial = JSON.parse(await text(process.stdin))
const subject = await subjects[process.argv[2]](trial.repeated)

let texts = 0
const nextText = () => (trial.repeated ? trial.script : `${trial.script}\n// ${++texts}`)

/** @param {() => Promise<number>} measure */
async function repeat(measure) {
  const ms = []
  for (const began = performance.now(); performance.now() - began < trial.seconds * 1000; ) ms.push(await measure())
  return ms
}

/** @param {() => Promise<number>} measure */
async function warmUp(measure) {
  do await repeat(measure)
  while (process.cpuUsage().user / 1e6 < (subject?.warmAfter ?? 0))
}

/** @param {() => Promise<number>} measure */
async function sample(measure) {
  await warmUp(measure)
  return repeat(measure)
}

/** @param {import('./subjects.mjs').Subject} subject */
function trialsOf({ run, park, interruptible, takesValues }) {
  const args = trial.args && takesValues ? JSON.parse(trial.args) : trial.args || undefined

  async function cycle() {
    const script = nextText()
    const began = performance.now()
    const value = await run(script, args)
    const took = performance.now() - began
    assert.ok((takesValues ? JSON.stringify(value) : value) === trial.want, 'the value is wrong')
    return took
  }

  /** @type {Record<string, () => Promise<number[]>>} */
  const trials = {
    time: () => sample(cycle),

    async throughput() {
      await warmUp(cycle)
      let runs = 0
      const began = performance.now()
      await Promise.all(Array.from({ length: trial.atOnce }, async () => {
        for (; performance.now() - began < trial.seconds * 1000; runs++) await cycle()
      }))
      return [runs / ((performance.now() - began) / 1000)]
    },

    async parked() {
      await park(nextText())
      const before = process.memoryUsage.rss()
      const grownKiB = () => (process.memoryUsage.rss() - before) / 1024
      let runs = 0
      for (const end = performance.now() + PARKED_MS; runs < PARKED_RUNS && grownKiB() < PARKED_KIB && performance.now() < end; runs++) {
        await park(nextText())
      }
      return [grownKiB() / runs]
    },

    async cancel() {
      if (!interruptible) return []
      return sample(async () => {
        const abort = new AbortController()
        const ended = assert.rejects(run(nextText(), undefined, abort.signal))
        await sleep(20) // long enough for it to start
        const began = performance.now()
        abort.abort()
        await ended
        return performance.now() - began
      })
    },
  }
  return trials
}

const samples = subject ? await trialsOf(subject)[trial.kind]() : []
process.stdout.write(JSON.stringify(samples), () => process.exit(0)) // parked runs never end
