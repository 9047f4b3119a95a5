//go:build !unix

package codex

import (
	"context"
	"errors"
	"sync"
)

// start is not reached: no agent is confined where there are no named pipes.
func (r relay) start(context.Context, *sync.WaitGroup) error { return errors.ErrUnsupported }
