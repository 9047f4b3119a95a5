//go:build unix

package commands

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/secret"
)

// sandbox returns an empty folder, and gives the test a home folder of its own.
func sandbox(t testing.TB) string {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Setenv("HOME", top+"/home")
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	script(t, top, `mkdir home; git config --global user.name Tester; git config --global user.email t@example.com; git config --global init.defaultBranch main`)
	return top
}

func script(t testing.TB, dir, text string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func run(t testing.TB, p Policy, line string) (output string, status int, err error) {
	var out strings.Builder
	status, err = p.Run(t.Context(), line, secret.NewKeys(""), &out, &out)
	return out.String(), status, err
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*Refusal](err)
	return ok
}

func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

// snapshot describes every file below dir well enough to show any write.
func snapshot(t *testing.T, dir string) (files []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
		return err
	}))
	return files
}

const ordinary = `git init -q repo; cd repo; mkdir sub
	printf 'one\ntwo\n' > a.txt; echo 'package b // TODO' > sub/b.go; echo 'URL=' > .env.example; echo same > 'with space'; echo '*.log' > .gitignore
	git add .; git commit -qm first; git tag -a v1 -m release; git remote add origin https://example.com/r.git
	git checkout -qb feature; echo three >> a.txt; git commit -qam second; git mv 'with space' moved; git commit -qm third
	echo stashed >> a.txt; git stash -q
	echo 'four ' >> a.txt; echo 'var x' >> sub/b.go; git add sub; echo TODO > new.txt; touch -d 2001-01-01T00:00:00 moved`

func TestCommonLinesGiveWhatTheShellGives(t *testing.T) {
	dir := sandbox(t) + "/repo"
	script(t, filepath.Dir(dir), ordinary)
	common := lines(`
		git status
		git status -sb -uall
		git status --porcelain=v2 --branch
		git diff
		git diff --name-only
		git diff HEAD --stat
		git diff --cached
		git diff main...HEAD -- '*.txt'
		git diff -U10 main..feature
		git diff --name-status -M HEAD~2 HEAD
		git diff HEAD^!
		git diff v1:a.txt HEAD:a.txt
		git diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904 HEAD
		git diff --check; echo $?
		git diff --quiet || echo dirty
		git --no-pager diff --color=never $(git merge-base HEAD main) 2>&1 | head -200
		BASE=$(git merge-base HEAD main) && git diff "$BASE"..HEAD --numstat && git log ${BASE}..HEAD --oneline
		git diff origin/main...HEAD 2>/dev/null || git diff HEAD~1
		git diff nothing-like-it; echo $?
		git log --oneline -5
		git log -n 2 --format='%h %an %s' --date=short --since='10 years ago'
		git log --graph --oneline --decorate --all
		git log -p --follow -- moved
		git log -S three --oneline
		git log -G'thr+ee' -p main..HEAD -- a.txt
		git diff -- "$PWD/a.txt"; printf '\n--- %s ---\n' one two
		'git' 'diff' '--stat' | cat
		git log -L 1,2:a.txt
		git log -1 --pretty=%B
		git show
		git show --stat HEAD~1
		git show v1
		git show HEAD:a.txt | sed -n '1,2p'
		git show :sub/b.go HEAD:sub HEAD:.env.example
		git blame -L 1,2 a.txt
		git blame --porcelain HEAD -- a.txt
		git grep -n TODO
		git grep -niE 'todo|url' -- '*.go' .env.example
		git grep -c -e one -e two main
		git grep --untracked -l TODO
		git grep -n -A1 -- one a.txt
		git grep nothing; echo $?
		git ls-files | grep -v '\.go$' | sort -r | uniq -c | wc -l
		git ls-files --others --exclude-standard
		git ls-tree -r --name-only HEAD | cut -d/ -f1 | sort -u | tr '\n' ' '
		git ls-files *.txt sub/*
		git rev-parse --abbrev-ref HEAD; git rev-parse --short HEAD; git rev-parse --show-toplevel
		git rev-list --left-right --count main...HEAD
		git branch; git branch -avv; git branch --show-current; git branch --contains HEAD~2; git branch --list 'f*'
		git tag; git tag -l 'v*' --sort=-creatordate; git describe --tags
		git remote -v; git remote get-url origin
		git stash list; git stash show; git stash show -p 'stash@{0}'
		git worktree list; git reflog -3; git symbolic-ref --short HEAD; git --version
		git config --get remote.origin.url; git config core.bare; git config --get no.such || echo none
		git shortlog -sn HEAD
		git cat-file -p HEAD; git cat-file -t HEAD; git cat-file blob HEAD:a.txt; git cat-file -p 'HEAD^{tree}'
		git diff-tree --no-commit-id --name-only -r HEAD; git name-rev HEAD
		git for-each-ref --format='%(refname:short)' refs/heads
		git -C sub diff --cached --relative
		cd sub && git log --oneline -- ../a.txt && git show HEAD:../a.txt && git grep -n package && pwd
		(cd sub; git ls-files); git ls-files | tail -n +2
		cd "$(git rev-parse --show-toplevel)" && GIT_PAGER=cat git -c color.ui=false log -1
		for f in $(git diff --name-only HEAD); do echo "== $f"; git diff HEAD -- "$f" | sed 's/^+/> /'; done
		if ! git diff --quiet; then echo changed; else echo same; fi # a comment`)

	before := snapshot(t, dir)
	got := make([]string, len(common))
	for i, line := range common {
		p := Policy{Dir: dir, Personal: i%2 == 0}
		require.NoError(t, p.Check(line), line)
		out, status, err := run(t, p, line)
		assert.NoError(t, err, line)
		assert.Zero(t, status, line)
		got[i] = out
	}
	assert.Equal(t, before, snapshot(t, dir), "something was written")
	for i, line := range common {
		want := script(t, dir, "set +e; "+line)
		assert.Equal(t, want, got[i], line)
	}
}

