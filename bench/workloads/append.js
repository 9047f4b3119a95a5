let report = ''
for (let i = 0; report.length < args.bytes; i++) report += `| ${100000 + i} | src/module/handler.go | fixed |\n`.padStart(50)
return report.length
