package claude

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/process"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

func TestSearches(t *testing.T) {
	dir := pt.Dir(t, map[string]string{
		"a.txt": "one\r\nhit\r\nthree\r\nfour\r\nfive\r\nhit\r\nhit\r\n", "sub/b.go": "HIT\n", ".env": "hit\n",
		"long": strings.Repeat("é", 600) + "\n", "many": strings.Repeat("row\n", 10_000),
	})
	b, err := openToolbox(agentspec.Spec{Dir: dir}, secret.Keys{}, func(string) {})
	require.NoError(t, err)
	defer b.files.Close()
	const content = `Grep {"output_mode":"content",`
	for call, want := range map[string]string{
		`Glob {"pattern":"**/*.go"}`:                      "sub/b.go\n",
		`Glob {"pattern":"*","head_limit":1,"offset":1}`:  "long\n[there is more, from offset 2]",
		`Grep {"pattern":"hit","-i":true}`:                "a.txt\nsub/b.go\n",
		`Grep {"pattern":"hit","output_mode":"count"}`:    "a.txt:3\n",
		`Grep {"pattern":"hit","path":"sub"}`:             "Nothing found.",
		content + `"pattern":"(?i)hit","glob":"*.go"}`:    "sub/b.go:1:HIT\n",
		content + `"pattern":"hit","-C":1}`:               "a.txt-1-one\na.txt:2:hit\na.txt-3-three\na.txt-5-five\na.txt:6:hit\na.txt:7:hit\n",
		content + `"pattern":"^f","-B":1,"head_limit":3}`: "a.txt-3-three\na.txt:4:four\na.txt:5:five\n",
		content + `"pattern":"one","-A":1e18,"offset":6}`: "a.txt-7-hit\n",
		content + `"pattern":"é"}`:                        "long:1:" + strings.Repeat("é", 500) + "[...]\n",
	} {
		name, args, _ := strings.Cut(call, " ")
		got, err := b.run(t.Context(), name, gjson.Parse(args))
		require.NoError(t, err, call)
		assert.Equal(t, want, got, call)
	}

	got, err := b.run(t.Context(), "Grep", gjson.Parse(`{"pattern":"row","output_mode":"content"}`))
	require.NoError(t, err)
	assert.Contains(t, got, "there is more")
	assert.InDelta(t, maxOutputBytes, len(got), 100)

	for _, args := range []string{`{"pattern":"("}`, `{"pattern":"hit","path":".env"}`, `{"pattern":"hit","path":".."}`} {
		_, err := b.run(t.Context(), "Grep", gjson.Parse(args))
		assert.Error(t, err, args)
	}
}

func TestExcerpt(t *testing.T) {
	e := &excerpt{end: process.Tail{Limit: 4}}
	start := strings.Repeat("a", maxOutputBytes-4)
	_, _ = e.Write([]byte(start + "bcde"))
	assert.Equal(t, start+"bcde", e.String())
	_, _ = e.Write([]byte("fg"))
	assert.Equal(t, start+"\n[2 bytes left out; ask for less at a time, such as one file]\ndefg", e.String())
}
