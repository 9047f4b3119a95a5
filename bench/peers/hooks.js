// The least that the workloads need, for engines that have no hooks of their own.
// It checks and limits nothing. Each agent() crosses to the host once, in hostAgent.
const world = /** @type {any} */ (globalThis)

world.agent = async (/** @type {string} */ prompt, /** @type {{schema?: object}} */ options) => {
  if (prompt === 'hang') await new Promise((resolve) => { world.wake = resolve })
  const text = world.hostAgent(prompt)
  return options?.schema ? JSON.parse(text) : text
}
world.parallel = (/** @type {Function[]} */ thunks) => Promise.all(thunks.map((thunk) => thunk()))
world.pipeline = (/** @type {unknown[]} */ items, /** @type {Function[]} */ ...stages) =>
  Promise.all(items.map(async (item, index) => {
    let value = item
    for (const stage of stages) value = await stage(value, item, index)
    return value
  }))
world.phase = world.log = () => {}