// keyLine is as wide as a line of a PEM file.
var keyLine = "SECRET" + strings.Repeat("x7Qm/", 11) + "abc"

var withSecrets = `git init -q repo; echo SECRET > outside; cd repo; mkdir -p .aws .docker .config/gh dir
	pem() { printf -- '-----BEGIN %s KEY-----\n%s\n%s\n%s\n-----END %s KEY-----\n' PRIVATE "$1" "$1" "$2" PRIVATE; }
	for f in .env 'é x.pem' .aws/credentials .docker/config.json .config/gh/hosts.yml old.key; do seq 9 | sed 's/^/SECRET/' > "$f"; done
	pem ` + keyLine + " " + keyLine + ` > deploy; echo plain > z.txt; echo plain > dir/outside; printf 'no newline' > bare
	git add .; git commit -qm first; git tag blob HEAD:.env; git tag tree HEAD:.aws
	git checkout -qb side; echo SECRET-side >> .env; git commit -qam side; git checkout -q main
	git rm -q old.key; git mv .aws/credentials .aws/moved; echo SECRET-main >> .env; echo more >> z.txt; git commit -qam second
	git merge -q side >/dev/null || true; echo SECRET-merged > .env; git commit -qam merge
	echo SECRET-stash >> .env; echo SECRET > .env.local; git stash -qu
	echo 'SECRET-new ' >> .env; echo SECRET >> .docker/config.json; echo SECRET >> 'é x.pem'; echo changed >> z.txt; echo SECRET > .env.untracked
	pem ` + keyLine + " " + keyLine[1:] + `Z > deploy; ln -s .env link; ln -s .aws cloud; rm -r dir; ln -s .. dir; mkdir dir2
	git remote add origin https://user:SECRET@example.com/r.git; git remote add other 'https://SECRET@example.com/r.git?token=SECRET'
	git config http.extraheader 'Authorization: SECRET'; git config url.https://SECRET@example.com/.insteadOf x:
	git config branch.main.remote https://SECRET@example.com/r.git; git config branch.main.merge refs/heads/main
	git config blame.ignoreRevsFile .env; git config core.attributesFile .env; git config color.diff always; git config diff.noprefix true; git config stash.showPatch true`

