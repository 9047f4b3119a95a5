// A review as models write them: schemas, long prompts, and grouping of the findings.
const FINDINGS = {
  type: 'object',
  required: ['findings'],
  properties: {
    findings: {
      type: 'array',
      items: {
        type: 'object',
        required: ['file', 'line', 'claim'],
        properties: { file: { type: 'string' }, line: { type: 'integer' }, claim: { type: 'string' } },
      },
    },
  },
}
const VERDICT = { type: 'object', required: ['real'], properties: { real: { type: 'boolean' } } }
const brief = 'Read the file closely, and report only what you can show. '.repeat(40)
const files = Array.from({ length: 40 }, (_, i) => `src/module${i}/handler.go`)
const found = (/** @type {string} */ file) =>
  Array.from({ length: 5 }, (_, i) => ({ file, line: i * 17 + file.length, claim: `Unchecked “result” ${i} in ${file}` }))

phase('Review')
const reviewed = await pipeline(
  files,
  (file) => agent(`json ${JSON.stringify({ findings: found(file) })}\n${brief}`, { label: file, schema: FINDINGS }),
  (report) =>
    parallel(
      report.findings.map((/** @type {any} */ finding) => async () => {
        const prompt = `json {"real":${finding.line % 2 === 0}}\n${brief}${JSON.stringify(finding, null, 2)}`
        return { ...finding, ...(await agent(prompt, { phase: 'Verify', schema: VERDICT })) }
      }),
    ),
)
const real = reviewed.flat().filter((finding) => finding.real)
log(`${real.length} findings stand`)
return { real: real.length, files: new Set(real.map((finding) => finding.file)).size }
