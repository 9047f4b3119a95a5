package temporal

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
)

// A request is an agent() call. It cannot name a directory or a permission.
type request struct {
	Host   text `json:"host,omitzero"` // the host's own queue
	RunID  text `json:"runId,omitzero"`
	Seq    int  `json:"seq,omitzero"`
	Key    text `json:"key,omitzero"`
	Parent text `json:"parent,omitzero"`
	Tenant text `json:"tenant,omitzero"`

	Prompt  text `json:"prompt,omitzero"`
	Label   text `json:"label,omitzero"`
	Phase   text `json:"phase,omitzero"`
	Schema  text `json:"schema,omitzero"`
	Options text `json:"options,omitzero"`
	choice

	// Promised is what the host has told its engine, which every worker must keep to.
	Promised promise `json:"promised,omitzero"`
	// Transcribe asks for the agent's steps.
	Transcribe bool `json:"transcribe,omitzero"`
	// Trace has the W3C Trace Context headers of the call's span.
	Trace map[string]string `json:"trace,omitzero"`
}

// A choice is the options that choose what answers.
type choice struct {
	Provider  text `json:"provider,omitzero"`
	Model     text `json:"model,omitzero"`
	Effort    text `json:"effort,omitzero"`
	AgentType text `json:"agentType,omitzero"`
	Worktree  bool `json:"worktree,omitzero"`

	DisallowedTools []string `json:"disallowedTools,omitzero"`
	CommandClamp    []string `json:"commandClamp,omitzero"`
}

// A promise is the capabilities that no single call shows a need for.
type promise struct {
	Usage        bool `json:"usage,omitzero"`
	FreshContext bool `json:"freshContext,omitzero"`
}

func choiceOf(req engine.AgentRequest) choice {
	return choice{text(req.Provider), text(req.Model), text(req.Effort), text(req.AgentType), req.Worktree, req.DisallowedTools, req.CommandClamp}
}

func requestOf(req engine.AgentRequest) request {
	return request{
		RunID: text(req.RunID), Seq: req.Seq, Key: text(req.Key), Parent: text(req.Parent.ID), Tenant: text(req.Parent.Tenant),
		Prompt: text(req.Prompt), Label: text(req.Label), Phase: text(req.Phase),
		Schema: text(req.Schema), Options: text(req.Options), choice: choiceOf(req),
		Transcribe: req.OnStep != nil,
	}
}

// in returns the call as a worker's provider gets it.
func (r request) in(dir string) engine.AgentRequest {
	return engine.AgentRequest{
		RunID: string(r.RunID), Seq: r.Seq, Key: string(r.Key), Parent: engine.Parent{ID: string(r.Parent), Dir: dir, Tenant: string(r.Tenant)},
		Prompt: string(r.Prompt), Label: string(r.Label), Phase: string(r.Phase),
		Schema: r.Schema.rawJSON(), Options: r.Options.rawJSON(),
		Provider: string(r.Provider), Model: string(r.Model), Effort: string(r.Effort), AgentType: string(r.AgentType), Worktree: r.Worktree,
		DisallowedTools: r.DisallowedTools, CommandClamp: r.CommandClamp,
	}
}

// A description is one worker's account of the fleet.
type description struct {
	Capabilities capabilities `json:"capabilities"`
	Write        bool         `json:"write"`
	Shell        bool         `json:"shell"`
	PayloadBytes int          `json:"payloadBytes"`
	// Identity is a hash of what would answer the request, unless Fault refuses it.
	Identity text   `json:"identity,omitzero"`
	Fault    *fault `json:"fault,omitzero"`
	// Confined says that the agent which the request asks for can change nothing.
	Confined bool `json:"confined,omitzero"`
}

type capabilities struct {
	StructuredOutput bool `json:"structuredOutput"`
	InheritsContext  bool `json:"inheritsContext"`
	Usage            bool `json:"usage"`
	Effort           bool `json:"effort"`
	AgentType        bool `json:"agentType"`
	Worktree         bool `json:"worktree"`
	DisallowedTools  bool `json:"disallowedTools,omitzero"`
	ReadOnly         bool `json:"readOnly,omitzero"`
	Instant          bool `json:"-"`
	Web              bool `json:"web,omitzero"`
}

