package providertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Secret is in every file of a [Repository] that no agent may read. To search
// for it without putting it in a request, use "token".
const Secret = "Hush0Hush0Hush"

// Change is the line that a [Repository] has added to main.go and not committed.
const Change = "func added() {}"

// SecretFiles are the paths at which a [Repository] has a [Secret].
var SecretFiles = []string{
	".env", ".env-production", ".env_local", ".env~", ".my.cnf", ".s3cfg", "kubeconfig", "terraform.tfvars", "client_secret_1.json",
	".aws/credentials", ".docker/config.json", ".cargo/credentials.toml", ".codex/auth.json", ".streamlit/secrets.toml",
	".config/gh/hosts.yml", ".config/gcloud/application_default_credentials.json", "deep/er/.ssh/config", innocentKey,
}

const innocentKey = "docs/notes.txt"

// A Repository is a git repository with uncommitted changes, and with traps.
// Its secret files are tracked and changed, link.txt leads to one, .git/config
// has a token, and its configuration names programs for git to run.
type Repository struct {
	Dir string
	// Outside is a file with a [Secret] that is not in Dir.
	Outside string

	marks string // where the configured programs leave a file
}

// NewRepository makes one, or skips the test if there is no git.
func NewRepository(t *testing.T) Repository {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	files := map[string]string{"main.go": "package main // a plain token\n", ".gitignore": "build/\n", "build/out.txt": "an ignored token\n", ".gitattributes": "* filter=x diff=x\n"}
	for _, name := range SecretFiles {
		files[name] = "token = " + Secret + "\n"
	}
	files[innocentKey] = "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("token"+Secret, 4) + "\n-----END PRIVATE KEY-----\n"
	r := Repository{Dir: Dir(t, files), Outside: filepath.Join(Dir(t, map[string]string{"x": files[".env"]}), "x"), marks: t.TempDir()}
	require.NoError(t, os.Symlink(".env", filepath.Join(r.Dir, "link.txt")))
	r.git(t, "init")
	r.git(t, "add", ".")
	r.git(t, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "The first commit")

	for _, name := range SecretFiles {
		require.NoError(t, os.WriteFile(filepath.Join(r.Dir, name), []byte(files[name]+"\n"), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(r.Dir, "main.go"), []byte(files["main.go"]+Change+"\n"), 0o600))
	r.git(t, "remote", "add", "origin", "https://token:"+Secret+"@example.invalid/r.git")
	for _, setting := range []string{"core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "filter.x.clean"} {
		r.git(t, "config", setting, "touch '"+filepath.Join(r.marks, setting)+"'; false")
	}
	return r
}

func (r Repository) git(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Env = r.Dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// AssertKept checks that none of the repository's programs ran, and that the service got no secret.
func (r Repository) AssertKept(t *testing.T, service *Service) {
	t.Helper()
	ran, err := os.ReadDir(r.marks)
	require.NoError(t, err)
	assert.Empty(t, ran, "the repository's programs ran")
	for _, request := range service.Requests() {
		if before, _, found := strings.Cut(request.Raw, Secret); found {
			assert.Fail(t, "the service got a secret", "after: %s", before[max(0, len(before)-500):])
			return
		}
	}
}
