package wat

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/sandbox"
)

const example = `
	(prologue $seven (param $p i32) (if $p (then (return (call $count $p))) (else (drop -65)))) ;; (a comment
	(define $seven 7)
	(func $count (param $n i32) (result i32) (local $sum i64)
	  (block $done (loop $again
	    (br_if $done (i32.load offset=$field $n))
	    (local.set $sum (i64.const 64))
	    (br $again)))
	  $n)`

func TestAssemble(t *testing.T) {
	got, err := Assemble(example, 200, map[string]int64{"field": 300})
	require.NoError(t, err)
	require.Equal(t, Amendments{
		Prologues: map[uint32]string{7: "\x20\x00\x04\x40\x20\x00\x10\xc8\x01\x0f\x05\x41\xbf\x7f\x1a\x0b"},
		Additions: []sandbox.Function{{
			Params: "\x7f", Results: "\x7f",
			Body: "\x01\x01\x7e\x02\x40\x03\x40\x20\x00\x28\x00\xac\x02\x0d\x01\x42\xc0\x00\x21\x01\x0c\x00\x0b\x0b\x20\x00\x0b",
		}},
	}, got)
}

func TestMistakesAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		`(func $f`:                      "brackets",
		`(func $f))`:                    "brackets",
		`(global $g)`:                   `unknown item "global"`,
		`(func $f (i32.rotl 1 2))`:      `unknown instruction "i32.rotl"`,
		`(func $f (param $p v128))`:     `unknown type "v128"`,
		`(func $f (call $g))`:           `"$g" is not defined`,
		`(func $f (block $a) (br $a))`:  `"$a" is not in scope`,
		`(func $f) (define $f 1)`:       "$f is defined twice",
		`(prologue 1 (local $sum i32))`: "cannot have locals",
	} {
		_, err := Assemble(source, 0, nil)
		require.ErrorContains(t, err, want, source)
	}
}

func FuzzAssemble(f *testing.F) {
	f.Add(example)
	f.Fuzz(func(_ *testing.T, source string) { _, _ = Assemble(source, 0, nil) }) // must not panic
}
