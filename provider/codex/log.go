package codex

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// logFilter turns on the logs that tell what the JSON events leave out. The
// others stay off: some quote the model, which could then forge a line.
const logFilter = "off," +
	"codex_exec=info," + // the permission profile that is in force
	"codex_otel.trace_safe=info," + // the version, and the usage of each model call
	"codex_core::responses_retry=warn," + // how long the program waits at a limit
	"codex_core::stream_events_utils=debug," + // the order of messages and tool calls
	"codex_sandboxing::violation=warn" // refused commands, which have no event

const refusedBySandbox = "the sandbox refused it"

// Equal notes are counted, so these name no file or command.
const (
	noteWrite     = "codex's sandbox refused a write; --allow-write would allow it in the agent's directory, unless its agent type or disallowedTools forbids it"
	noteRead      = "codex's sandbox refused a secret file, .git or the network; if a command such as a test needs the network, --allow-command runs it outside"
	noteNoProgram = "a program was not found in codex's sandbox, which has only the system's own; --allow-command runs a command outside it"
)

var (
	// A line is a time, a level, the spans that it is in, the log's name and a message.
	logLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\S+ +(?:DEBUG|INFO|WARN) (?:.*? )??codex_[\w.:]+: (.*)`)
	})
	// Versions word a retry in two ways, and this takes both.
	limitRetry = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[^=]*\(\d+/\d+ in (\S+)\)\.\.\. (?:\w+=\S+ )*sampling_error=(?:rate limit|exceeded retry limit, last status: 429)|` +
			`^retrying response stream .* delay=(\S+) (?:error_kind="rate_limit|.*http_status_code=429)`)
	})
)

func (s *stream) Log(line []byte) bool {
	parts := logLine().FindSubmatch(line)
	if parts == nil {
		return false
	}
	message := string(parts[1])
	is := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
	switch event := field(message, "event.name"); {
	case is("Codex initialized with event: "):
		s.require(strings.Contains(message, `ActivePermissionProfile { id: "`+profileName+`"`),
			"it did not take the permission profile that hides them. Look for a sandbox setting in a wrapper or in its managed configuration")
	case is("Output item "):
		s.calledOut = s.calledOut && field(message, "item_type") != "message"
	case is("ToolCall: "):
		s.calledOut = true
	case is("recorded sandbox violation: "):
		s.refused(field(message, "reason") == "read_only_file_system")
	case event == "codex.conversation_starts":
		version := field(message, "app.version")
		s.require(recentEnough(version), "its version is "+version+", and older ones than 0.169 have ignored permission profiles. Update it")
	case event == "codex.sandbox_outcome" && field(message, "outcome") == "denied":
		s.transcribeLogged(field(message, "tool_name"), refusedBySandbox)
	case event == "codex.tool_result":
		s.toolEnded(field(message, "tool_name"), field(message, "success") == "true")
	case field(message, "event.kind") == "response.completed":
		s.model = field(message, "model")
		if u := usageIn(message); u != (engine.Usage{}) {
			u.Model = s.model
			s.meter.Add(u)
		}
	default:
		if retry := limitRetry().FindStringSubmatch(message); retry != nil {
			wait, _ := time.ParseDuration(retry[1] + retry[2])
			s.pause(engine.UsageLimit{Until: time.Now().Add(wait), Message: "codex met a rate limit"})
		}
	}
	return true
}

// toolEnded takes the end of any tool call, and acts on those that have no item.
func (s *stream) toolEnded(tool string, succeeded bool) {
	switch {
	case tool == "apply_patch" && !s.agent.spec.Permissions.Write:
		s.refused(true)
		s.transcribeLogged(tool, refusedBySandbox)
	case tool == "view_image" && succeeded:
		s.transcribeLogged(tool, "")
	case tool == "view_image":
		s.transcribeLogged(tool, "the image could not be read")
	}
}

// require ends the run, before the model has answered, if a confined agent would not be.
func (s *stream) require(holds bool, otherwise string) {
	if !holds && s.agent.confined() {
		s.stop(agentproc.Unusable(cannotConfine + otherwise))
	}
}

func (s *stream) refused(writing bool) {
	switch can := s.agent.spec.Permissions; {
	case writing && !can.Write:
		s.agent.req.Note(noteWrite)
	case !writing && !can.Shell:
		s.agent.req.Note(noteRead)
	}
}

func recentEnough(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return slices.Compare([]int{major, minor}, []int{0, 169}) >= 0
}

func usageIn(message string) engine.Usage {
	count := func(name string) int64 {
		n, _ := strconv.ParseUint(field(message, name), 10, 32)
		return int64(n)
	}
	return engine.Usage{InputTokens: count("input_token_count"), OutputTokens: count("output_token_count"), CachedTokens: count("cached_token_count")}
}

// field returns the value of name=value in a message, up to the first space.
func field(message, name string) string {
	_, rest, _ := strings.Cut(" "+message, " "+name+"=")
	value, _, _ := strings.Cut(rest, " ")
	return strings.Trim(value, `"`)
}
