package commands

import (
	"slices"
	"strings"
)

// A subcommand is a way to use git that only reads. What its options leave out
// is left out on purpose: whatever writes, runs a program, reads a file that it
// is given, or changes the form of a patch so that [screen] could not follow it.
type subcommand struct {
	options optionList
	// forced come before the agent's arguments.
	forced []string
	// mixed says that other forms of it write, and a pattern may allow those.
	mixed bool
	// content says that it can print what files hold.
	content bool
}

const (
	colorOptions = " --color? --no-color "

	diffOptions = colorOptions + `-p -u --patch -U? --unified? --patch-with-stat --patch-with-raw -s --no-patch -z --raw
		--stat? --stat-width= --stat-name-width= --stat-count= --numstat --shortstat --dirstat? --summary --compact-summary
		--name-only --name-status --diff-filter= --abbrev? --no-abbrev --full-index --no-prefix --relative --no-relative -R
		-M? -C? -B? -D --find-renames? --find-copies? --find-copies-harder --no-renames --irreversible-delete
		-w -b --ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-blank-lines --ignore-cr-at-eol
		-W --function-context --inter-hunk-context= --minimal --patience --histogram --diff-algorithm= -a --text
		--exit-code --quiet --no-ext-diff --no-textconv --color-moved? `
	// These tell something of the content without a patch, so secret files are kept out of their reach.
	probeOptions = " -S= -G= --pickaxe-regex --pickaxe-all --check "

	formatOptions = ` --oneline --pretty? --format? --abbrev-commit --no-abbrev-commit --date= --relative-date --parents --children
		--no-notes --no-show-signature `
	mergeOptions  = " -m -c --cc --diff-merges= --no-diff-merges --first-parent "
	decorations   = " --decorate? --no-decorate --source --use-mailmap --mailmap --no-mailmap "
	commitOptions = ` -# -n= --max-count= --skip= --since= --after= --until= --before= --author= --committer= --grep= --all-match --invert-grep
		-i --regexp-ignore-case -E --extended-regexp -F --fixed-strings -P --perl-regexp
		--merges --no-merges --min-parents= --max-parents= --first-parent --not --all --branches? --tags? --remotes? --glob= --exclude=
		--left-right --left-only --right-only --cherry --cherry-pick --cherry-mark --boundary --ancestry-path --full-history
		--simplify-merges --simplify-by-decoration --reverse --topo-order --date-order --author-date-order --no-walk? `
	logOptions = diffOptions + formatOptions + mergeOptions + decorations + commitOptions

	refFilters = " --contains? --no-contains? --merged? --no-merged? --points-at= "
	refOptions = colorOptions + refFilters + "--sort= --format= -i --ignore-case "

	blameOptions = `-L= -b -c -e -f -l -n -p -s -t -w -M? -C? --root --porcelain --line-porcelain --show-email --show-name --show-number
		--date= --abbrev? --since= --first-parent --ignore-rev= --no-textconv`
)

var (
	// patchOptions are those that make a log print patches.
	patchOptions = strings.Fields("-p -u --patch -U --unified --patch-with-stat --patch-with-raw -c --cc --diff-merges -L")

	noDiffPrograms = []string{"--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short"}
	// To see whether a submodule's files have changed, git would run there, under the submodule's own settings.
	noSubmodules = []string{"--ignore-submodules=dirty"}
	workTreeDiff = slices.Concat(noSubmodules, noDiffPrograms)
	// A file of revisions to ignore could be any file, and git quotes a line that it cannot read.
	plainBlame = []string{"--no-textconv", "--no-ignore-revs-file"}
)

