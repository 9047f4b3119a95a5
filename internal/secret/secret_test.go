package secret

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestIsPath(t *testing.T) {
	for name := range strings.FieldsSeq(`.env a/.ENV.local .env-prod .env_ci .env~ .envs/web prod.env prod.env.bak #.env# .env.swp .id_rsa.swp id_rsa~ .npmrc.orig
		.env. .aws/config home/.docker/config.json .docker/./config.json~ .config/gh/hosts.yml .config/git/credentials .codex/auth.json .cargo/credentials.toml
		.streamlit/secrets.toml config/secrets.prod.yml a.auto.tfvars kubeconfig prod.kubeconfig client_secret_9.json my-service-account.json ../.ssh/x .my.cnf .s3cfg`) {
		assert.True(t, IsPath(name), name)
	}
	for name := range strings.FieldsSeq(`. .. secrets.go credentials.ts credentials/store.go pkg/git/credentials/a.go secrets/README.md internal/secret/keys.go
		.env.example .env.local.sample terraform.tfvars.example .env.d.ts env.go src/env.production.ts id_rsa_work.pub main.go~ kubeconfig.go
		config.json .docker/Dockerfile my.docker/config.json .cargo/config.toml .config/nextest.toml auth.json package.json`) {
		assert.False(t, IsPath(name), name)
	}
}

func TestEachPatternHasTheDocumentedForm(t *testing.T) {
	for _, pattern := range FilePatterns {
		assert.Equal(t, strings.ToLower(path.Clean(pattern)), pattern)
		assert.False(t, strings.ContainsAny(pattern, `?[]{}\, `) || strings.Contains(pattern, "**"), pattern)
		assert.True(t, IsPath("a/"+strings.ReplaceAll(pattern, "*", "x")+"/b"), pattern)
	}
}

func TestCloudKeysAreKeptOnlyWhileTheyPayForModels(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "aws-secret-key")
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "bedrock-token")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: platform-team\nProxy-Authorization: Bearer gateway-key")
	for _, name := range clouds[0].switches {
		t.Setenv(name, "0")
	}
	const text = "aws-secret-key bedrock-token gateway-key platform-team"
	assert.Equal(t, "aws-secret-key [redacted] [redacted] platform-team", NewKeys("").Redact(text))
	assert.False(t, NewKeys("").InVariable("AWS_SECRET_ACCESS_KEY", "aws-secret-key"))

	t.Setenv("CLAUDE_CODE_USE_BEDROCK", "1")
	assert.Equal(t, "[redacted] [redacted] [redacted] platform-team", NewKeys("").Redact(text))
	assert.Contains(t, ClaudeLogin(), "AWS_SESSION_TOKEN")
	for _, name := range ClaudeLogin() {
		assert.True(t, NewKeys("").InVariable(name, ""), name)
	}
}

func strike(prefix, text string) (out string) {
	var k KeyLines
	for line := range strings.Lines(text) {
		out += string(k.Strike([]byte(prefix + line)))
	}
	return out
}

func TestKeyLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.SliceOfN(rapid.Byte(), ed25519.SeedSize, ed25519.SeedSize).Draw(t, "seed")
		der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(seed))
		require.NoError(t, err)
		der = slices.Concat(der, der, der[:rapid.IntRange(2, 47).Draw(t, "rest")])
		prefix := rapid.SampledFrom([]string{"", "+", "-", " ", "++", "abc123 (A 2020 1) "}).Draw(t, "prefix")

		key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
		material := base64.StdEncoding.EncodeToString(der)
		for _, text := range []string{key, strings.ReplaceAll(key, "\n", "\r\n"), strings.ReplaceAll(key, "\n", `\n`)} {
			assert.NotContains(t, strike(prefix, text), material[20:60])
		}
		public := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		assert.NotContains(t, strike(prefix, public), "left out")
	})
	code := "const header = \"-----BEGIN RSA " + "PRIVATE KEY-----\"\nx =\nelse\n" + strings.Repeat("0123abcd", 8) + "\n" + strings.Repeat("thisLong", 8) + "\n"
	assert.Equal(t, code, strike("", code))
}

func BenchmarkIsPath(b *testing.B) {
	for b.Loop() {
		IsPath("services/api/internal/handler_test.go")
	}
}

func TestRedactStrikesACutKeyAndNoPlaceholder(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "placeholder")
	keys := NewKeys("sk-proj-0123456789abcdef")
	assert.Equal(t, `use [redacted]… <a placeholder="">`, keys.Redact(`use sk-proj-0123456789… <a placeholder="">`))
}
