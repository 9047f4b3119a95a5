// Build a log, parse it with a regular expression, and write a report. No agents.
const levels = ['info', 'warn', 'error']
const lines = []
for (let i = 0; i < 4000; i++) lines.push(`2026-01-${10 + (i % 19)} ${levels[i % 3]} service-${i % 41}: request ${i * 7919} took ${i % 977} ms`)
const slowest = new Map()
for (const [, level, service, ms] of lines.join('\n').matchAll(/^\S+ (\w+) ([\w-]+): .* (\d+) ms$/gm)) {
  if (level !== 'info') slowest.set(service, Math.max(slowest.get(service) ?? 0, Number(ms)))
}
let report = ''
for (const [service, ms] of [...slowest].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))) report += `| ${service.toUpperCase().padEnd(12)} | ${ms} |\n`
return { services: slowest.size, first: report.split('\n')[0], length: report.length }