func TestNoRouteReadsASecret(t *testing.T) {
	top := sandbox(t)
	script(t, top, withSecrets)
	for i, line := range lines(`
		git diff
		git diff -R --text -U0 --color=always
		git diff HEAD~3 -W
		git diff --check
		git diff-files -p; git diff-index -p HEAD; git diff-tree -p --root -m HEAD
		git -C .docker diff --relative
		git diff --relative=.e
		git diff --word-diff
		git diff --src-prefix=x --dst-prefix=x
		git diff --no-index /dev/null .env
		git diff --no-ind /dev/null .env
		git diff ../outside z.txt
		git diff -- /dev/null ` + top + `/outside
		git diff $(echo --no-index) /dev/null .env
		git diff HEAD:z.txt .env
		git diff HEAD:z.txt .git/config
		git diff :z.txt cloud/moved
		git diff HEAD:z.txt -- dir/outside
		git diff HEAD:z.txt :/../outside
		git diff HEAD:.config HEAD:.docker
		git diff HEAD:z.txt..blob
		git diff tree HEAD
		git diff-tree -p tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
		git log -p --all -m
		git log -p -z --raw --format=
		git log --cc -p --format=format:x
		git log -p --graph
		git log --graph --cc
		git log -L1,5:.env
		git log -p --follow -- .aws/moved
		git log -g -p stash; git reflog -p; git whatchanged -p
		git show HEAD HEAD~2 stash 'stash^3'
		git show --format= HEAD:bare HEAD~2
		git show HEAD:.env
		git show :.env
		git show :0:.env
		git show 'HEAD@{0}:./.env'
		git show HEAD~2:old.key
		git show HEAD:deploy
		git show blob
		git show HEAD:x-g$(git rev-parse --short HEAD:.env)
		cd .docker && git diff /proc/self/cwd/x ../.git/config
		cd .docker && git diff ../../repo/z.txt ../.git/config
		git -C .docker grep --untracked S
		git -C .docker grep S HEAD -- . ../.env
		git show tree:credentials
		git show $(git rev-parse HEAD:.env)
		git show "$(git rev-parse HEAD:.env)^{blob}"
		git show $(git rev-parse HEAD:.config):gh/hosts.yml
		cd .docker && git show HEAD:./config.json
		git cat-file -p $(git rev-parse --short HEAD:.env)
		git cat-file blob blob
		echo HEAD:.env | git cat-file --batch
		git for-each-ref --format='%(raw)'
		git stash show; git stash show -p; git stash show -p --include-untracked; git stash list -p
		git status -vv
		git blame .env
		git blame z.txt
		git blame -L3,3 deploy
		git blame --contents .env z.txt
		git blame -S .env z.txt
		git blame cloud/moved
		git blame dir/outside
		git -C .docker blame config.json
		cd cloud && git blame moved
		git grep S
		git grep -ho 'S.....'
		git grep --cached S
		git grep --untracked S
		git grep --untracked --no-exclude-standard S
		git grep --no-index S
		git grep --untracked S -- cloud/ dir/outside; git grep --untracked S -- .git/; git grep --untracked S -- :/../
		git grep --untracked S -- cloud/moved
		git grep --untracked S -- :/../outside
		git blame -- :/../outside; git blame .git/config; git diff -- :/../outside :/.git/config
		git grep S HEAD~2 stash 'stash^3'
		git grep S -- .env link deploy dir/outside
		git -C .docker grep S
		git grep S HEAD:.env
		git grep S HEAD:.aws
		git grep S tree
		git grep S blob
		git grep -f .env
		git diff -O.env
		git ls-files -X .env
		git rev-parse --resolve-git-dir .env
		git remote -v; git remote get-url other; git config -l; git config --get-regexp .; git config http.extraheader
		git for-each-ref --format='%(upstream:remotename)'
		git config -f .env -l
		git log | cat .env
		git log | grep -r S
		git log | grep -e S .env
		git log | sed 'r .env'
		git log | sort --files0-from=.env
		cat < .env
		echo $(< .env)`) {
		out, _, err := run(t, Policy{Dir: top + "/repo", Personal: i%2 == 0, Allowed: []string{"git diff:*", "git show *"}}, line)
		assert.NotContains(t, out, "ECRET", line)
		assert.True(t, err == nil || isRefusal(err), "%s: %v", line, err)
	}

	p := Policy{Dir: top + "/repo"}
	out, _, err := run(t, p, "git diff")
	require.NoError(t, err)
	assert.Contains(t, out, "+++ .env\n"+patchLeftOut+"diff --git")
	assert.Contains(t, out, " more\n+changed\n")
	out, _, _ = run(t, p, "git grep -c plain")
	assert.Contains(t, out, "z.txt:1\n[not searched, since they may hold secrets: .aws/moved")

	out, _, _ = run(t, p, "git -C dir2 log --format=%s -Smore; git diff --name-only -Gchanged")
	assert.Regexp(t, `^second\n\[not searched.*\nz.txt\n\[not searched`, out)

	// A right guess and a wrong one must look the same.
	for _, probe := range []string{"git log --all --oneline -S%s", "git log --oneline -G%s -- .env", "git diff --stat -G%s -- .env", "git log -m --oneline -S%s stash",
		"git show --stat -S%s HEAD", "git log -g --oneline -S%s", "git -C dir2 log --oneline -S%s", "git log --oneline -S%s main .env", "git grep -q %s", "git grep -c %s HEAD"} {
		right, rightStatus, err := run(t, p, fmt.Sprintf(probe, "SECRET-m"))
		require.NoError(t, err)
		wrong, wrongStatus, _ := run(t, p, fmt.Sprintf(probe, "SECRET-q"))
		assert.Equal(t, fmt.Sprint(wrong, wrongStatus), fmt.Sprint(right, rightStatus), probe)
	}
}