// subcommands are found by their first two words, or else by the first.
var subcommands = map[string]subcommand{
	"status": {forced: noSubmodules, options: `-s --short -b --branch --porcelain? --long -u? --untracked-files? --ignored? -z
		--show-stash --ahead-behind --no-ahead-behind --renames --no-renames`},

	"diff":        {content: true, forced: workTreeDiff, options: diffOptions + probeOptions + "--cached --staged --merge-base --ours --theirs --base --cc"},
	"diff-index":  {content: true, forced: workTreeDiff, options: diffOptions + "--cached --merge-base"},
	"diff-files":  {content: true, forced: workTreeDiff, options: diffOptions},
	"diff-tree":   {content: true, forced: noDiffPrograms, options: diffOptions + formatOptions + mergeOptions + "-r -t --root --no-commit-id --merge-base"},
	"log":         {content: true, forced: noDiffPrograms, options: logOptions + probeOptions + "--graph --follow -L= -g --walk-reflogs"},
	"whatchanged": {content: true, forced: noDiffPrograms, options: logOptions},
	"show":        {content: true, forced: noDiffPrograms, options: diffOptions + probeOptions + formatOptions + mergeOptions + decorations + "-# -n= -q"},
	"blame":       {content: true, forced: plainBlame, options: blameOptions},
	"annotate":    {content: true, forced: plainBlame, options: blameOptions},
	"cat-file":    {content: true, options: "-p -t -s -e"},
	"grep": {content: true, forced: []string{"--no-textconv", "--no-color"}, options: colorOptions + `-# -e= --and --or --not --all-match
		-i --ignore-case -w --word-regexp -v --invert-match -E --extended-regexp -F --fixed-strings -P --perl-regexp -G --basic-regexp
		-n --line-number --column -h -H --full-name -l --files-with-matches --name-only -L --files-without-match -c --count -q --quiet
		-o --only-matching -z --null -a --text -I -r --recursive -m= --max-count= --break --heading
		-A= -B= -C= --after-context= --before-context= --context= -p --show-function -W --function-context
		--cached --untracked --exclude-standard --no-textconv`},

	"rev-list": {options: commitOptions + formatOptions + "--count --objects --quiet --timestamp --no-commit-header"},
	"shortlog": {options: commitOptions + "-s --summary --numbered -e --email --group= --format?"},
	"rev-parse": {options: `--verify -q --quiet --short? --abbrev-ref? --symbolic --symbolic-full-name --all --branches? --tags? --remotes?
		--show-toplevel --show-prefix --show-cdup --git-dir --absolute-git-dir --git-common-dir --path-format?
		--is-inside-work-tree --is-inside-git-dir --is-bare-repository --is-shallow-repository --show-object-format?`},
	"merge-base": {options: "-a --all --octopus --independent --is-ancestor --fork-point"},
	"ls-files": {options: `-c --cached -d --deleted -m --modified -o --others -i --ignored -s --stage -u --unmerged -t -v -z --directory
		--no-empty-directory --exclude-standard -x= --exclude= --error-unmatch --full-name --abbrev? --deduplicate --eol`},
	"ls-tree":       {options: "-d -r -t -l --long -z --name-only --name-status --full-name --full-tree --abbrev?"},
	"describe":      {options: "--all --tags --contains --always --long --exact-match --first-parent --abbrev? --match= --exclude= --candidates="},
	"name-rev":      {options: "--name-only --tags --always --no-undefined --refs= --exclude="},
	"for-each-ref":  {options: refOptions + "--count="},
	"show-ref":      {options: "--head --heads --branches --tags -d --dereference -s --hash? --abbrev? --verify -q --quiet"},
	"cherry":        {options: "-v --abbrev?"},
	"check-ignore":  {options: "-q --quiet -v --verbose -n --non-matching"},
	"check-attr":    {options: "-a --all --cached"},
	"count-objects": {options: "-v --verbose -H --human-readable"},
	"version":       {},

	"branch":         {mixed: true, options: refOptions + "-l --list -a --all -r --remotes -v --verbose --show-current --abbrev? --no-abbrev --no-column"},
	"tag":            {mixed: true, forced: []string{"--list"}, options: refOptions + "-l --list -n? --no-column"},
	"symbolic-ref":   {mixed: true, options: "-q --quiet --short"},
	"remote":         {mixed: true, options: "-v --verbose"},
	"remote get-url": {options: "--push --all"},
	"config":         {mixed: true, options: "-l --list --get --get-all --get-regexp --local --global --name-only"},
	"worktree list":  {options: "-v --verbose --porcelain -z"},
	"stash list":     {content: true, forced: noDiffPrograms, options: diffOptions + formatOptions + "-# -n= --max-count="},
	"stash show":     {content: true, forced: noDiffPrograms, options: diffOptions + "--include-untracked --only-untracked"},
	"reflog show":    {content: true, forced: noDiffPrograms, options: logOptions},
}
