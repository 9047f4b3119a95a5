package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/corral-run/corral/engine"
)

func setHome(t *testing.T, home string) {
	for _, name := range []string{"HOME", "USERPROFILE", "AppData", "LocalAppData"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, "")
	}
}

func TestVersion1(t *testing.T) {
	home := t.TempDir()
	setHome(t, home)
	f, err := Load("testdata/v1.toml")
	require.NoError(t, err)

	base := filepath.Dir(f.Path)
	assert.Equal(t, filepath.Join(base, "state"), f.StateDir)
	assert.Equal(t, engine.Limits{
		MaxConcurrent: 8, MaxAgents: 2000, CPUTime: 30 * time.Second, CPUStretch: 30 * time.Second, Memory: 256 << 20,
	}, f.Limits.Engine())
	assert.Equal(t, 7*24*time.Hour, f.Journal.MaxAge.Duration())
	assert.EqualValues(t, 1e9, f.Journal.MaxSize.Int64())

	assert.Equal(t, []string{"claude", "codex", "local", "openai", "shout"}, f.ProviderNames())
	assert.Equal(t, Provider{Type: Claude, Model: "sonnet", Program: filepath.Join(base, "bin", "claude")}, f.Providers["claude"])
	assert.Equal(t, "large", f.Providers["local"].Aliases["sonnet"])
	assert.Equal(t, []string{"LOCAL_KEY"}, f.KeyVariables())
	assert.Equal(t, []string{"METRICS_TOKEN", "ACME_TOKEN"}, f.TokenVariables())

	acme := f.Tenants["acme"]
	assert.Equal(t, filepath.Join(home, "acme"), acme.Dir)
	assert.Equal(t, engine.Quota{Memory: 512 << 20}, acme.Quota.Engine())
	t.Setenv("ACME_TOKEN", "")
	_, err = acme.BearerToken()
	assert.ErrorContains(t, err, "ACME_TOKEN")
	t.Setenv("ACME_TOKEN", "a-token\n")
	token, err := acme.BearerToken()
	assert.NoError(t, err)
	assert.Equal(t, "a-token", token)
}

func TestMistakesAreNamedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"[limits]\nconcurency = 1\nmemroy = 2":              "line 2: unknown key limits.concurency\nline 3: unknown key limits.memroy",
		"[limit]\ncpu = '1s'":                               "line 1: unknown key limit",
		"[providers.openai]\napi_key = 'secret'":            "unknown key providers.openai.api_key",
		"[limits]\n\nconcurrency = 0":                       "line 3, column 15: limits.concurrency: want a whole number",
		"[limits]\nbudget = -5":                             "line 2",
		"[limits]\nmax_agents = 1.5":                        "want a whole number",
		"[limits]\ncpu = 5":                                 "with its unit",
		"[limits]\ncpu = 'secret'":                          "line 2",
		"[limits]\nmemory = '1,5GB'":                        "want a size",
		"[limits]\nmemory = '9EiB'":                         "want a size",
		"[limits]\ncpu = [1]":                               "cpu",
		"state_dir =\u00a0'x'":                              "line 1, column 12: unexpected character U+00A0",
		"state_dir = “x”":                                   "U+201C",
		"version = 2\nnovelty = true":                       "version 2",
		"[tenants.a]\ntoken = secret":                       "line 2",
		"[tenants.a]\ntoken = 'secret\ndir = 'x'":           "line 2",
		"[tenants.a]\ntoken = ['secret']":                   "wrong type of value (array)",
		"[tenants.a]\ntoken = 7777777":                      "wrong type of value (integer)",
		"[tenants.a]\ntoken = 77777777777777777777777":      "line 2",
		"[tenants.a]\ntoken = 7777777e777":                  "line 2",
		"[tenants.a]\ntoken = 'secret'":                     "tenants.a: give dir",
		"[tenants.a]\ndir = 'x'":                            "either token or token_env",
		"[tenants.'']\ndir = 'x'\ntoken = 'secret'":         "empty name",
		"[providers.openai]\napi_key_env = 'gsk_secret'":    "api_key_env must be the name",
		"[providers.openai]\nbase_url = 'me:secret@x/v1'":   "base_url: the base URL must be",
		"[providers.openai]\ncommand = 'run secret'":        "command does not apply to the type openai",
		"[providers.mine]\nmodel = 'x'":                     "providers.mine: type must be",
		"[providers.mine]\ntype = 'exec'":                   "needs a command",
		"[providers.claude]\nmodel = 'a'\nmodel = 'secret'": "line 3",
		"state_dir = 'caf\xe9'":                             "UTF-8",
	} {
		_, err := parse([]byte(text), "/config.toml")
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "secret", text)
			assert.NotContains(t, err.Error(), "7777", text)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "\n# Mine, café\n[limits]\nconcurrency = 3\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
		path := filepath.Join(t.TempDir(), "config.toml")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		f, err := Load(path)
		require.NoError(t, err)
		assert.Equal(t, 3, f.Limits.Concurrency.Int())
	}
}

func TestReadTextStopsAtItsLimit(t *testing.T) {
	text, err := ReadText(strings.NewReader("\ufeff1234"), 4)
	assert.NoError(t, err)
	assert.Equal(t, "1234", string(text))
	_, err = ReadText(strings.NewReader("12345"), 4)
	assert.ErrorContains(t, err, "the limit is 4 B")
}

func TestOnlyANamedFileMustExist(t *testing.T) {
	setHome(t, t.TempDir())
	f, err := Load("")
	assert.NoError(t, err)
	assert.Equal(t, &File{}, f)
	_, err = Load(DefaultPath())
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestARelativeHomeIsNotTheWorkingDirectory(t *testing.T) {
	setHome(t, ".")
	assert.Empty(t, DefaultPath())
	assert.Empty(t, CacheDir())
	assert.Empty(t, DefaultStateDir())
}

func TestFlagsWin(t *testing.T) {
	file, err := parse([]byte("[limits]\nconcurrency = 3\nmax_agents = 9\ncpu_stretch = '1s'"), "/config.toml")
	require.NoError(t, err)
	var flags Limits
	require.NoError(t, flags.Concurrency.Set("5"))
	assert.Equal(t, engine.Limits{MaxConcurrent: 5, MaxAgents: 9, CPUStretch: time.Second}, flags.Or(file.Limits).Engine())
	require.NoError(t, flags.CPU.Set("1m"))
	assert.Equal(t, time.Minute, flags.Or(file.Limits).Engine().CPUStretch)
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.toml")
	require.NoError(f, err)
	f.Add(sample)
	f.Add([]byte("limits = { cpu = 1979-05-27, budget = true, memory = 0x10, grace = \"\\u0031s\" }"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if file, err := parse(text, "/config.toml"); err == nil {
			limits := file.Limits.Engine()
			assert.GreaterOrEqual(t, min(limits.Memory, int64(limits.CPUTime), int64(limits.MaxAgents)), int64(0))
		}
	})
}
