package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/wtf8"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// eachCase runs every case in a folder as a subtest. Cases stay raw JSON, as
// they hold lone surrogates, -0 and meaningful key order.
func eachCase(t *testing.T, variable, folder string, run func(*testing.T, gjson.Result)) {
	folder = cmp.Or(os.Getenv(variable), folder)
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	found := 0
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(folder, file.Name()))
		require.NoError(t, err)
		require.True(t, gjson.ValidBytes(data), "%s is not JSON", file.Name())
		cases := gjson.ParseBytes(data)
		if cases.IsObject() {
			cases = cases.Get("cases")
		}
		for _, c := range cases.Array() {
			found++
			t.Run(c.Get("name").Str, func(t *testing.T) { run(t, c) })
		}
	}
	require.NotZero(t, found, "there are no cases in %s", folder)
}

func text(v gjson.Result) string { return wtf8.Unquote(v.Raw) }

func texts(list gjson.Result) (all []string) {
	for _, v := range list.Array() {
		all = append(all, text(v))
	}
	return all
}

func raw(v gjson.Result) []byte {
	if !v.Exists() {
		return nil
	}
	return []byte(v.Raw)
}

// spelled writes a value so that equal values, in the cases' sense, read the same.
func spelled(v gjson.Result) string {
	var parts []string
	switch {
	case v.Type == gjson.String:
		return string(wtf8.AppendQuote(nil, text(v)))
	case v.Type == gjson.Number:
		return fmt.Sprint(v.Num)
	case v.IsArray():
		for _, item := range v.Array() {
			parts = append(parts, spelled(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case v.IsObject():
		for key, item := range v.ForEach {
			parts = append(parts, spelled(key)+":"+spelled(item))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return v.Raw
}

func faultOf(t *testing.T, err error) *engine.Error {
	t.Helper()
	fault, ok := errors.AsType[*engine.Error](err)
	require.True(t, ok, "want an *engine.Error, got %v", err)
	require.ErrorIs(t, err, fault.Code)
	return fault
}

func requireMentions(t *testing.T, expect gjson.Result, message string) {
	t.Helper()
	for _, word := range texts(expect.Get("mentions")) {
		require.Contains(t, message, word)
	}
}

// caseDeadline is far longer than any case needs, even under the race detector.
const caseDeadline = time.Minute

// withDeadline returns a context for the runs of one case. If they are still going
// at the deadline, the case fails before they are cancelled: a cancellation is
// what some cases expect, so it must never stand for the deadline.
func withDeadline(t *testing.T) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(t.Context())
	deadline := time.AfterFunc(caseDeadline, func() {
		t.Errorf("the case did not end within %v", caseDeadline)
		cancel()
	})
	t.Cleanup(func() { deadline.Stop() })
	return ctx, cancel
}
