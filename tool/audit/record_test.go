package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// steps spells a run: "(" and ")" start and end it, and "+1" and "-1" its first agent.
func steps(runID, spelling string) []Record {
	var records []Record
	for step := range strings.FieldsSeq(spelling) {
		seq, _ := strconv.Atoi(step[1:])
		kind := map[byte]Type{'(': RunStart, ')': RunEnd, '+': AgentStart, '-': AgentEnd}[step[0]]
		records = append(records, Record{Version: Version, RunID: runID, Type: kind, Seq: seq})
	}
	return records
}

func TestValidate(t *testing.T) {
	whole := steps("a", "( +2 +1 -2 -1 )")
	for n := range len(whole) + 1 {
		assert.NoError(t, Validate(whole[:n]))
	}
	assert.NoError(t, Validate(append(steps("b", "( +1"), whole...)), "runs are judged apart")

	for spelling, want := range map[string]string{
		"( (":        "second run-start",
		"( +1 +1":    "second agent-start",
		"( +1 -1 +1": "second agent-start",
		"( -1":       "not running",
		"( +1 -1 -1": "not running",
		"( +1 )":     "agents are running",
		"( ) +1":     "after run-end",
		"( ) )":      "after run-end",
		"( ) (":      "after run-end",
		"+1":         "before run-start",
		"( +0":       "seq 0",
		"( ?":        "unknown type",
	} {
		assert.ErrorContains(t, Validate(steps("a", spelling)), want, spelling)
	}
}

// record plays a run of some agents to a sink.
func record(sink Sink, tenant, runID string, agents int) {
	rec := NewRecorder(sink, slog.New(slog.DiscardHandler), engine.Parent{ID: "p", Tenant: tenant}, "")
	emit := func(e engine.Event) {
		e.RunID, e.Time = runID, time.Now()
		rec.OnEvent(e)
	}
	emit(engine.Event{Type: engine.EventStart, Meta: &engine.Meta{Name: "name", Description: "SECRET"}})
	for seq := 1; seq <= agents; seq++ {
		emit(engine.Event{Type: engine.EventAgentStart, Seq: seq, Label: "SECRET", Unlabelled: true, Phase: new(strings.Repeat("phase ", 50))})
		emit(engine.Event{Type: engine.EventLog, Message: "SECRET"})
		emit(engine.Event{Type: engine.EventAgentEnd, Seq: seq, Outcome: engine.OutcomeFailed, Message: "SECRET"})
	}
	emit(engine.Event{Type: engine.EventEnd, StopReason: engine.Errored, Code: engine.ErrScript, AgentsStarted: agents, Message: "SECRET"})
}

func TestRecordsHoldNoContentAndBoundedNames(t *testing.T) {
	var got []Record
	record(SinkFunc(func(r Record) error { got = append(got, r); return nil }), "t", "r", 1)
	require.Len(t, got, 4)
	assert.NotContains(t, fmt.Sprintf("%+v", got), "SECRET")
	assert.Len(t, []rune(got[1].Phase), maxTextChars)
	assert.Equal(t, engine.ErrScript, got[3].Code)
}

func TestALabelThatTheScriptGaveIsRecorded(t *testing.T) {
	var got Record
	sink := SinkFunc(func(r Record) error { got = r; return nil })
	NewRecorder(sink, slog.Default(), engine.Parent{}, "").OnEvent(engine.Event{Type: engine.EventAgentStart, Seq: 1, Label: "scan"})
	assert.Equal(t, "scan", got.Label)
}

func TestAFailedAppendLeavesAValidPrefix(t *testing.T) {
	for failAt := range 6 {
		for _, fail := range []func() error{func() error { return errors.New("disk full") }, func() error { panic("sink") }} {
			var got []Record
			calls := 0
			record(SinkFunc(func(r Record) error {
				if calls++; calls == failAt+1 {
					return fail()
				}
				got = append(got, r)
				return nil
			}), "t", "r", 2)
			assert.Len(t, got, failAt)
			assert.NoError(t, Validate(got))
		}
	}
}

func TestTheSampleOfFormat1IsWhatIsWritten(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	var records []Record
	for line := range bytes.Lines(sample) {
		var r Record
		require.NoError(t, json.Unmarshal(line, &r))
		again, err := json.Marshal(r)
		require.NoError(t, err)
		assert.JSONEq(t, string(line), string(again))
		records = append(records, r)
	}
	require.NotEmpty(t, records)
	assert.NoError(t, Validate(records))
}
