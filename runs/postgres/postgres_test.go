package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAURLThatCouldShowItsPasswordIsRefused(t *testing.T) {
	for _, url := range []string{
		"", "postgres://u:hunter2@db:port/x", "postgres://u:hunter2%zz@db/x", "postgres://u:a@hunter2@db/x", "postgres://u:123/hunter2@db/x",
		"postgres://u:1?hunter2@db/x", "postgres://db/x?password=hunter2&sslmode=odd", "mysql://u:hunter2@db/x", "password='hunter2",
	} {
		_, err := configure(url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	config, err := configure("postgresql://u:a%40b%2F@db:5433/x?sslmode=disable")
	require.NoError(t, err)
	assert.Equal(t, "a@b/", config.ConnConfig.Password)
}
