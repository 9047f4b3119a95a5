// Package trial takes one measurement of one engine. Each is taken in a process
// of its own, which reads a [Trial] from standard input and writes its samples,
// as a JSON array, to standard output. peers/node/trial.mjs does the same.
package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The kinds of trial, and the unit of their samples.
const (
	Time       = "time"       // ms for a whole run
	Throughput = "throughput" // runs per second, two at a time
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
	leastSamples = 3
	parkedRuns   = 5000 // or as many as fill parkedKiB
	parkedKiB    = 1 << 20
)

// Serve takes the trial on standard input.
func Serve(s Subject) error {
	var t Trial
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		return err
	}
	samples, err := t.Take(s)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(samples)
}

// Take returns the trial's samples, or none if the subject cannot do it.
func (t Trial) Take(s Subject) ([]float64, error) {
	args := []byte(t.Args)
	cycle := func() (time.Duration, error) {
		began := time.Now()
		value, err := s.Run(context.Background(), t.Script, args)
		took := time.Since(began)
		if err == nil && string(value) != t.Want {
			err = fmt.Errorf("got %.200s, want %.200s", value, t.Want)
		}
		return took, err
	}
	switch {
	case t.Kind == Time:
		return Sample(t.Seconds, cycle)
	case t.Kind == Throughput:
		return t.throughput(cycle)
	case t.Kind == Parked:
		return t.parked(s)
	case t.Kind == Cancel && s.Interruptible:
		return Sample(t.Seconds, func() (time.Duration, error) { return t.cancel(s) })
	}
	return nil, nil
}

// Sample warms up, and then repeats a measurement for about the given time.
func Sample(seconds float64, measure func() (time.Duration, error)) (ms []float64, err error) {
	repeat := func(seconds float64, least int) {
		ms = ms[:0]
		for began := time.Now(); err == nil && (len(ms) < least || time.Since(began).Seconds() < seconds); {
			var took time.Duration
			took, err = measure()
			ms = append(ms, took.Seconds()*1000)
		}
	}
	repeat(0, 1) // may compile
	repeat(seconds/10, 0)
	repeat(seconds, leastSamples)
	return ms, err
}

func (t Trial) throughput(cycle func() (time.Duration, error)) ([]float64, error) {
	if _, err := cycle(); err != nil {
		return nil, err
	}
	var runs [2]int
	var errs [2]error
	var workers sync.WaitGroup
	began := time.Now()
	for i := range runs {
		workers.Go(func() {
			for ; errs[i] == nil && time.Since(began).Seconds() < t.Seconds; runs[i]++ {
				_, errs[i] = cycle()
			}
		})
	}
	workers.Wait()
	return []float64{float64(runs[0]+runs[1]) / time.Since(began).Seconds()}, errors.Join(errs[:]...)
}

func (t Trial) parked(s Subject) ([]float64, error) {
	if err := s.Park(t.Script); err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // or the runs would reuse what compiling left
	before, err := ResidentKiB()
	now, runs := before, 0
	for ; err == nil && runs < parkedRuns && now-before < parkedKiB; runs += 50 {
		for range 50 {
			if err := s.Park(t.Script); err != nil {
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
		_, err := s.Run(ctx, t.Script, nil)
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
