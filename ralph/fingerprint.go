package ralph

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

// fingerprint is the Fingerprint of loop.js.
type fingerprint struct {
	// Digest differs if a file was added, removed or changed.
	Digest string `json:"digest"`
	// ChangedAt is a time, in milliseconds since 1970, after which nothing was modified.
	ChangedAt int64 `json:"changedAt"`
}

// fingerprintFunction fails for a workspace that it cannot see all of, which the
// script takes for one that has changed.
var fingerprintFunction = engine.Function{
	Name: "fingerprint", ReadOnly: true, Timeout: time.Minute,
	Run: func(ctx context.Context, call engine.Call, _ json.RawMessage) (json.RawMessage, error) {
		taken, err := takeFingerprint(ctx, call.Parent.Dir, surveyLimits{entries: 500_000, contentBytes: 32 << 20})
		return jsontext.Marshal(taken), err
	},
}

// surveyLimits are what a survey may still look at.
type surveyLimits struct {
	entries      int
	contentBytes int64
}

// A survey walks a workspace. It follows no link, and runs no program, not even git.
type survey struct {
	left   surveyLimits
	digest hash.Hash
	buffer []byte
	latest time.Time
}

func takeFingerprint(ctx context.Context, dir string, limits surveyLimits) (fingerprint, error) {
	if dir == "" {
		return fingerprint{}, errors.New("the loop has no directory")
	}
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return fingerprint{}, err
	}
	s := survey{left: limits, digest: sha256.New(), buffer: make([]byte, 32<<10)}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch s.left.entries--; {
		case s.left.entries < 0:
			return errors.New("the workspace has too many files to compare")
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrPermission) && path != root: // such as a database's folder
			return nil
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			// Even git status writes in here, so only commits and checkouts count.
			s.add(filepath.Join(path, "HEAD"))
			s.add(filepath.Join(path, "logs", "HEAD"))
			return fs.SkipDir
		}
		s.add(path)
		return nil
	})
	return fingerprint{hex.EncodeToString(s.digest.Sum(nil)), s.latest.UnixMilli()}, err
}

// add takes in a file, if it is there. While the limit lasts, a small one goes by
// its content, so that writing the same again is no change. Others go by their time.
func (s *survey) add(path string) {
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	if at := latestBehind(info.ModTime()); at.After(s.latest) {
		s.latest = at
	}
	fmt.Fprintf(s.digest, "%q %v\n", path, info.Mode())
	if info.IsDir() {
		return
	}
	fmt.Fprintln(s.digest, info.Size())
	if !s.addContent(path, info) {
		fmt.Fprintln(s.digest, info.ModTime().UnixNano())
	}
}

func (s *survey) addContent(path string, info fs.FileInfo) bool {
	const largest, costOfOpening = 1 << 20, 4 << 10
	cost := info.Size() + costOfOpening
	if !info.Mode().IsRegular() || info.Size() > largest || cost > s.left.contentBytes {
		return false
	}
	s.left.contentBytes -= cost
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.CopyBuffer(s.digest, io.LimitReader(file, info.Size()), s.buffer)
	return err == nil
}

// latestBehind is the latest that a change with the given time can really have been
// made. File systems use a clock that lags by a tick, and some keep only even seconds.
func latestBehind(modified time.Time) time.Time {
	if modified.Nanosecond() == 0 {
		return modified.Add(2 * time.Second)
	}
	return modified.Add(20 * time.Millisecond)
}
