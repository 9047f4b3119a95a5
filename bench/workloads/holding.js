// Waits with one answer in hand, after work whose results it has dropped.
const kept = await agent('prose')
if (args.after === 'answer') await agent('prose').then((answer) => log(`${answer.length} characters`))
if (args.after === 'regexp') log(`${kept.replace(/\s+/g, '').length} letters`)
await agent('hang')
return kept
