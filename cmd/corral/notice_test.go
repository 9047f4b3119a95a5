package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoticeListsEveryModuleInTheBinary(t *testing.T) {
	notice, err := os.ReadFile("../../NOTICE.md")
	require.NoError(t, err)
	modules, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}").Output()
	require.NoError(t, err)
	require.NotEmpty(t, modules)
	for module := range strings.FieldsSeq(string(modules)) {
		require.True(t, strings.Contains(string(notice), "| `"+module+"` |"), "NOTICE.md lacks %s", module)
	}
}
