//go:build unix

package commands

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

var verdicts = []struct {
	policy           Policy
	allowed, refused string
}{
	{Policy{}, `
		git status
		"git" 'diff' --st\at
		git -C a -C b --no-pager log -n5 2>&1 | head -n 3 >/dev/null`, `
		ls
		./git status
		git
		git commit -m x
		git fetch
		git st
		git branch new
		git branch -D old
		git tag v2
		git stash
		git stash pop
		git remote add a b
		git remote show origin
		git config a.b c
		git config edit
		git symbolic-ref HEAD refs/heads/x
		git reflog expire --all
		git worktree add x
		git describe --dirty
		git diff --output=f
		git diff --out f
		git diff --ext-diff
		git log --show-signature
		git log --format=%+GS
		git log --diff-merges=remerge
		git grep -nOvim x
		git -c core.fsmonitor=x status
		git --git-dir=x status
		git -p log
		git --exec-path=. status
		git diff > f
		git diff >> f
		git diff &> f
		git diff >& f
		git diff 3> /dev/null
		git diff > $(echo /dev/null)
		git diff | tee f
		git diff | sort -o f
		git diff | sort -ro f
		git diff | sort --compress-program=x
		git diff | uniq - f
		git diff | sed -i s/a/b/
		git diff | sed 's/a/b/w f'
		git diff | sed 's/a/b/e'
		git diff | sed -n 'p;w f'
		git diff | sh
		git diff &
		git diff <(rm x)
		git diff $(rm x)
		git diff ${a:-$(rm x)}
		git diff "` + "`rm x`" + `"
		echo $((1+1))
		$(echo git) status
		GIT_EXTERNAL_DIFF=x git diff
		export PATH=.
		git() { :; }
		while true; do :; done
		eval git status
		git diff 'unclosed`},
	{Policy{Allowed: []string{"go test *", "git commit:*", "make lint", "git diff:*", "npm run test*", "CGO_ENABLED=0 go build:*", "git * --dry-run", `say "a b"`}}, `
		go test
		go test ./... -run 'A B' 2>&1 | tail -20
		cd sub && go test $(git ls-files '*_test.go')
		git commit -m "a; b"
		make   lint
		npm run test:unit
		CGO_ENABLED=0 go build ./...
		git push origin --dry-run
		say a\ b`, `
		go testx
		'go test'
		go vet
		go test ./... && rm -rf x
		go test $(rm x)
		FOO=bar go test
		go test > f
		make lint all
		make $(echo lint)
		git diff --output=f
		git -c a=b diff
		git -c core.hooksPath=x commit
		say a b`},
	{Policy{Shell: true, Only: []string{"go test:*"}}, "go test ./...\ngit log", "go vet\ngo test > f"},
	{Policy{Allowed: []string{"go:*"}, Only: []string{"go test:*", "rm:*"}}, "go test", "go vet\nrm x"},
	{Policy{Shell: true, Only: []string{}}, "git log", "ls"},
	{Policy{Denied: []string{"git log:*"}}, "git diff", "git log\ngit -C sub log -1"},
	{Policy{Shell: true, Denied: []string{"rm:*", "git push:*"}}, `
		echo rm > f; rmdir x &
		while read x; do git add "$x"; done
		bash -c 'echo rm'`, `
		rm x
		/bin/rm x
		\rm x
		A=1 "r"m x
		if true; then echo $(rm x); fi
		git -C sub push
		timeout 5 rm x
		ls | xargs -n1 rm
		find . -exec rm {} +
		sudo bash -lc 'cd a; rm x'
		eval rm x`},
	{Policy{Shell: true, Denied: []string{"*"}}, "", "git status\necho"},
}

func TestCheck(t *testing.T) {
	for _, v := range verdicts {
		for _, line := range lines(v.allowed) {
			assert.NoError(t, v.policy.Check(line), line)
		}
		for _, line := range lines(v.refused) {
			assert.True(t, isRefusal(v.policy.Check(line)), line)
		}
	}
}

func TestKindsOfPolicy(t *testing.T) {
	for _, c := range []struct {
		policy             Policy
		unrestricted, none bool
		says               string
	}{
		{Policy{}, false, false, "only read-only git"},
		{Policy{Shell: true}, true, false, "any shell command"},
		{Policy{Shell: true, Only: []string{"*"}}, true, false, "any shell command"},
		{Policy{Shell: true, Denied: []string{"rm:*"}}, false, false, `["rm:*"] are refused`},
		{Policy{Allowed: []string{"make"}, Denied: []string{"git:*"}}, false, false, `only commands that match one of ["make"]`},
		{Policy{Denied: []string{"git:*"}}, false, true, "cannot"},
		{Policy{Shell: true, Denied: []string{"*"}}, false, true, "cannot"},
	} {
		assert.Equal(t, c.unrestricted, c.policy.Unrestricted(), c.policy)
		assert.Equal(t, c.none, c.policy.None(), c.policy)
		assert.Contains(t, c.policy.Describe(), c.says)
	}
}

