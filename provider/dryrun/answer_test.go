package dryrun_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASchemaCanBringItsOwnPlaceholder(t *testing.T) {
	res, _ := rehearse(t, `
		const given = (...examples) => agent('x', {schema: {type: 'object', properties: {a: {type: 'string'}}, required: ['a'], examples}})
		const answers = [await given({a: 'real'}, {a: '[dry run] mine'}), await given({a: 'real'}), await given({b: '[dry run] mine'})]
		return answers.map(({a}) => [a.startsWith('[dry run]'), a.endsWith('mine')])`)
	assert.JSONEq(t, `[[true,true],[true,false],[true,false]]`, string(res.Value))
}
