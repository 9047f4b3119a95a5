package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/corral-run/corral/internal/chars"
)

const (
	savedFolder     = ".claude/workflows"
	maxSavedFiles   = 1000
	maxSavedBytes   = 16 << 20 // of one file; the engine's own limit applies afterwards
	maxScannedBytes = 64 << 20 // of all that are read to find one meta.name
)

// SavedWorkflows resolves names from the .js and .mjs files in
// dir/.claude/workflows: by file name, with or without its extension, or else
// by meta.name; a path to one of them will also do. It reads only regular
// files, and nothing outside dir. The error for an unknown name lists the
// known ones, and matches [fs.ErrNotExist].
func SavedWorkflows(dir string) Resolver {
	return func(ctx context.Context, name string) (Workflow, error) {
		root, err := os.OpenRoot(filepath.Clean(dir))
		if err != nil {
			return Workflow{}, savedFolderError(name, err)
		}
		defer root.Close()
		files, err := listSaved(root)
		if err != nil {
			return Workflow{}, savedFolderError(name, err)
		}
		named := func(file string) bool {
			path := filepath.Join(savedFolder, file)
			return name == file || name == fileStem(file) || filepath.Clean(name) == path || name == filepath.Join(dir, path)
		}
		if i := slices.IndexFunc(files, named); i >= 0 {
			workflow, _, err := loadSaved(root, files[i])
			return workflow, err
		}
		return findByMetaName(ctx, root, files, name)
	}
}

func savedFolderError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return &unknownWorkflowError{name: name}
	}
	return fmt.Errorf("cannot read %s: %w", savedFolder, withoutPath(err))
}

// withoutPath keeps the host's paths out of what a script can catch.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// openSaved does not wait for a writer if path is a named pipe.
func openSaved(root *os.Root, path string) (*os.File, error) {
	return root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func listSaved(root *os.Root) ([]string, error) {
	folder, err := openSaved(root, savedFolder)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(maxSavedFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > maxSavedFiles {
		return nil, fmt.Errorf("it has more than %d entries", maxSavedFiles)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool {
		return filepath.Ext(name) != ".js" && filepath.Ext(name) != ".mjs"
	}), nil
}

// loadSaved also returns how many bytes it read.
func loadSaved(root *os.Root, file string) (Workflow, int, error) {
	path := savedFolder + "/" + file
	source, err := readSaved(root, path)
	if err != nil {
		return Workflow{}, len(source), fmt.Errorf("cannot read %s: %w", path, withoutPath(err))
	}
	workflow, err := Load(file, source)
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Message = path + ": " + refusal.Message
	}
	return workflow, len(source), err
}

func readSaved(root *os.Root, path string) ([]byte, error) {
	f, err := openSaved(root, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxSavedBytes:
		return nil, fmt.Errorf("it has more than %d bytes", maxSavedBytes)
	}
	return io.ReadAll(io.LimitReader(f, info.Size()))
}

func findByMetaName(ctx context.Context, root *os.Root, files []string, name string) (Workflow, error) {
	unknown := &unknownWorkflowError{name: name}
	scanned := 0
	for _, file := range files {
		if ctx.Err() != nil {
			return Workflow{}, context.Cause(ctx)
		}
		if scanned > maxScannedBytes {
			return Workflow{}, fmt.Errorf("%s is too large to search by meta.name; give the workflow's file name", savedFolder)
		}
		workflow, size, err := loadSaved(root, file)
		scanned += size
		switch {
		case err != nil:
			unknown.known = append(unknown.known, fmt.Sprintf("%q (which does not load)", fileStem(file)))
		case workflow.Meta.Name == name:
			return workflow, nil
		default:
			unknown.known = append(unknown.known, fmt.Sprintf("%q", chars.Head(workflow.Meta.Name, 80)))
		}
	}
	return Workflow{}, unknown
}

type unknownWorkflowError struct {
	name  string
	known []string
}

func (e *unknownWorkflowError) Is(target error) bool { return target == fs.ErrNotExist }

func (e *unknownWorkflowError) Error() string {
	const listed = 30
	has := "none"
	if len(e.known) > 0 {
		has = strings.Join(e.known[:min(len(e.known), listed)], ", ")
	}
	if len(e.known) > listed {
		has += fmt.Sprintf(" and %d more", len(e.known)-listed)
	}
	return fmt.Sprintf("no workflow named %q is saved in %s, which has %s", chars.Head(e.name, 80), savedFolder, has)
}
