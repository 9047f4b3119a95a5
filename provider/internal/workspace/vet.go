package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// media are the kinds of binary file that a model can look at.
var media = []string{".gif", ".jpeg", ".jpg", ".pdf", ".png", ".webp"}

// Vet says why another program may not read or write a file for the agent. It
// passes what [Workspace.ReadFile] would give, pictures, PDFs, and a permitted
// name that has no file yet. Its error wraps the reason, which has no path in it.
func (w *Workspace) Vet(name string) error {
	_, err := w.ReadFile(name)
	if errors.Is(err, errBinary) && slices.Contains(media, strings.ToLower(filepath.Ext(name))) {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		_, err = w.resolve(name) // which fails on a link that leads nowhere
	}
	return err
}

// OffLimits reports whether err refuses a file as a matter of policy.
func OffLimits(err error) bool {
	return errors.Is(err, ErrSecret) || errors.Is(err, ErrOutside) || errors.Is(err, errGit)
}