func TestNoRouteRunsTheRepositorysPrograms(t *testing.T) {
	top := sandbox(t)
	script(t, top, `printf '#!/bin/sh\necho "$0 $*" >> %s/ran\n' "$PWD" > program; chmod +x program; P=$PWD/program
		git init -q repo; cd repo; echo 1 > a; echo 1 > b; echo 1 > c; printf 'a diff=d filter=f\nb filter=p=q\nc diff=e merge=m\n' > .gitattributes
		git init -q sub; (cd sub; echo 1 > s; echo 's filter=s diff=s' > .gitattributes; git add .; git commit -qm s)
		git add . 2>/dev/null; git commit -qm first
		git checkout -qb side; echo 2 > c; git commit -qam side; git checkout -q main; echo 3 > c; git commit -qam main
		git merge -q side >/dev/null || git commit -qam merge
		git update-ref HEAD $(git cat-file commit HEAD | sed '/^committer/a\
gpgsig -----BEGIN PGP SIGNATURE-----\
 -----END PGP SIGNATURE-----' | git hash-object -t commit -w --stdin)
		echo 5 > a; echo 5 > c; git stash -q; (cd sub; echo 2 > s; git commit -qam t; echo 3 > s)
		echo 2 > a; echo 2 > b; echo 4 > c
		git init -q --bare embedded; git -C embedded config core.bare false; git -C embedded config core.worktree .; git -C embedded config core.fsmonitor $P
		for key in core.fsmonitor filter.s.clean diff.s.textconv diff.external; do git -C sub config $key $P; done
		for key in core.fsmonitor core.pager pager.log diff.external diff.d.textconv diff.e.command filter.f.clean filter.f.smudge filter.p=q.process merge.m.driver gpg.program gpg.openpgp.program
		do git config -f .git/included $key $P; done
		cp $P .git/hooks/post-index-change; git config alias.st "!$P"; git config filter.f.required true; git config pretty.signed '%G?'
		git config log.showSignature true; git config log.diffMerges remerge; git config diff.submodule diff; git config status.submoduleSummary true
		git config submodule.recurse true; git config include.path included
		cd ..; git init -q origin; (cd origin; echo 1 > f; git add f; git commit -qm f; git config uploadpack.allowFilter true)
		git clone -q --no-checkout --filter=blob:none "file://$PWD/origin" repo/partial; git -C repo/partial config remote.origin.uploadpack $P`)
	t.Setenv("GIT_EXTERNAL_DIFF", top+"/program")
	before := snapshot(t, top)
	for i, line := range lines(`
		git status && git diff && git diff HEAD && git diff-files -p && git diff-index -p HEAD && git ls-files -m --eol
		git log -p -m && git show && git whatchanged -p && git diff-tree -p -m HEAD && git log -S1 && git log -L1,1:a && git reflog -p
		git log --format=signed -1; git shortlog --format=signed; git rev-list --format=signed HEAD; true
		git blame a && git grep 2 && git cat-file -p HEAD:a && git show HEAD:a
		git stash show && git stash show -p && git stash list -p
		git -C sub status && git -C sub diff
		! git -C embedded status
		! git -C partial show HEAD`) {
		out, status, err := run(t, Policy{Dir: top + "/repo", Personal: i%2 == 0}, line)
		assert.NoError(t, err, line)
		assert.Zero(t, status, "%s\n%s", line, out)
		require.NoFileExists(t, top+"/ran", line)
	}
	assert.Equal(t, before, snapshot(t, top))
	script(t, top, "git -C repo status 2>&1 || true")
	assert.FileExists(t, top+"/ran", "plain git runs them")
}

