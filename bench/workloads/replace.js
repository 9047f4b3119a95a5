const page = 'one\t\ttwo  six\n'.repeat(250000)
return page.replace(/\s+/g, ' ').length
