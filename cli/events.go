package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
)

// An eventLog is the file of --events. A nil one discards them.
type eventLog struct {
	file    *os.File
	replace bool // what the file holds, once a run starts

	// The engine stops waiting for a stalled write, so close can overlap one.
	err     atomic.Pointer[error]
	writing atomic.Bool
}

func (a *app) openEventLog(path string, inputs []string) (*eventLog, error) {
	switch path {
	case "":
		return nil, nil
	case "-":
		return nil, errors.New("--events needs a file: standard output is for the value")
	}
	// Opening a named pipe waits for its reader.
	file, err := await(a.ctx, 0, func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600) })
	if err != nil {
		return nil, fmt.Errorf("--events: %w", err)
	}
	info := stat(file)
	regular := info != nil && info.Mode().IsRegular()
	for _, input := range inputs {
		if other, err := os.Stat(input); err == nil && regular && os.SameFile(info, other) {
			file.Close()
			return nil, fmt.Errorf("--events would overwrite %s, which the run is read from", input)
		}
	}
	return &eventLog{file: file, replace: regular && !sameFile(file, a.stdout) && !sameFile(file, a.stderr)}, nil
}

func (l *eventLog) write(e engine.Event) {
	if l == nil || l.err.Load() != nil {
		return
	}
	l.writing.Store(true)
	defer l.writing.Store(false)
	line, err := json.Marshal(e)
	if err == nil && l.replace && e.Type == engine.EventStart {
		err = os.Truncate(l.file.Name(), 0)
	}
	if err == nil {
		_, err = l.file.Write(append(progress.CleanJSON(line), '\n'))
	}
	if err != nil {
		l.err.Store(&err)
	}
}

// close returns a note on the first thing that went wrong, if anything did.
func (l *eventLog) close() (notes []string) {
	if l == nil {
		return nil
	}
	var err error
	if first := l.err.Load(); first != nil {
		err = *first
	} else if l.writing.Load() {
		err = errors.New("its reader stalled")
	}
	if err = cmp.Or(err, l.file.Close()); err != nil {
		return []string{fmt.Sprintf("the events file is incomplete: %v", err)}
	}
	return nil
}
