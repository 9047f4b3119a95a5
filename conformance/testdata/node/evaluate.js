// The body of a workflow that evaluates each of its args, and spells out what that gave.
const spell = (v, depth = 0) => {
  if (typeof v === 'string') return JSON.stringify(v)
  if (typeof v === 'bigint') return `${v}n`
  if (typeof v === 'function') return 'a function'
  if (typeof v === 'number') return Object.is(v, -0) ? '-0' : v.toPrecision(17)
  if (typeof v !== 'object' || v === null) return String(v)
  if (depth > 5) return '…'
  const inner = (x) => spell(x, depth + 1)
  const tag = Object.prototype.toString.call(v).slice(8, -1)
  if (v instanceof Error) return `${tag}(${v.name})`
  if (v instanceof ArrayBuffer) return `${tag}(${new Uint8Array(v)})`
  if (['Date', 'Number', 'String', 'Boolean', 'BigInt'].includes(tag)) return `${tag}(${inner(v.valueOf())})`
  if (v instanceof RegExp) return String(v)
  if (!Array.isArray(v) && Symbol.iterator in v) return `${tag}(${[...v].map(inner)})`
  const members = (keys) => keys.map((key) => `${key}:${inner(v[key])}`)
  if (!Array.isArray(v)) return `${tag}{${members(Object.keys(v))}}`
  return `${v.length}[${members(Object.keys(v).sort())}]` // the order of a match's index, input and groups is of no use
}
const outcomes = []
for (const source of args) {
  log(source)
  try {
    outcomes.push({ value: spell(await (0, eval)(`(${source})`)) })
  } catch (thrown) {
    outcomes.push({ thrown: JSON.stringify(String(thrown)) })
  }
}
return outcomes
