package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/runs"
)

// isPerson reports whether this process may answer questions. An approval is
// worth nothing if the agents that it restrains can give it.
func isPerson() bool { return !process.Descended("run", "ralph", "resume", "mcp", "serve", "worker") }

var errOnlyAPerson = errors.New("this was started by a workflow's agent or function, and only a person may answer a question")

func (a *app) answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "answer ID [SEQ] VALUE",
		Short: "Answer a run's question",
		Long: `Answer a question that a run waits on, or approve a call of a function with yes or no.
SEQ is needed only if several questions are open. VALUE is text, or JSON if the question has a schema.`,
		Example: `  corral answer 3f9a yes
  corral answer 3f9a 12 '{"branch": "main"}'
  corral answer 3f9a -- -1`,
		Args: operands(2, 3, "give a run's id and one answer, in quotes"),
	}
	opts := &options{flags: cmd.Flags()}
	opts.addLookupFlags(a)
	cmd.RunE = func(_ *cobra.Command, words []string) (err error) {
		if !isPerson() {
			return errOnlyAPerson
		}
		seq := 0
		if len(words) == 3 {
			if seq, err = strconv.Atoi(words[1]); err != nil || seq < 1 {
				return fmt.Errorf("%.80q is not the number of a question; put an answer of several words in quotes", words[1])
			}
		}
		return a.withRuns(opts, func(r *records) error { return a.answer(r, opts.tenant, words[0], seq, words[len(words)-1]) })
	}
	return cmd
}

func (a *app) answer(r *records, tenant, id string, seq int, typed string) error {
	rec, err := r.Find(a.ctx, tenant, id)
	if err != nil {
		return err
	}
	open, err := r.Questions(a.ctx, tenant, rec.RunID)
	if err != nil {
		return err
	}
	q, err := runs.Pick(open, seq)
	if err != nil {
		return fmt.Errorf("run %s: %w", rec.RunID, err)
	}
	if seq == 0 && q.Schema == nil && typed == strconv.Itoa(q.Seq) {
		return fmt.Errorf("%d is the question's number: give the answer too, after it", q.Seq)
	}
	value, err := q.Read(a.ctx, typed)
	if err != nil {
		return fmt.Errorf("%w; question %d is still open", err, q.Seq)
	}
	if err := r.Answer(a.ctx, tenant, rec.RunID, q.Seq, value); err != nil {
		return err
	}
	if a.console.Printf("Answered question %d of run %s.", q.Seq, rec.RunID); rec.State == runs.Interrupted {
		a.console.Printf("The run is interrupted. To go on: %s", r.where.command("resume", rec.RunID))
	}
	if a.json {
		return a.printJSON(jsontext.Marshal(map[string]any{"runId": rec.RunID, "seq": q.Seq}))
	}
	return nil
}
