// Command bench measures corral beside other ways to run the same scripts, and
// prints tables. Run it from the repository's root, through `make bench`,
// `make bench-peers` or `make bench-publish`. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/corral-run/corral/bench/internal/trial"
)

var (
	seconds      = flag.Float64("seconds", 0.9, "time to spend on each cell")
	only         = flag.String("only", "", "measure only the rows whose TABLE/NAME matches this `pattern`")
	node         = flag.String("node", "", "`path` of Node 22, to measure the peers that need it, and the slower Go ones")
	withPostgres = flag.Bool("postgres", false, "install PostgreSQL with micromamba, and measure on a cluster of the benchmark's own")
	docs         = flag.String("publish", "", "rewrite the report, chart and page in this `folder`; with -only, the other rows stay as they are")
	oneTrial     = flag.Bool("serve", false, "take one trial of corral, from standard input")
	direct       = flag.Bool("direct", false, "with -serve, time the run on the engine, whatever interface the trial names")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() error {
	if *oneTrial && *direct {
		return trial.Serve(func(t trial.Trial) ([]float64, error) { return take(as(trial.Time, t)) })
	} else if *oneTrial {
		return trial.Serve(take)
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	var earlier report
	if *docs != "" && *only != "" {
		if earlier, err = load(*docs); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := measure(ctx, wanted, earlier)
	if len(r.Rows) == 0 {
		return errors.Join(errors.New("nothing was measured"), err)
	}
	fmt.Print(r.text())
	if *docs != "" {
		err = errors.Join(err, r.publish(*docs))
	}
	return err
}

// measure goes on past a row that fails, which the report then lacks. The rows
// that are not wanted come from an earlier report, if that has them.
func measure(ctx context.Context, wanted *regexp.Regexp, earlier report) (r report, faults error) {
	all, err := rows()
	if err != nil {
		return r, err
	}
	s, err := newSession(ctx)
	if err != nil {
		return r, err
	}
	defer s.close()
	r = newReport()
	began := time.Now()
	for _, w := range slices.Concat(all, benchmarkRows()) {
		var cells []cell
		if !wanted.MatchString(w.table + "/" + w.name) {
			cells = earlier.row(w.name).Cells
		} else {
			log.Printf("%4.0fs %s/%s", time.Since(began).Seconds(), w.table, w.name)
			if cells, err = s.measure(w); ctx.Err() != nil {
				return report{}, context.Cause(ctx)
			} else if err != nil {
				faults = errors.Join(faults, fmt.Errorf("%s: %w", w.name, err))
			}
		}
		if len(cells) > 0 {
			r.Rows = append(r.Rows, reportRow{w.table, w.name, w.title, w.unit, w.cacheUse(), cells})
		}
	}
	return r, faults
}
