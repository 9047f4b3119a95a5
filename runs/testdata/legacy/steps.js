const lot = Math.random()
phase('first')
const one = await agent(`one ${lot}`, { label: 'one' })
phase('second')
const [two, three] = await parallel([() => agent(`two 100% ${one}`), () => agent(`three\n${one}`)])
if (three === null) throw new Error('three failed')
return [lot, one, two, three, await agent(`four ${two} ${three}`)]
