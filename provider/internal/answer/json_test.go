package answer

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSONAsModelsWriteIt(t *testing.T) {
	const value = "{\"code\": \"```go\\nx\\n```\",\n \"n\": 2}"
	for _, form := range []string{
		"VALUE",
		"\ufeff VALUE\n",
		"```json\nVALUE\n```",
		"```\nVALUE```\n",
		"````JSON\r\nVALUE\r\n````\r\n",
		"Here it is:\n\n  ```json\nVALUE\n  ```\n\nAnything else?",
		"I ran:\n```sh\nls\n```\nand found:\n```json\nVALUE\n```",
		"Here it is:\nVALUE",
		"```json\nVALUE",
		"```json\nVALUE\n```\nOnce more:\n```json\nVALUE\n```",
		"<think>Perhaps\n```json\n{\"n\": 1}\n```\n</think>\nVALUE",
	} {
		got, err := JSON(strings.ReplaceAll(form, "VALUE", value))
		require.NoError(t, err, form)
		assert.Equal(t, value, string(got), form)
	}
	got, err := JSON("```json {\"n\": 2}```")
	require.NoError(t, err)
	assert.JSONEq(t, `{"n": 2}`, string(got))
}

func TestJSONNeverGuesses(t *testing.T) {
	for text, want := range map[string]error{
		"":                                       errNone,
		`I cannot give {"n": 1}, sorry.`:         errNone,
		"```json\n{\"n\": \n```":                 errNone,
		"{\"n\": 1}\n{\"n\": 2}":                 errNone,
		"<think>\n{\"n\": 1}":                    errNone,
		"```\n{\"n\": 1}\n```\n{\"n\": 2}":       errSeveral,
		"{\"n\": 1}\n```json\n{\"n\": 2}\n```\n": errSeveral,
	} {
		_, err := JSON(text)
		assert.Equal(t, want, err, text)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add("Here:\n```json\n{\"a\": [1]}\n```\n{}")
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := JSON(text); err == nil {
			assert.True(t, json.Valid(value))
			assert.Contains(t, text, string(value))
		}
	})
}
