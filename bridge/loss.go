package bridge

import "github.com/corral-run/corral/quickjs"

// A Loss is an error that the script was never given, and that did not end it.
type Loss struct {
	Kind LossKind
	// Message is at most about a kilobyte, such as "ReferenceError: x is not defined".
	Message string
	// At is where the error was made. For an item that threw something with no
	// stack, it is where the item's function or stage begins. Its Line is 0 if
	// neither is known.
	At quickjs.Position
}

// A LossKind says what swallowed an error.
type LossKind int

// The kinds of [Loss], in the order of hooks.js.
const (
	ParallelItem LossKind = iota // a function given to parallel() threw, and its item is null
	PipelineItem                 // a stage of pipeline() threw, and its item is null
	Rejection                    // a promise was rejected, and never got a handler
)

func (s *Script) lostRejection(thrown quickjs.Thrown) {
	s.cfg.OnLoss(Loss{Rejection, thrown.Message, thrown.At})
}

func (r request) lostItem() {
	if r.cfg.OnLoss == nil {
		return
	}
	thrown := r.vm.Describe(r.a)
	if thrown.At.Line == 0 {
		origin, _ := r.vm.String(r.c, maxMessage)
		thrown.At, _ = quickjs.Locate(origin)
	}
	kind := ParallelItem
	if LossKind(integer(r.b)) == PipelineItem {
		kind = PipelineItem
	}
	r.cfg.OnLoss(Loss{kind, thrown.Message, thrown.At})
}
