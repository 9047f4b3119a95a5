package audit

import (
	"errors"
	"fmt"
)

// Validate checks that records could have been written by runs, which may be
// interleaved. A run's tail may be missing.
func Validate(records []Record) error {
	type key struct{ tenant, runID string }
	runs := map[key]*runState{}
	for i, r := range records {
		k := key{r.Tenant, r.RunID}
		if runs[k] == nil {
			runs[k] = &runState{agents: map[int]bool{}}
		}
		if err := runs[k].step(r); err != nil {
			return fmt.Errorf("record %d (run %q): %w", i+1, r.RunID, err)
		}
	}
	return nil
}

type runState struct {
	started, ended bool
	agents         map[int]bool // by seq; true while open
	open           int
}

func (s *runState) step(r Record) error {
	isOpen, seen := s.agents[r.Seq]
	switch {
	case r.Version != Version:
		return fmt.Errorf("format version %d is not the supported %d", r.Version, Version)
	case r.RunID == "":
		return errors.New("no run id")
	case s.ended:
		return fmt.Errorf("%q after run-end", r.Type)
	case r.Type == RunStart && s.started:
		return errors.New("a second run-start")
	case r.Type == RunStart:
		s.started = true
	case !s.started:
		return fmt.Errorf("%q before run-start", r.Type)
	case r.Type == AgentStart && r.Seq < 1:
		return fmt.Errorf("agent-start with seq %d", r.Seq)
	case r.Type == AgentStart && seen:
		return fmt.Errorf("a second agent-start for agent %d", r.Seq)
	case r.Type == AgentStart:
		s.agents[r.Seq] = true
		s.open++
	case r.Type == AgentEnd && !isOpen:
		return fmt.Errorf("agent-end for agent %d, which is not running", r.Seq)
	case r.Type == AgentEnd:
		s.agents[r.Seq] = false
		s.open--
	case r.Type == RunEnd && s.open > 0:
		return fmt.Errorf("run-end while agents are running (%d)", s.open)
	case r.Type == RunEnd:
		s.ended = true
	default:
		return fmt.Errorf("unknown type %q", r.Type)
	}
	return nil
}
