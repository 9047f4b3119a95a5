// Holds args.notes strings of 800 bytes while it waits for one agent after another.
const notes = Array.from({ length: args.notes }, (_, i) => String(i).padEnd(800, ' note'))
let sum = 0
for (let i = 0; i < 50; i++) sum += Number(await agent('echo ' + i))
return sum + notes.length
