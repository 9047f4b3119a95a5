package claudedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/chars"
)

// A Kind is a kind of file that has a name: its own, or one that it declares.
type Kind struct {
	Folder     string // in .claude, and in a plugin
	Extensions []string
	Nested     bool // it may be in a folder below
	MaxBytes   int64
	// FileNameWins prefers the file with the name to another that declares it.
	FileNameWins bool
}

func (k Kind) has(path string) bool { return slices.Contains(k.Extensions, filepath.Ext(path)) }

// A Loader parses a file, and returns the name that it declares. Messages should
// call the file by the given name.
type Loader[T any] func(file string, content []byte) (value T, declared string, err error)

// maxScannedBytes bounds what is read in search of one declared name.
const maxScannedBytes = 64 << 20

// Find loads the nearest file with a name, which may be PLUGIN:NAME. Its error
// for an unknown name is a [*NotFoundError].
func Find[T any](ctx context.Context, scope Scope, kind Kind, name string, load Loader[T]) (T, error) {
	s := search[T]{ctx: ctx, dir: scope.Dir, kind: kind, load: load}
	for _, f := range scope.folders(kind) {
		if value, found, err := s.in(f, name); found || err != nil {
			return value, err
		}
	}
	pluginName, own := "", name
	if first, _, qualified := strings.Cut(name, ":"); qualified && first != "" {
		pluginName, own = first, name[strings.LastIndex(name, ":")+1:] // folders may stand between
	}
	folders := scope.pluginFolders(kind, pluginName)
	for _, f := range folders {
		if value, found, err := s.in(f, own); found || err != nil {
			return value, err
		}
	}
	if len(folders) == 0 && scope.Personal {
		s.missing.Plugin = pluginName
	}
	return *new(T), &s.missing
}

type search[T any] struct {
	ctx     context.Context
	dir     string
	kind    Kind
	load    Loader[T]
	scanned int
	missing NotFoundError
}

// in looks in one folder.
func (s *search[T]) in(f folder, name string) (value T, found bool, err error) {
	paths, err := f.list(s.kind)
	if errors.Is(err, errUnopened) { // as for a link out of the project, which must not hide the places beyond it
		s.missing.Passed = append(s.missing.Passed, err.Error())
		return value, false, nil
	} else if err != nil {
		return value, false, err
	}
	// Of the folders above, only those that hold something are worth a mention.
	if (len(paths) > 0 || !strings.HasPrefix(f.label, "..")) && !slices.Contains(s.missing.Places, f.label) {
		s.missing.Places = append(s.missing.Places, f.label)
	}
	namesake := slices.IndexFunc(paths, func(path string) bool {
		return name == stem(path) || name == filepath.Base(path) || name == path || filepath.Join(s.dir, name) == path
	})
	var namesakeErr error
	if namesake >= 0 { // most often it is the one, and no other need be read
		var declared string
		if value, declared, namesakeErr = s.read(f, paths[namesake]); declared == name || s.kind.FileNameWins {
			return value, true, namesakeErr
		}
	}
	for _, path := range paths {
		if s.ctx.Err() != nil {
			return value, false, context.Cause(s.ctx)
		}
		if s.scanned > maxScannedBytes {
			return value, false, fmt.Errorf("%s is too large to search by declared name; give the file's name", f.label)
		}
		other, declared, err := s.read(f, path)
		if declared == name && name != "" {
			return other, true, err
		}
		s.missing.add(f, path, declared, err)
	}
	return value, namesake >= 0, namesakeErr
}

func (s *search[T]) read(f folder, path string) (value T, declared string, err error) {
	content, err := f.read(path, s.kind.MaxBytes)
	if err != nil {
		return value, "", fmt.Errorf("cannot read %s: %w", f.name(path), err)
	}
	s.scanned += len(content)
	return s.load(f.name(path), content)
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// A NotFoundError says where a search looked, and what it found instead. It
// matches [fs.ErrNotExist].
type NotFoundError struct {
	Places []string
	Known  []string // quoted, and ready to show
	Passed []string // why some places were passed over
	Plugin string   // one that was named, and is nowhere
}

func (e *NotFoundError) add(f folder, path, declared string, err error) {
	remark := ""
	if err != nil {
		remark = " (which does not load)"
	}
	if declared == "" {
		declared = stem(path)
	}
	if f.plugin != "" {
		declared = f.plugin + ":" + declared
	}
	e.Known = append(e.Known, fmt.Sprintf("%q%s", chars.Head(declared, 80), remark))
}

// Is implements [errors.Is].
func (*NotFoundError) Is(target error) bool { return target == fs.ErrNotExist }

// Error reads on from "it is not", or "no workflow is saved".
func (e *NotFoundError) Error() string {
	const listed = 30
	has, verb := "none", "has"
	if len(e.Known) > 0 {
		has = strings.Join(e.Known[:min(len(e.Known), listed)], ", ")
	}
	if len(e.Known) > listed {
		has += fmt.Sprintf(" and %d more", len(e.Known)-listed)
	}
	if len(e.Places) > 1 {
		verb = "have"
	}
	text := fmt.Sprintf("in %s, which %s %s", strings.Join(e.Places, " or "), verb, has)
	if len(e.Places) == 0 {
		text = "in any folder that can be read"
	}
	for _, why := range e.Passed {
		text += "; " + why
	}
	if e.Plugin != "" {
		text += fmt.Sprintf("; and no plugin %.80q is installed, or holds the workflow's file", e.Plugin)
	}
	return text
}
