package conformance

// differences holds the cases where corral departs from the recording on
// purpose, each with the fields that replace the case's own. docs/scripts.md
// lists the departures.
var differences = map[string]string{
	"agent/option-undefined-value": `{"expect": {"stopReason": "completed", "value": null, "agentsStarted": 1, "events": [
		{"type": "start"}, {"type": "agent-start", "seq": 1, "label": "echo a"},
		{"type": "agent-end", "seq": 1, "label": "echo a", "outcome": "completed"},
		{"type": "end", "stopReason": "completed", "agentsStarted": 1}]}}`,

	// The deadlock is found at once, so a cancellation could only race with it.
	"cancel/parked-on-own-promise": `{"cancel": {}, "expect": {"stopReason": "error", "value": null, "errorCode": "DEADLOCK", "agentsStarted": 0, "events": [
		{"type": "start"}, {"type": "log", "message": "parked"}, {"type": "end", "stopReason": "error", "agentsStarted": 0}]}}`,

	"cancel/forced-stop-forgets-queued-calls": `{"expect": {"stopReason": "cancelled", "value": null, "errorCode": "CANCELLED", "agentsStarted": 2, "events": [
		{"type": "start"}, {"type": "agent-start", "seq": 1, "label": "deaf"},
		{"type": "agent-end", "seq": 1, "label": "deaf", "outcome": "cancelled"},
		{"type": "end", "stopReason": "cancelled", "agentsStarted": 2}]}}`,

	// The minted error is an ordinary one, and the real one stays fatal.
	"combinators/fatality-can-be-tampered-with": `{"expect": {"stopReason": "error", "value": null, "errorCode": "INVALID_ARGUMENT", "agentsStarted": 0, "events": [
		{"type": "start"}, {"type": "end", "stopReason": "error", "agentsStarted": 0}]}}`,

	"events/dropped-script-rejection-kills-the-run": `{"expect": {"stopReason": "completed", "value": "alive", "agentsStarted": 1}}`,

	"json/negative-zero-from-a-child": `{"expect": {"stopReason": "completed", "value": {"n": -0}, "agentsStarted": 1, "events": [
		{"type": "start"}, {"type": "agent-start", "seq": 1, "label": "json {\"n\":-0}"},
		{"type": "agent-end", "seq": 1, "label": "json {\"n\":-0}", "outcome": "completed"},
		{"type": "end", "stopReason": "completed", "agentsStarted": 1}]}}`,

	"schema/engine-does-not-validate-the-value": `{"expect": {"stopReason": "completed", "value": null, "agentsStarted": 1, "events": [
		{"type": "start"}, {"type": "agent-start", "seq": 1, "label": "json {\"n\":\"text\"}"},
		{"type": "agent-end", "seq": 1, "label": "json {\"n\":\"text\"}", "outcome": "failed"},
		{"type": "end", "stopReason": "completed", "agentsStarted": 1}]}}`,

	"script/stack-overflow-is-catchable": `{"expect": {"stopReason": "error", "value": null, "errorCode": "STACK_LIMIT", "agentsStarted": 0, "events": [
		{"type": "start"}, {"type": "end", "stopReason": "error", "agentsStarted": 0}]}}`,

	"start/parse-wrapper-escape": `{"expect": {"startError": "SCRIPT_PARSE"}}`,
}