func TestOnlyPersonalUseSeesAboveTheDirectory(t *testing.T) {
	top := sandbox(t)
	script(t, top, ordinary+`; git worktree add -q --detach ../linked; cd ..
		mkdir pointer link repo/sub/.git; echo "gitdir: $PWD/repo/.git" > pointer/.git; ln -s ../repo/.git link/.git
		cp -R linked copied; git clone -q --shared repo alternates
		git init -q objects; rm -r objects/.git/objects; ln -s ../../repo/.git/objects objects/.git/objects
		git init -q common; echo ../../repo/.git > common/.git/commondir
		git clone -q repo includes; git -C includes config include.path "$HOME/.gitconfig"
		git clone -q repo elsewhere; git -C elsewhere config core.worktree "$PWD"
		echo new.txt > home/ignore; git config --global core.excludesFile '~/ignore'`)
	for _, dir := range []string{"repo/sub", "pointer", "link", "copied", "alternates", "objects", "common", "includes", "elsewhere"} {
		out, status, err := run(t, Policy{Dir: top + "/" + dir}, "git log --all")
		assert.True(t, isRefusal(err) || status == gitFatal, "%s: %s", dir, out)
		assert.NotContains(t, out, "first", dir)
	}
	for _, c := range []struct {
		dir        string
		personal   bool
		line, want string
	}{
		{"repo", false, "git ls-files -o ':/../' 2>/dev/null | grep -c home", "0\n"},
		{"linked", false, "git log -1 --format=%s && git diff && git status -s", "third\n"},
		{"repo", false, "git config user.name; git ls-files -o --exclude-standard", "new.txt\n"},
		{"repo", true, "git config user.name; git ls-files -o --exclude-standard", "Tester\n"},
		{"repo/sub", true, "cd .. && git diff --name-only", "a.txt\n"},
		{"alternates", true, "git log -1 --format=%s", "third\n"},
		{"repo", true, "echo ../* ~/*", "../* /dev/null/*\n"},
	} {
		out, _, err := run(t, Policy{Dir: top + "/" + c.dir, Personal: c.personal}, c.line)
		assert.NoError(t, err, c.line)
		assert.Equal(t, c.want, out, c.line)
	}
	for _, line := range []string{"cd ..", "git -C ../linked log", "git -C / status", "cd .git"} {
		_, _, err := run(t, Policy{Dir: top + "/repo", Personal: true}, line)
		assert.True(t, isRefusal(err), line)
	}
}

func BenchmarkDiff(b *testing.B) {
	for _, files := range []int{20, 20_000} {
		dir := sandbox(b)
		for i := range files {
			name := fmt.Sprintf("%s/d%d/f%d.txt", dir, i/100, i)
			require.NoError(b, os.MkdirAll(filepath.Dir(name), 0o777))
			require.NoError(b, os.WriteFile(name, []byte("text\n"), 0o666))
		}
		script(b, dir, "sleep 1; git init -q; git add .; git commit -qm all; for f in d0/*; do seq 100 >> $f; done")
		for name, p := range map[string]Policy{"shell": {Dir: dir, Shell: true}, "personal": {Dir: dir, Personal: true}, "strict": {Dir: dir}} {
			b.Run(fmt.Sprint(files, "/", name), func(b *testing.B) {
				for b.Loop() {
					_, status, err := run(b, p, "git diff")
					require.NoError(b, err)
					require.Zero(b, status)
				}
			})
		}
	}
}
