package agentspec

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/claudedir"
	"github.com/corral-run/corral/provider/internal/workspace"
)

const preamble = "You are one step of an automated workflow. A program reads your answer, and no person does: " +
	"give the answer alone, in the form that the task asks for, with no greeting, question or offer of more. " +
	"If you could not do the task, say so plainly rather than report that you found nothing."

// noteFiles are where a project tells agents how to work in it.
var noteFiles = []string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"}

// maxNotesBytes bounds what the project's notes add to every model call.
const maxNotesBytes = 64 << 10

// instructions returns the system prompt's text for a child of a type.
func instructions(scope claudedir.Scope, def Definition, note func(string)) string {
	parts := slices.Concat([]string{preamble}, projectNotes(scope, note), []string{def.Instructions})
	return strings.ToValidUTF8(strings.TrimSpace(strings.Join(parts, "\n\n")), "\ufffd")
}

// projectNotes reads the notes of each directory from the project's top down. It
// does so as an agent would, so a link to a secret or out of the project gives nothing.
func projectNotes(scope claudedir.Scope, note func(string)) (parts []string) {
	project := scope.Project()
	top := project[len(project)-1]
	files, err := workspace.Open(top)
	if err != nil {
		return nil // starting the child will fail, and say why
	}
	defer files.Close()

	var seen []string // one file is often a link to the other, or a copy
	room := maxNotesBytes
	for _, dir := range project { // the nearest have the first claim on the room
		var own []string
		for _, name := range noteFiles {
			path, _ := filepath.Rel(top, filepath.Join(dir, name))
			text, err := files.ReadFile(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				note(fmt.Sprintf("agents were not given the project's notes in %v", err))
			}
			text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
			if text == "" || slices.Contains(seen, text) {
				continue
			}
			if seen = append(seen, text); len(text) > room {
				text = text[:room] + "\n[cut short: the file has the rest]"
				note(fmt.Sprintf("agents were given only the start of %q: the project's notes are over %d KiB", path, maxNotesBytes>>10))
			}
			room = max(room-len(text), 0)
			own = append(own, fmt.Sprintf("The project's notes for agents, from %s:\n\n%s", filepath.ToSlash(path), text))
		}
		parts = append(own, parts...)
	}
	return parts
}
