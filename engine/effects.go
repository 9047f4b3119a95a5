package engine

// effects are a run's calls of functions that must not run twice. The run's lock guards them.
type effects struct {
	underway int
	done     chan struct{} // nil until they are held back
}

// HoldEffects lets no more functions with effects start, and returns a channel that is
// closed once none is under way. It is for a host that is about to interrupt the run:
// one that is stopped halfway could only be reported as "may or may not have happened".
func (r *Run) HoldEffects() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := &r.functions.effects
	if e.done == nil {
		if e.done = make(chan struct{}); e.underway == 0 {
			close(e.done)
		}
	}
	return e.done
}

// beginEffect reports whether one may start.
func (r *Run) beginEffect() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := &r.functions.effects
	if e.done == nil {
		e.underway++
	}
	return e.done == nil
}

func (r *Run) endEffect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := &r.functions.effects
	if e.underway--; e.underway == 0 && e.done != nil {
		close(e.done)
	}
}
