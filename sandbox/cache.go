package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"

	"github.com/corral-run/corral/sandbox/internal/rewrite"
)

// cacheVersion names the folder, and so the format, of the cache: a metered program
// and wazero's own files, each with an empty file beside it whose name carries its checksum.
const cacheVersion = "v2"

const (
	programFile = "program"
	sealMark    = ".crc-"
)

// compileCached meters and compiles through the cache in dir. The cache holds machine
// code, so it is used only if nobody else could have written it. wazero checks
// only part of a file, so each is sealed with a checksum of the whole.
func compileCached(wasm []byte, opts rewrite.Options, dir string) (*Image, error) {
	if dir == "" {
		return nil, errors.New("no cache")
	}
	dir = filepath.Join(dir, cacheVersion)
	if err := makePrivate(dir); err != nil {
		return nil, err
	}
	// A folder for each module, so that what other versions left is not read.
	dir = filepath.Join(dir, rewrite.Fingerprint(wasm, opts))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	sound := map[string]bool{}
	err := eachCached(dir, func(path string) error {
		if seal, err := sealOf(path); err == nil && exists(seal) {
			sound[path] = true
			return nil
		}
		return os.Remove(path)
	})
	if err != nil {
		return nil, err
	}
	var p program
	if path := filepath.Join(dir, programFile); sound[path] {
		p, err = readProgram(path)
	} else if p, err = meter(wasm, opts); err == nil {
		_ = p.write(path) // if that fails, it is metered again next time
	}
	if err != nil {
		return nil, err
	}
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	img, err := p.compile(cache)
	if err != nil {
		return nil, errors.Join(err, cache.Close(context.Background()))
	}
	// A file that stays unsealed is compiled again next time.
	_ = eachCached(dir, func(path string) error {
		if sound[path] {
			return nil
		}
		seal, err := sealOf(path)
		if err != nil {
			return err
		}
		return os.WriteFile(seal, nil, 0o600)
	})
	return img, nil
}

// write stores the length of the data, the data and the module. Other processes see all of that or none.
func (p program) write(path string) error {
	f, err := os.CreateTemp(filepath.Dir(path), "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(slices.Concat(binary.AppendUvarint(nil, uint64(len(p.data))), p.data, p.wasm))
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func readProgram(path string) (program, error) {
	contents, err := os.ReadFile(path)
	if err != nil {
		return program{}, err
	}
	size, n := binary.Uvarint(contents)
	if n <= 0 || size > uint64(len(contents)-n) {
		return program{}, io.ErrUnexpectedEOF
	}
	return program{data: contents[n:][:size], wasm: contents[n:][size:]}, nil
}

// eachCached visits the files that are finished.
func eachCached(dir string, visit func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(entry.Name(), ".") {
			return err
		}
		if !entry.Type().IsRegular() {
			return os.Remove(path)
		}
		return visit(path)
	})
}

func sealOf(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%s%s%08x", path, sealMark, sum.Sum32()), err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// makePrivate makes dir, or empties it if others could have written to it.
func makePrivate(dir string) error {
	if info, err := os.Lstat(dir); err == nil && !isPrivate(info) {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o700)
}
