export const meta = { name: 'race', description: 'Depends on the order of its answers' }
const order = []
await parallel(['slow', 'quick'].map((prompt) => async () => order.push(await agent(prompt))))
const odd = await agent('odd', { schema: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] } })
return [order, odd.text, await agent(`lone \ud800 ${order}`)]
