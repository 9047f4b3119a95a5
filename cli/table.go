package cli

import (
	"bytes"
	"fmt"
	"text/tabwriter"

	"github.com/corral-run/corral/cli/internal/progress"
)

// A table lines up cells, and cleans each: any of them may come from a script.
type table struct {
	out    bytes.Buffer
	writer *tabwriter.Writer
}

func newTable() *table {
	t := &table{}
	t.writer = tabwriter.NewWriter(&t.out, 0, 0, 2, ' ', 0)
	return t
}

func (t *table) row(cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			fmt.Fprint(t.writer, "\t")
		}
		fmt.Fprint(t.writer, progress.Line(fmt.Sprint(cell), progress.NameLimit))
	}
	fmt.Fprintln(t.writer)
}

// rowIf adds a name and its value, unless that is empty.
func (t *table) rowIf(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

func (t *table) text() []byte {
	t.writer.Flush()
	return t.out.Bytes()
}
