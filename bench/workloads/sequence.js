let sum = 0
for (let i = 0; i < args.calls; i++) sum += Number(await agent('echo ' + i))
return sum
