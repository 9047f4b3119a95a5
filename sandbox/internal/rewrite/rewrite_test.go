package rewrite

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/sandbox/internal/wasmtest"
)

func TestConstantsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int32().Draw(t, "n")
		r := reader{rest: code{}.constant(n).op(opEnd)}
		require.Equal(t, uint32(n), r.constant())
		require.NoError(t, r.err)
	})
}

func TestWhatCannotBeMeteredIsRefused(t *testing.T) {
	const spin = "\x03\x40\x0c\x00\x0b"
	for name, replacement := range map[string]string{
		"a tail call":  "\x12\x07\x01\x01\x01",
		"table.fill":   "\xfc\x11\x00\x01\x01",
		"a vector":     "\xfd\x00\x01\x01\x01",
		"atomic waits": "\xfe\x01\x02\x00\x01",
	} {
		_, err := Rewrite(bytes.Replace(wasmtest.Module(), []byte(spin), []byte(replacement), 1), Options{})
		require.ErrorIs(t, err, errors.ErrUnsupported, name)
	}
	_, err := Rewrite(bytes.Replace(wasmtest.Module(), []byte(spin), []byte("\x41\x01\x24\x02\x01"), 1), Options{})
	require.ErrorContains(t, err, "index 2 is out of range", "the guest could set its own fuel")
}

// FuzzRewrite requires that the rewriter never panics, and keeps a valid module valid.
func FuzzRewrite(f *testing.F) {
	f.Add(wasmtest.Module())
	f.Add([]byte(header))
	f.Fuzz(func(t *testing.T, wasm []byte) {
		out, err := Rewrite(wasm, Options{Entries: []uint32{wasmtest.Store}, StackPages: 1})
		if err != nil || declaresManyLocals(wasm) {
			return
		}
		if validate(t, out.Wasm) != nil && bytes.Equal(droppedSections(wasm), droppedSections(wasmtest.Module())) {
			require.Error(t, validate(t, wasm), "the rewrite broke a valid module")
		}
	})
}

// droppedSections returns what the rewriter drops unread. Only the seed's are
// given to wazero, which would allocate whatever others claim to need.
func droppedSections(wasm []byte) (dropped []byte) {
	for r := (reader{rest: wasm[len(header):]}); len(r.rest) > 0; {
		switch id, content := r.byte(), r.sized(); id {
		case sectionCustom, sectionExport, sectionTable, sectionDataCount:
			dropped = append(append(dropped, id), content...)
		}
	}
	return dropped
}

// declaresManyLocals spares wazero, which allocates every local that is declared.
func declaresManyLocals(wasm []byte) (many bool) {
	m, _ := parse(wasm)
	for _, f := range m.functions {
		r := reader{rest: f.body}
		r.each(func() {
			many = r.u32() > 1000 || many
			r.byte()
		})
	}
	return many
}

func validate(t *testing.T, wasm []byte) error {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	_, err := runtime.CompileModule(t.Context(), wasm)
	return err
}
