package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/corral-run/corral/internal/process"
)

// A budget counts the bytes that a line expands. Each statement and word also
// has a price, so that the same limit ends loops and brace expansions.
type budget struct{ spent atomic.Int64 }

const (
	budgetBytes   = 8 << 20
	statementCost = 4 << 10
	wordCost      = 64
)

var errBudget = errors.New("the line expands to too much; ask for less")

func (b *budget) spend(bytes int) error {
	if b.spent.Add(int64(bytes)) > budgetBytes {
		return errBudget
	}
	return nil
}

// expansion gives words the line's own variables, and none of the environment.
func (sh *shell) expansion(ctx context.Context) *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			value := sh.variables[name]
			switch {
			case name == "PWD":
				value = sh.dir
			case name == "?":
				value = strconv.Itoa(sh.status)
			case name == "HOME" || strings.HasPrefix(name, "HOME "): // the second is how ~user is looked up
				value = os.DevNull
			}
			if sh.spend(len(value)) != nil {
				return "" // the caller finds the budget spent
			}
			return value
		}),
		CmdSubst: func(w io.Writer, c *syntax.CmdSubst) error {
			out := &process.Buffer{Limit: 1 << 20}
			sub := sh.subshell()
			sub.stdout = &lockedWriter{new(sync.Mutex), out}
			err := sub.runAll(ctx, c.Stmts)
			sh.status = sub.status
			if err = cmp.Or(err, sh.spend(len(out.String()))); err == nil {
				_, err = io.WriteString(w, out.String())
			}
			return err
		},
		ReadDir2: func(name string) ([]fs.DirEntry, error) {
			dir, err := sh.folder(sh.dir, name)
			if cmp.Or(err, sh.spend(wordCost)) != nil {
				return nil, nil // so the glob matches nothing
			}
			entries, _ := os.ReadDir(dir)
			return entries, sh.spend(len(entries) * wordCost)
		},
	}
}

func (sh *shell) fields(ctx context.Context, words []*syntax.Word) (fields []string, err error) {
	for field, err := range expand.FieldsSeq(sh.expansion(ctx), words...) {
		if err := cmp.Or(err, sh.spend(wordCost+len(field))); err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, sh.spend(0)
}

func (sh *shell) literal(ctx context.Context, word *syntax.Word) (string, error) {
	if word == nil {
		return "", nil
	}
	text, err := expand.AssignValue(sh.expansion(ctx), word)
	return text, cmp.Or(err, sh.spend(len(text)))
}

// document returns the text of a here-document or here-string.
func (sh *shell) document(ctx context.Context, r *syntax.Redirect) (text string, err error) {
	switch {
	case r.Op == syntax.WordHdoc:
		text, err = sh.literal(ctx, r.Word)
		return text + "\n", err
	case r.Hdoc == nil:
	case r.Word.Lit() != staticWord(r.Word): // a quoted delimiter turns expansion off
		text = r.Hdoc.Lit()
	default:
		text, err = expand.Document(sh.expansion(ctx), r.Hdoc)
	}
	return text, cmp.Or(err, sh.spend(len(text)))
}
