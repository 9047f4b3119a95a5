package claude

import (
	"math"
	"regexp"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// usage reports what a session spends, as soon as the program tells of it.
type usage struct {
	meter  agentproc.Meter
	before engine.Usage // the total when the current model call began
	model  string       // the one that last answered
}

func newUsage(report func(engine.Usage)) *usage {
	u := &usage{}
	u.meter.Report = func(more engine.Usage) {
		more.Model = u.model
		report(more)
	}
	return u
}

// count takes one of the API's events, whose figures are cumulative within a call.
func (u *usage) count(event gjson.Result) {
	tokens := event.Get("usage")
	if event.Get("type").Str == "message_start" {
		u.before, u.model, tokens = u.meter.Reported(), event.Get("message.model").Str, event.Get("message.usage")
	}
	if tokens.Exists() {
		u.meter.Reach(u.before.Add(usageIn(tokens, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")))
	}
}

// total takes a result, whose figures are for the whole session.
func (u *usage) total(event gjson.Result) {
	total := engine.Usage{Cost: engine.Dollars(event.Get("total_cost_usd").Float())}
	for name, tokens := range event.Get("modelUsage").ForEach {
		total = total.Add(usageIn(tokens, "inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"))
		if u.model == "" { // no call was streamed
			u.model = name.Str
		}
	}
	u.meter.Reach(total)
}

var costSoFar = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w+ cost: +\$(\d+\.(\d+))`) })

// estimate takes the program's summary of the session so far. The cost there is
// rounded, and a report cannot be taken back, so it counts as the least it can be.
func (u *usage) estimate(summary string) {
	if match := costSoFar().FindStringSubmatch(summary); match != nil {
		amount, _ := strconv.ParseFloat(match[1], 64)
		u.meter.Reach(engine.Usage{Cost: engine.Dollars(amount - 0.5*math.Pow10(-len(match[2])))})
	}
}

// usageIn reads the counts that have these names.
func usageIn(tokens gjson.Result, input, cacheWrite, cacheRead, output string) engine.Usage {
	cached := tokens.Get(cacheRead).Int()
	return engine.Usage{
		InputTokens:  tokens.Get(input).Int() + tokens.Get(cacheWrite).Int() + cached,
		CachedTokens: cached,
		OutputTokens: tokens.Get(output).Int(),
	}
}
