package provider

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func TestResolve(t *testing.T) {
	models := Models{Default: "fast", Aliases: map[string]string{"fast": "small", "opus": "large"}, Allowed: []string{"medium"}}
	for name, want := range map[string]string{"": "small", "fast": "small", "small": "small", "opus": "large", "medium": "medium"} {
		got, err := models.Resolve(name)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, name := range []string{"large", "Opus", "--help"} {
		_, err := models.Resolve(name)
		assert.ErrorIs(t, err, engine.ErrUnsupportedOption)
		assert.ErrorContains(t, err, `["fast" "medium" "opus" "small"]`)
	}

	model, err := Models{}.Resolve("")
	require.NoError(t, err)
	assert.Empty(t, model)
	_, err = Models{}.Resolve("sonnet")
	assert.ErrorIs(t, err, engine.ErrUnsupportedOption)
}