func TestCheckPattern(t *testing.T) {
	for _, pattern := range []string{"git commit:*", "go test *", "make lint", "./scripts/check.sh:*"} {
		assert.NoError(t, CheckPattern(pattern))
	}
	for _, pattern := range []string{"", " ", "*", ":*", "Bash(ls)", "a && b", "a | b", "a > f", "a $(b)", "a\nb", "'a", "--allow-write"} {
		assert.Error(t, CheckPattern(pattern), pattern)
	}
}

func TestNotesHaveNoArguments(t *testing.T) {
	for line, want := range map[string]string{
		"npm test -- --token=hunter": `an agent was refused the command "npm test"; --allow-command 'npm test:*' would allow it`,
		"T=hunter login hunter":      `an agent was refused the command "login"; --allow-command 'login:*' would allow it`,
		"git -C hunter push hunter":  `an agent was refused the command "git push"; --allow-command 'git push:*' would allow it`,
		"git diff --hunter":          `an agent was refused an option of "git diff"; --allow-shell would allow it`,
		"cat .env":                   SecretNote,
		"xxd hunter/.env":            SecretNote,
		"cat hunter":                 `an agent was refused the command "cat", and told to use its file tools`,
		"echo > hunter":              `an agent was refused a redirect; --allow-shell would allow it`,
	} {
		refusal, ok := errors.AsType[*Refusal](Policy{}.Check(line))
		require.True(t, ok, line)
		assert.Equal(t, want, refusal.Note)
	}
}

func TestRunAllowedCommands(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "service-key")
	t.Setenv("OTHER", "kept")
	dir := t.TempDir()
	narrow := Policy{Dir: dir, Allowed: []string{"printenv:*", "A=* printenv A", "yes", "no-such-program"}}
	for line, want := range map[string]string{
		"printenv OTHER OPENAI_API_KEY; echo $? $OTHER$OPENAI_API_KEY": "kept\n1\n",
		"OTHER=changed; printenv OTHER; A=1 printenv A":                "kept\n1\n",
		"yes | cat | head -1":                    "y\n",
		"no-such-program 2>/dev/null; echo $?":   "127\n",
		"echo \"$(cat <<'END'\n$a \\$\nEND\n)\"": "$a \\$\n",
	} {
		out, _, err := run(t, narrow, line)
		assert.NoError(t, err, line)
		assert.Equal(t, want, out, line)
	}
	out, status, err := run(t, Policy{Dir: dir, Shell: true}, "echo $OTHER$OPENAI_API_KEY > f; cat f; exit 3")
	require.NoError(t, err)
	assert.Equal(t, "kept\n", out)
	assert.Equal(t, 3, status)

	_, err = narrow.Run(t.Context(), "yes | cat", secret.Keys{}, &process.Buffer{Limit: 10}, nil)
	assert.ErrorIs(t, err, process.ErrTooLarge)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = narrow.Run(ctx, "yes | cat", secret.Keys{}, cancelling(cancel), nil)
	assert.ErrorIs(t, err, context.Canceled)
}

type cancelling func()

func (c cancelling) Write(p []byte) (int, error) {
	c()
	return len(p), nil
}

func TestHostileLinesEndSoon(t *testing.T) {
	for _, line := range []string{
		"a=xxxxxxxx;" + strings.Repeat("a=$a$a$a$a;", 100),
		"echo {1..999999999}",
		"echo " + strings.Repeat("{a,b}", 60),
		"for a in {1..999}; do for b in {1..999}; do for c in {1..999}; do x=1; done; done; done",
		"printf %999999s {1..999}",
		strings.Repeat("$(", 50_000),
		strings.Repeat("if ", 40_000),
		strings.Repeat("cat|", 30_000) + "cat",
		strings.Repeat("a", 1<<20),
	} {
		_, err := Policy{Dir: t.TempDir()}.Run(t.Context(), line, secret.Keys{}, nil, nil)
		assert.Error(t, err, "%.40s", line)
	}
}

// FuzzCheck looks for a panic, and for arguments that git would read differently from how they were judged.
func FuzzCheck(f *testing.F) {
	for _, v := range verdicts {
		for _, line := range lines(v.allowed + "\n" + v.refused) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, v := range verdicts {
			if err := v.policy.Check(line); err != nil {
				require.True(t, isRefusal(err), err)
			}
		}
		_ = CheckPattern(line)
		if call, err := parseGit(strings.Split(line, " ")[1:]); err == nil {
			again, err := call.options.parse(call.args.words())
			require.NoError(t, err)
			require.Equal(t, call.args.words(), again.words())
		}
	})
}

func TestReadersOfFilesArePointedToTheFileTools(t *testing.T) {
	for _, line := range []string{"cat a.go", "ls", "ls -la src", "grep -rn x .", "head -5 a.go", "/bin/cat a.go"} {
		assert.ErrorContains(t, Policy{}.Check(line), "use your file tools", line)
	}
}
