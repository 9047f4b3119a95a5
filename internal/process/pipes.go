package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// pipes carries a command's input and output. Package exec would do it, but
// its Wait lasts until every process that inherited a pipe has closed it.
type pipes struct {
	ours, theirs []*os.File
	copying      sync.WaitGroup
}

func (p *pipes) connect(cmd *exec.Cmd, c Command, fail func(error)) (err error) {
	if cmd.Stdin, err = p.input(c.Stdin); err != nil {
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

func (p *pipes) input(text string) (io.Reader, error) {
	if text == "" {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.ours, p.theirs = append(p.ours, w), append(p.theirs, r)
	p.copying.Go(func() {
		defer w.Close()
		_, _ = w.WriteString(text) // the command need not read it
	})
	return r, nil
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
	for _, f := range p.ours {
		_ = f.SetDeadline(time.Now()) // fails on a closed pipe, and on Windows, where no holder survives
	}
	p.copying.Wait()
}
