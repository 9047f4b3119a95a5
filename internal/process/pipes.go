package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// pipes carries a command's input and output. Package exec would do it, but
// its Wait lasts until every process that inherited a pipe has closed it.
type pipes struct {
	ours, theirs []*os.File
	stdin        *os.File // our end, if the command has input
	copying      sync.WaitGroup
}

func (p *pipes) connect(cmd *exec.Cmd, c Command, fail func(error)) (err error) {
	if cmd.Stdin, err = p.input(c); err != nil {
		return err
	}
	if cmd.Stdout, err = p.output(c.Stdout, fail); err != nil {
		return err
	}
	if c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = p.output(c.Stderr, fail)
	return err
}

func (p *pipes) input(c Command) (io.Reader, error) {
	if c.Input == nil && c.Stdin == "" {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.stdin, p.theirs = w, append(p.theirs, r)
	return r, nil
}

// feed gives a started command its input, which it need not read.
func (p *pipes) feed(c Command) {
	if p.stdin == nil {
		return
	}
	input := c.Input
	if input == nil {
		input = strings.NewReader(c.Stdin)
	}
	go func() {
		defer p.stdin.Close()
		_, _ = io.Copy(p.stdin, input)
	}()
}

func (p *pipes) output(dst io.Writer, fail func(error)) (io.Writer, error) {
	if dst == nil {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.ours, p.theirs = append(p.ours, r), append(p.theirs, w)
	p.copying.Go(func() {
		defer r.Close()
		_, err := io.Copy(dst, r)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = drain(dst, r)
		}
		if err != nil {
			fail(err)
		}
	})
	return w, nil
}

func (p *pipes) closeChildEnds() {
	for _, f := range p.theirs {
		f.Close()
	}
}

// finish delivers what the command wrote, without waiting for more.
func (p *pipes) finish() {
	if p.stdin != nil {
		p.stdin.Close()
	}
	for _, f := range p.ours {
		_ = f.SetDeadline(time.Now()) // fails on a closed pipe, and on Windows, where no holder survives
	}
	p.copying.Wait()
}
