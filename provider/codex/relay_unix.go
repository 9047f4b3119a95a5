//go:build unix

package codex

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/corral-run/corral/internal/process"
)

// maxCalls is how many commands a relay runs at once. More wait for a ticket.
const maxCalls = 16

// start serves the sandbox, in goroutines of helpers, until ctx ends.
func (r relay) start(ctx context.Context, helpers *sync.WaitGroup) error {
	pipes := &pipeSet{ctx: ctx, dir: r.pipes}
	bell, tickets := pipes.create("bell"), pipes.create("tickets")
	if err := errors.Join(pipes.err, r.writeScripts()); err != nil {
		return err
	}
	for range maxCalls {
		helpers.Go(func() {
			for ring := make([]byte, 1); ; {
				if _, err := bell.Read(ring); err != nil {
					return
				}
				r.serve(ctx, tickets)
			}
		})
	}
	return nil
}

// serve answers one ring of the bell.
func (r relay) serve(ctx context.Context, tickets io.Writer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ticket, pipes := rand.Text()[:ticketBytes], &pipeSet{ctx: ctx, dir: r.pipes}
	request, output, end := pipes.create(ticket+".request"), pipes.create(ticket+".output"), pipes.create(ticket+".end")
	_, _ = io.WriteString(tickets, ticket) // even if there are no pipes, so that the script fails and does not wait
	if pipes.err != nil {
		return
	}
	dir, words, err := readRequest(request)
	// The script has opened its ends by now. If it closes them, as in git log | head, writes must fail.
	output, end = pipes.writeOnly(output), pipes.writeOnly(end)
	if err = errors.Join(err, pipes.err); err != nil {
		_ = output.Close()
		fmt.Fprintf(end, "1\n%v\n", err)
		return
	}
	stderr := &process.Tail{Limit: 64 << 10}
	status := r.run(ctx, dir, words, output, stderr)
	_ = output.Close()
	fmt.Fprintf(end, "%s\n%s", status, stderr)
}

// A pipeSet makes named pipes that are closed and removed when ctx ends, which
// also ends any read or write. It keeps the first error, and then gives nil.
type pipeSet struct {
	ctx context.Context
	dir string
	err error
}

// create opens a new pipe in both directions, which never waits for the other side.
func (p *pipeSet) create(name string) *os.File {
	path := filepath.Join(p.dir, name)
	if p.err == nil {
		p.err = unix.Mkfifo(path, 0o600)
	}
	return p.open(path, unix.O_RDWR)
}

func (p *pipeSet) writeOnly(pipe *os.File) *os.File {
	defer pipe.Close()
	return p.open(pipe.Name(), unix.O_WRONLY)
}

// open avoids [os.OpenFile], after which a read on macOS could not be ended.
func (p *pipeSet) open(path string, mode int) *os.File {
	var fd int
	if p.err == nil {
		fd, p.err = unix.Open(path, mode|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if p.err != nil {
		return nil
	}
	pipe := os.NewFile(uintptr(fd), path)
	context.AfterFunc(p.ctx, func() {
		_ = os.Remove(path)
		_ = pipe.Close()
	})
	return pipe
}
