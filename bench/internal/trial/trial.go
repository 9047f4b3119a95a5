// Package trial takes one measurement of one engine. Each is taken in a process
// of its own, which reads a [Trial] from standard input and writes its samples,
// as a JSON array, to standard output. peers/node/trial.mjs does the same.
package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The kinds of trial, and the unit of their samples.
const (
	Time       = "time"       // ms for a whole run
	Throughput = "throughput" // runs per second
	Parked     = "parked"     // KiB of resident memory for each waiting run
	Cancel     = "cancel"     // ms from cancelling a spinning run until it is closed
)

// A Trial is what to measure.
type Trial struct {
	Kind    string  `json:"kind"`
	Script  string  `json:"script"`
	Args    string  `json:"args"` // JSON, or empty
	Want    string  `json:"want"` // the JSON that every run must return
	Seconds float64 `json:"seconds"`
	// Repeated gives every run the same text, which an engine may keep compiled.
	// Otherwise each gets a text that no run has had before.
	Repeated bool `json:"repeated"`
	// AtOnce is how many runs are kept going, where that is more than one or the trial is of throughput.
	AtOnce int `json:"atOnce"`
	// Store, if set, is an empty database to record the runs in: "sqlite:PATH", or a PostgreSQL URL.
	Store string `json:"store"`
	// Tools is a temporary folder that has the built programs and their caches.
	Tools string `json:"tools"`
}

// CacheDir is where wazero keeps machine code, which saves each trial's process from compiling QuickJS again.
func (t Trial) CacheDir() string {
	if t.Tools == "" {
		return ""
	}
	return filepath.Join(t.Tools, "compiled")
}

// DurableCalls is how many calls a run makes in the trials that compare stores.
const DurableCalls = 100

var texts atomic.Int64

// Text returns the script for one run.
func (t Trial) Text() string {
	if t.Repeated {
		return t.Script
	}
	return fmt.Sprintf("%s\n// %d", t.Script, texts.Add(1))
}

// Check compares a run's value with the one that is wanted.
func (t Trial) Check(value []byte) error {
	if string(value) != t.Want {
		return fmt.Errorf("got %.200s, want %.200s", value, t.Want)
	}
	return nil
}

// Cycle times one run, and checks its value.
func (t Trial) Cycle(s Subject) (time.Duration, error) {
	script, args := t.Text(), []byte(t.Args)
	began := time.Now()
	value, err := s.Run(context.Background(), script, args)
	took := time.Since(began)
	return took, cmp.Or(err, t.Check(value))
}

// A Subject is an engine. Its agents answer "echo X" with X at once, and "hang" never.
type Subject struct {
	// Run makes a fresh instance, runs the script and frees the instance.
	Run func(ctx context.Context, script string, args []byte) ([]byte, error)
	// Park returns once the script is waiting. It keeps the instance for good.
	Park func(script string) error
	// Interruptible says that Run returns when ctx ends.
	Interruptible bool
}

const (
	parkedRuns = 5000 // or as many as fill parkedKiB
	parkedKiB  = 1 << 20
)

// Serve takes the trial on standard input.
func Serve(take func(Trial) ([]float64, error)) error {
	var t Trial
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		return err
	}
	samples, err := take(t)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(samples)
}

// Take returns the trial's samples, or none if the subject cannot do it.
func (t Trial) Take(s Subject) ([]float64, error) {
	cycle := func() (time.Duration, error) { return t.Cycle(s) }
	switch {
	case t.Kind == Time:
		return Sample(t.Seconds, cycle)
	case t.Kind == Throughput:
		if _, err := t.throughput(cycle, t.Seconds/10); err != nil { // warms up, and opens any connections
			return nil, err
		}
		return t.throughput(cycle, t.Seconds)
	case t.Kind == Parked:
		return t.parked(s)
	case t.Kind == Cancel && s.Interruptible:
		return Sample(t.Seconds, func() (time.Duration, error) { return t.cancel(s) })
	}
	return nil, nil
}

// Sample warms up, and then repeats a measurement for about the given time.
func Sample(seconds float64, measure func() (time.Duration, error)) (ms []float64, err error) {
	for _, span := range []float64{seconds / 10, seconds} {
		ms = ms[:0]
		for began := time.Now(); err == nil && (len(ms) == 0 || time.Since(began).Seconds() < span); {
			var took time.Duration
			took, err = measure()
			ms = append(ms, took.Seconds()*1000)
		}
	}
	return ms, err
}

func (t Trial) throughput(cycle func() (time.Duration, error), seconds float64) ([]float64, error) {
	runs, errs := new(atomic.Int64), make([]error, t.AtOnce)
	var workers sync.WaitGroup
	began := time.Now()
	for i := range t.AtOnce {
		workers.Go(func() {
			for ; errs[i] == nil && time.Since(began).Seconds() < seconds; runs.Add(1) {
				_, errs[i] = cycle()
			}
		})
	}
	workers.Wait()
	return []float64{float64(runs.Load()) / time.Since(began).Seconds()}, errors.Join(errs...)
}

func (t Trial) parked(s Subject) ([]float64, error) {
	if err := s.Park(t.Text()); err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // or the runs would reuse what compiling left
	before, err := ResidentKiB()
	now, runs := before, 0
	for ; err == nil && runs < parkedRuns && now-before < parkedKiB; runs += 50 {
		for range 50 {
			if err := s.Park(t.Text()); err != nil {
				return nil, err
			}
		}
		now, err = ResidentKiB()
	}
	return []float64{(now - before) / float64(runs)}, err
}

func (t Trial) cancel(s Subject) (time.Duration, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := s.Run(ctx, t.Text(), nil)
		ended <- err
	}()
	select {
	case err := <-ended:
		return 0, fmt.Errorf("the script ended by itself: %w", err)
	case <-time.After(10 * time.Millisecond):
	}
	began := time.Now()
	cancel()
	if err := <-ended; err == nil {
		return 0, errors.New("the script completed although it was cancelled")
	}
	return time.Since(began), nil
}

// ResidentKiB returns this process's resident memory.
func ResidentKiB() (float64, error) {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(os.Getpid())).Output()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
}
