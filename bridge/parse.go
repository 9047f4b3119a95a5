package bridge

import (
	"errors"

	"github.com/corral-run/corral/quickjs"
	"github.com/corral-run/corral/sandbox"
)

// A Cache keeps parsed scripts by their text. Whoever shares one can tell from
// the time that it saves which scripts the others have run.
type Cache interface {
	// Recall returns what Keep was last given, or nil.
	Recall(body string) any
	Keep(body string, parsed any, bytes int64)
}

// parsed is a guest that has parsed a script, and run none of it. Nothing else
// has entered it yet, so it depends on the script's text alone.
type parsed struct {
	guest *sandbox.Checkpoint
	body  quickjs.Value
}

const (
	// A script shorter than this parses in little more time than its guest takes to
	// copy. So it is only noted at first, as [seenOnce], and copied if it comes again.
	shortScript = 2 << 10
	// largestKept bounds the heap of a guest that is copied, since copying is not metered.
	largestKept = 8 << 20
)

type seenOnce struct{}

// load leaves the guest's heap and its charge the same whether or not the cache has
// the script. If the kept guest is too large for the limits, parsing finds out why.
func (s *Script) load(body string) error {
	cache := s.cfg.Cache
	if cache == nil {
		return s.parse(body)
	}
	kept := cache.Recall(body)
	if known, ok := kept.(parsed); ok && s.vm.Restore(known.guest) {
		s.body = known.body
		return nil
	}
	if err := s.parse(body); err != nil {
		return err
	}
	if kept == nil && len(body) < shortScript {
		cache.Keep(body, seenOnce{}, 0)
	} else if s.vm.Growth() <= largestKept {
		guest := s.vm.Checkpoint()
		cache.Keep(body, parsed{guest, s.body}, guest.Size())
	}
	return nil
}

func (s *Script) parse(body string) (err error) {
	s.body, err = s.vm.CompileBody(body, 0)
	if syntax, ok := errors.AsType[*quickjs.SyntaxError](err); ok {
		return &Fault{Code: codeScriptParse, Message: syntax.Message, At: syntax.Position}
	}
	return err
}
