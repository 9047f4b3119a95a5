package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/schema"
)

// A Function is something of the host's that a script calls as tools.NAME(input).
// [Func] makes one from a typed Go function.
type Function struct {
	// Name is NAME or GROUP.NAME, in ASCII letters, digits and _ $ - /. A script
	// puts a part that is no identifier in brackets, as in tools.tracker['new-issue'].
	Name        string
	Description string
	// InputSchema, if set, is a JSON Schema that the input must fit before Run sees
	// it. OutputSchema only tells models and dry runs what to expect.
	InputSchema, OutputSchema json.RawMessage
	// Run gets the input as JSON, which is {} if the script gave none, and returns
	// JSON. Its error is an ordinary error in the script, so its text must hold no
	// secret. It is called concurrently, and must return soon after ctx ends.
	Run func(ctx context.Context, call Call, input json.RawMessage) (json.RawMessage, error)

	// ReadOnly says that it changes nothing, and Idempotent that running it twice
	// with one [Call.Key] does no harm. Any other function is never run again for
	// a call that was under way at a crash.
	ReadOnly, Idempotent bool
	// Approval makes each call a [Question] first, which shows its exact input.
	Approval bool
	// Timeout bounds one call, once it is approved. The default is 10 minutes.
	Timeout time.Duration
}

// repeatable reports whether running it again does no harm.
func (f *Function) repeatable() bool { return f.ReadOnly || f.Idempotent }

// A Call tells a [Function] whom it runs for.
type Call struct {
	RunID  string
	Seq    int
	Parent Parent
	// Key is the same when the call is made again, after a crash or in a retry.
	Key string
}

// Func returns a [Function] whose schemas are those of its Go types. A field is
// required unless its json tag has omitempty or omitzero, and its jsonschema tag
// describes it. Func panics if a type has no JSON form.
func Func[In, Out any](name, description string, run func(context.Context, Call, In) (Out, error)) Function {
	return Function{
		Name: name, Description: description, InputSchema: schemaOf[In](name), OutputSchema: schemaOf[Out](name),
		Run: func(ctx context.Context, call Call, input json.RawMessage) (json.RawMessage, error) {
			var in In
			if err := json.Unmarshal(input, &in); err != nil {
				return nil, fmt.Errorf("its input cannot be read: %w", err)
			}
			out, err := run(ctx, call, in)
			if err != nil {
				return nil, err
			}
			return json.Marshal(out)
		},
	}
}

func schemaOf[T any](function string) json.RawMessage {
	inferred, err := jsonschema.For[T](nil)
	if err != nil {
		panic(fmt.Sprintf("engine.Func(%q): %v", function, err))
	}
	return jsontext.Marshal(inferred)
}

var functionName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z_$][\w$/-]{0,127}(\.[\w$./-]{1,128})?$`)
})

// combine checks lists of functions, and joins them. One in a later list takes
// the place of one with its name in an earlier list.
func combine(lists ...[]Function) (all []Function, err error) {
	for _, list := range lists {
		for i, f := range list {
			named := func(other Function) bool { return other.Name == f.Name }
			switch {
			case !functionName().MatchString(f.Name) || f.Run == nil || f.Timeout < 0:
				return nil, Errorf(ErrInvalidArgument, "the function %.80q needs a name like ticket or tracker.create_issue, a Run, and no negative timeout", f.Name)
			case slices.ContainsFunc(list[:i], named):
				return nil, Errorf(ErrInvalidArgument, "two functions are named %s", f.Name)
			}
			all = append(slices.DeleteFunc(all, named), f)
		}
	}
	for _, f := range all {
		if group, _, ok := strings.Cut(f.Name, "."); ok && slices.ContainsFunc(all, func(other Function) bool { return other.Name == group }) {
			return nil, Errorf(ErrInvalidArgument, "%s is the name of both a function and a group", group)
		}
	}
	return all, nil
}

// checkSchemas finds at the start what would otherwise fail every call.
func checkSchemas(functions []Function) error {
	for _, f := range functions {
		if f.InputSchema == nil {
			continue
		}
		if _, err := schema.CompileAny(f.InputSchema); err != nil {
			return Errorf(ErrUnsupportedSchema, "the input schema of the function %s cannot be used: %v", f.Name, err)
		}
	}
	return nil
}

// Functions returns those that a tenant's run has, if its request adds the given ones.
func (e *Engine) Functions(tenant string, more []Function) ([]Function, error) {
	var own []Function
	if e.tenantFunctions != nil {
		own = e.tenantFunctions(tenant)
	}
	if len(own)+len(more) == 0 {
		return slices.Clip(e.functions), nil
	}
	return combine(e.functions, own, more)
}

// noAgents is the route of a run that has functions and no provider.
var noAgents = &route{
	declared: Capabilities{StructuredOutput: true, Effort: true, AgentType: true, Worktree: true, DisallowedTools: true},
	Provider: absentProvider{},
}

type absentProvider struct{}

func (absentProvider) Capabilities() Capabilities { return Capabilities{} }

func (absentProvider) Start(context.Context, AgentRequest) (Child, error) {
	return nil, fmt.Errorf("%w: there are no agents here, only the functions in tools", ErrProviderUnusable)
}
