package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/corral-run/corral/bridge"
)

// Limits bound one run. A zero field means the default, never no limit.
type Limits struct {
	MaxConcurrent int // agents at once; 16
	MaxAgents     int // agents in all; 1,000
	MaxCalls      int // all other calls: timers, functions, questions and workflows; 10,000
	MaxFunctions  int // functions at once; 16
	MaxItems      int // items in one parallel() or pipeline(); 4,096

	// Waiting for a core or an agent is free.
	CPUStretch time.Duration // computing without waiting for an agent; 5 s
	CPUTime    time.Duration // computing in all; 60 s
	// Memory counts the script's heap and stacks, and what the host holds for
	// it. The default is 128 MiB, and the range 1 MiB to 1,984 MiB.
	Memory int64

	ScriptBytes int // 1 MiB
	ArgsBytes   int // 16 MiB
	AnswerBytes int // one child's answer; 16 MiB
	OutputBytes int // one prompt, label or result, and all narration together; 4 MiB

	AgentTimeout time.Duration // one agent's running time, after which it is null; 1 h
	MaxWait      time.Duration // waiting out a provider's usage limit, after which the run ends; 10 min
	Grace        time.Duration // how long Close waits for children; 5 s
}

var defaultLimits = Limits{
	MaxConcurrent: 16, MaxAgents: 1000, MaxCalls: 10_000, MaxFunctions: 16, MaxItems: 4096,
	CPUStretch: 5 * time.Second, CPUTime: time.Minute, Memory: 128 << 20,
	ScriptBytes: 1 << 20, ArgsBytes: 16 << 20, AnswerBytes: 16 << 20, OutputBytes: 4 << 20,
	AgentTimeout: time.Hour, MaxWait: 10 * time.Minute, Grace: 5 * time.Second,
}

// largestLimits keep counts and sizes within the guest's 32 bits.
var largestLimits = Limits{
	MaxConcurrent: 1 << 30, MaxAgents: 1 << 30, MaxCalls: 1 << 30, MaxFunctions: 1 << 30, MaxItems: 1 << 30,
	CPUStretch: 1<<63 - 1, CPUTime: 1<<63 - 1, Memory: bridge.MaxGrowth,
	ScriptBytes: 1 << 29, ArgsBytes: 1 << 29, AnswerBytes: 1 << 29, OutputBytes: 1 << 29,
	AgentTimeout: 1<<63 - 1, MaxWait: 1<<63 - 1, Grace: 1<<63 - 1,
}

const leastMemory = 1 << 20

// Lower returns l with the fields that are set in lower, as a run that asked for
// those would have them. It refuses a field that would be raised.
func (l Limits) Lower(lower Limits) (Limits, error) { return lower.resolve(&l, &l) }

// resolve fills the zero fields from defaults, and refuses any above its ceiling.
func (l Limits) resolve(defaults, ceiling *Limits) (Limits, error) {
	err := errors.Join(
		resolve("MaxConcurrent", &l.MaxConcurrent, defaults.MaxConcurrent, 1, ceiling.MaxConcurrent),
		resolve("MaxAgents", &l.MaxAgents, defaults.MaxAgents, 1, ceiling.MaxAgents),
		resolve("MaxCalls", &l.MaxCalls, defaults.MaxCalls, 1, ceiling.MaxCalls),
		resolve("MaxFunctions", &l.MaxFunctions, defaults.MaxFunctions, 1, ceiling.MaxFunctions),
		resolve("MaxItems", &l.MaxItems, defaults.MaxItems, 1, ceiling.MaxItems),
		resolve("CPUStretch", &l.CPUStretch, defaults.CPUStretch, 1, ceiling.CPUStretch),
		resolve("CPUTime", &l.CPUTime, defaults.CPUTime, 1, ceiling.CPUTime),
		resolve("Memory", &l.Memory, defaults.Memory, leastMemory, ceiling.Memory),
		resolve("ScriptBytes", &l.ScriptBytes, defaults.ScriptBytes, 1, ceiling.ScriptBytes),
		resolve("ArgsBytes", &l.ArgsBytes, defaults.ArgsBytes, 1, ceiling.ArgsBytes),
		resolve("AnswerBytes", &l.AnswerBytes, defaults.AnswerBytes, 1, ceiling.AnswerBytes),
		resolve("OutputBytes", &l.OutputBytes, defaults.OutputBytes, 1, ceiling.OutputBytes),
		resolve("AgentTimeout", &l.AgentTimeout, defaults.AgentTimeout, 1, ceiling.AgentTimeout),
		resolve("MaxWait", &l.MaxWait, defaults.MaxWait, 1, ceiling.MaxWait),
		resolve("Grace", &l.Grace, defaults.Grace, 1, ceiling.Grace),
	)
	if err != nil {
		return l, Errorf(ErrInvalidArgument, "%v", err)
	}
	return l, nil
}

func resolve[N int | int64 | time.Duration](name string, limit *N, byDefault, least, most N) error {
	if *limit = cmp.Or(*limit, byDefault); *limit < least || *limit > most {
		return fmt.Errorf("the limit %s is %v, and can only be from %v to %v", name, *limit, least, most)
	}
	return nil
}