// progress is all that an attempt has come to, so a repeated one counts once.
type progress struct {
	// Claim is made up by the worker. A host accepts only the first that it hears.
	Claim    text `json:"claim"`
	Worker   text `json:"worker"`
	ReadOnly bool `json:"readOnly,omitzero"`

	Started bool `json:"started,omitzero"`
	// Models is the usage of each model. Format 1 has only the sum, in Usage.
	Models []engine.Usage `json:"models,omitzero"`
	Usage  engine.Usage   `json:"usage,omitzero"`
	Notes  []text         `json:"notes,omitzero"`
	// NotesHeard is how many of the notes a host is known to have heard.
	NotesHeard int `json:"notesHeard,omitzero"`
	// Limit is the latest that the worker has waited out by itself.
	Limit limit `json:"limit,omitzero"`
	// Transcript has only steps that the host is not known to have heard.
	Transcript batch `json:"transcript,omitzero"`
}

// A limit is an [engine.UsageLimit].
type limit struct {
	Until   time.Time `json:"until,omitzero"`
	Message string    `json:"message"`
}

// A verdict is the host's answer to progress.
type verdict struct {
	GoOn bool `json:"goOn"`
	// Away says that this host does not attend to the agent any more, and has not taken the report.
	Away bool `json:"away,omitzero"`
	// HostWait is how long the agent may go on with no host. It is zero unless a later one could take it over.
	HostWait time.Duration `json:"hostWaitNanos,omitzero"`
	// Budgeted says that, even then, it must wait for a host after each model call.
	Budgeted bool `json:"budgeted,omitzero"`
}

// A handle is what a run's log keeps of an agent that a worker has claimed.
type handle struct {
	Workflow text `json:"workflow"`
	Claim    text `json:"claim"`
	Worker   text `json:"worker"`
	ReadOnly bool `json:"readOnly,omitzero"`
}

// An outcome is how an attempt ended: in a fault, an interruption, a usage limit or a result.
type outcome struct {
	Progress progress `json:"progress"`

	Fault *fault `json:"fault,omitzero"`
	// Interrupted says what befell the worker, as in "was shut down".
	Interrupted text `json:"interrupted,omitzero"`
	// Limit is one that the host is to wait out, before it offers the call again.
	Limit *limit `json:"limit,omitzero"`

	Text    text `json:"text,omitzero"`
	Value   text `json:"value,omitzero"`
	Failure text `json:"failure,omitzero"`
	Message text `json:"message,omitzero"`
}

func failed(reason engine.Reason, format string, args ...any) outcome {
	return outcome{Failure: clip(string(reason)), Message: clip(fmt.Sprintf(format, args...))}
}

// cutShort reports whether something other than the agent itself ended the attempt.
func (o outcome) cutShort() bool {
	return o.Fault != nil || o.Interrupted != "" || o.Failure == text(engine.ReasonAborted)
}

func (o outcome) result() engine.AgentResult {
	return engine.AgentResult{Text: string(o.Text), Value: o.Value.rawJSON(), Failure: engine.Reason(o.Failure), Message: string(o.Message)}
}

// A fault is a provider's error, with the parts that the engine acts on.
type fault struct {
	Code     engine.Code `json:"code,omitzero"`
	Unusable bool        `json:"unusable,omitzero"`
	Message  text        `json:"message"`
}

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	f := &fault{Unusable: errors.Is(err, engine.ErrProviderUnusable), Message: clip(err.Error())}
	if coded, ok := errors.AsType[*engine.Error](err); ok && isRefusal(coded.Code) {
		f.Code, f.Message = coded.Code, clip(coded.Message)
	}
	return f
}

// isRefusal reports whether the engine keeps a provider's code.
func isRefusal(code engine.Code) bool {
	return code == engine.ErrUnsupportedOption || code == engine.ErrUnsupportedSchema
}

// from returns the error of the named worker.
func (f *fault) from(worker text) error {
	message := string(f.Message)
	var cause error
	if f.Unusable {
		cause = engine.ErrProviderUnusable
	}
	if isRefusal(f.Code) {
		return &engine.Error{Code: f.Code, Message: message, Cause: cause}
	}
	if f.Unusable {
		return unusable("%s", on(worker, strings.TrimPrefix(message, cause.Error()+": ")))
	}
	return errors.New(on(worker, message))
}

func on(worker text, message string) string {
	if worker == "" {
		return message
	}
	return fmt.Sprintf("on worker %.80s: %s", worker, message)
}

// unusable returns an error that ends the run.
func unusable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", engine.ErrProviderUnusable, fmt.Errorf(format, args...))
}

// clip keeps about as much of a message as the engine will.
func clip(message string) text { return text(chars.Cut(message, 2000, "…")) }
