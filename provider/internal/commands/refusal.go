package commands

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/secret"
)

// A Refusal is the error for a line that the policy does not allow.
type Refusal struct {
	// Reason tells the model what was refused, and what to do instead.
	Reason string
	// Note tells the user, and names the flag that would allow it, if one should.
	// Equal notes are counted, so it has no arguments, which could also be secret.
	Note string
}

func (r *Refusal) Error() string { return r.Reason }

// needsShell refuses what no pattern can allow. What is a fixed phrase for the note.
func needsShell(what, reason string, args ...any) error {
	return &Refusal{
		Reason: fmt.Sprintf(reason, args...),
		Note:   "an agent was refused " + what + "; --allow-shell would allow it",
	}
}

// SecretNote tells the user that a secret file was refused. It names no flag,
// since that refusal is no mistake in the settings.
const SecretNote = "an agent was refused a file that may hold secrets"

func secretFile(name string) error {
	return &Refusal{Reason: fmt.Sprintf("%.200q may hold secrets, and is off limits", name), Note: SecretNote}
}

func outside(name string) error {
	return needsShell("a path outside its directory", "%.200q is outside the working directory", name)
}

func denied(args []string) error {
	name := commandName(args)
	return &Refusal{
		Reason: fmt.Sprintf("this use of %q is denied to you; do without it", name),
		Note:   fmt.Sprintf("an agent was refused the command %q, which its tools or disallowedTools rule out", name),
	}
}

// notGranted refuses a command that a pattern could allow. Why may be nil.
func (p Policy) notGranted(args []string, why error) error {
	name := commandName(args)
	// The argument of a subcommand, as in "go test ./secrets", is seldom a file to show.
	if operands := withoutAssignments(args)[1:]; !strings.Contains(name, " ") {
		if i := slices.IndexFunc(operands, secret.IsPath); i >= 0 {
			return secretFile(operands[i])
		}
	}
	r := &Refusal{
		Reason: fmt.Sprintf("the command %q is not allowed. %s", name, p.Describe()),
		Note:   fmt.Sprintf("an agent was refused the command %q; --allow-command '%s:*' would allow it", name, name),
	}
	if why != nil {
		r.Reason = fmt.Sprintf("%s: %v. %s", name, why, p.Describe())
	}
	if p.Only != nil && !matchesAny(p.Only, args) {
		r.Note = fmt.Sprintf("an agent was refused the command %q, which is not among its agent type's tools", name)
	}
	if slices.Contains(fileReaders, path.Base(name)) {
		r.Reason = "To read, list or search files, use your file tools. " + r.Reason
		r.Note = fmt.Sprintf("an agent was refused the command %q, and told to use its file tools", name)
	}
	return r
}

// fileReaders do what an agent's file tools do. A pattern for one would also open
// the secret files, so no note suggests it.
var fileReaders = strings.Fields("cat head tail less more nl wc sed ls find tree grep egrep rg")

// withSubcommands are programs whose first argument is a subcommand. That of any other could be a secret.
var withSubcommands = strings.Fields(`git gh glab go cargo npm pnpm yarn bun deno npx pip pip3 uv poetry bundle composer
	make just mvn gradle dotnet swift mix docker podman kubectl helm terraform`)

// commandName returns the program and its subcommand, in characters that are safe to show and to paste.
func commandName(args []string) string {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	plain := func(word, characters string) bool {
		return word != "" && len(word) <= 40 && word[0] != '-' && strings.Trim(word, characters) == ""
	}
	args = withoutGitFlags(withoutAssignments(args))
	if len(args) == 0 || !plain(strings.ToLower(args[0]), letters+"0123456789-_./+") {
		return "?"
	}
	if len(args) > 1 && slices.Contains(withSubcommands, path.Base(args[0])) && plain(args[1], letters+"-") {
		return args[0] + " " + args[1]
	}
	return args[0]
}
