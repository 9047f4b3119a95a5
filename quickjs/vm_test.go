package quickjs

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/sandbox"
)

var snapshot = sync.OnceValues(func() (*Snapshot, error) {
	vm, err := Boot("")
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	return vm.Snapshot(), nil
})

func startWith(t require.TestingT, g sandbox.Governor) *VM {
	s, err := snapshot()
	require.NoError(t, err)
	vm, err := s.Start(g, nil, 256<<20)
	require.NoError(t, err)
	return vm
}

func start(t *testing.T) *VM {
	vm := startWith(t, unmetered{})
	t.Cleanup(vm.Close)
	return vm
}

func eval(t require.TestingT, vm *VM, source string) Value {
	v, err := vm.Eval(source, "test")
	require.NoError(t, err, source)
	return v
}

func evalJSON(t require.TestingT, vm *VM, source string) string {
	json, err := vm.ToJSON(eval(t, vm, source), JSONOptions{Limit: 1 << 20})
	require.NoError(t, err, source)
	return string(json)
}

func TestHostIsOutOfReachEvenWithAmbientModules(t *testing.T) {
	dir := t.TempDir()
	secret := filepath.Join(dir, "secret.js")
	require.NoError(t, os.WriteFile(secret, []byte("export default 'secret'"), 0o600))
	t.Setenv("CORRAL_TEST_SECRET", "secret")
	t.Chdir(dir)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()

	image, err := compile("")
	require.NoError(t, err)
	for _, attempt := range []string{
		`std.loadFile(path)`, `std.loadFile('secret.js')`, `std.open(path, 'r')`, `std.open(path + '.new', 'w')`,
		`os.open(path, os.O_RDONLY) >= 0`, `os.remove(path) === 0`, `os.rename(path, path + '.new') === 0`,
		`os.mkdir(path + '.new') === 0`, `os.readdir('/')[0]?.length`, `os.stat(path)[0]`,
		`Array.from({length: 64}, (_, fd) => os.write(fd, new ArrayBuffer(1), 0, 1)).some((n) => n >= 0)`,
		`Array.from({length: 64}, (_, fd) => os.read(fd, new ArrayBuffer(1), 0, 1)).some((n) => n >= 0)`,
		`std.getenv('CORRAL_TEST_SECRET')`, `Object.keys(std.getenviron()).length`,
	} {
		vm, err := bootWithAmbientModules(image)
		require.NoError(t, err)
		require.Equal(t, `["object","object"]`, evalJSON(t, vm, `[typeof std, typeof os]`))
		reached, err := vm.Eval(fmt.Sprintf("const path = %q; !!(%s)", secret, attempt), "test")
		if err != nil { // the C library gives up when it is refused an environment
			require.ErrorContains(t, err, "crashed", attempt)
		} else {
			require.Equal(t, False, reached, attempt)
		}
		vm.Close()
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.FileExists(t, secret)
	require.NoError(t, server.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	_, err = server.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestOnlyTheLanguageIsLeft(t *testing.T) {
	vm := start(t)
	require.Equal(t, `"decodeURI decodeURIComponent encodeURI encodeURIComponent escape eval globalThis isFinite isNaN parseFloat parseInt undefined unescape"`,
		evalJSON(t, vm, `Object.getOwnPropertyNames(globalThis).filter((name) => !/^[A-Z][a-z]|^(JSON|URIError)$/.test(name)).sort().join(' ')`))
	eval(t, vm, `var outcomes = []; for (const name of ['qjs:std', 'qjs:os', 'qjs:bjson', '<init_global>', '/etc/passwd', 'x.json']) {
		import(name).then(() => outcomes.push(name), () => outcomes.push(0))
	}`)
	require.NoError(t, vm.RunJobs())
	require.Equal(t, "[0,0,0,0,0,0]", evalJSON(t, vm, "outcomes"))
}

func TestClock(t *testing.T) {
	vm, before := start(t), time.Now().UnixMilli()
	now, _ := eval(t, vm, "Date.now()").Number()
	require.True(t, before <= int64(now) && int64(now) <= time.Now().UnixMilli())
	require.Equal(t, "0", evalJSON(t, vm, "Math.abs(new Date().getTimezoneOffset())"))
}

func TestSeedRandom(t *testing.T) {
	draws := func(seed uint64) string {
		vm := start(t)
		vm.SeedRandom(seed)
		return evalJSON(t, vm, "[Math.random(), Math.random()]")
	}
	require.Equal(t, draws(7), draws(7))
	require.NotEqual(t, draws(7), draws(8))
	require.NotEqual(t, "[0,0]", draws(0))
}

func TestRunJobsGoesOnPastOneThatThrows(t *testing.T) {
	vm := start(t)
	eval(t, vm, `var ran = false
		const p = Promise.resolve()
		p.constructor = { [Symbol.species]: function (executor) { executor(() => { throw 1 }, () => {}) } }
		p.then(() => {})
		Promise.resolve().then(() => { ran = true })`)
	require.Equal(t, False, eval(t, vm, "ran"))
	require.NoError(t, vm.RunJobs())
	require.Equal(t, True, eval(t, vm, "ran"))
}

func TestCompileBody(t *testing.T) {
	for body, want := range map[string]string{
		"const = 1":                            "line 1, column 7: variable name expected",
		"x\n  foo('é中', ]":                     "line 2, column 13: unexpected token in expression: ']'",
		"x\r\n  'abc\n":                        "line 2, column 3: unexpected end of string",
		"if (x) {\n  foo()":                    "line 2, column 8: the script ends early, or its brackets do not match",
		"ran = 1;\n }; ran = 2; {":             "line 2, column 2: this } closes nothing",
		"}} ran = 1; {async function $body(){": "line 1, column 1: this } closes nothing",
		"}} ran = 1; {{":                       "line 1, column 1: this } closes nothing",
	} {
		vm := start(t)
		_, err := vm.CompileBody(body, 0)
		require.IsType(t, &SyntaxError{}, err, body)
		require.EqualError(t, err, want, body)
		require.Equal(t, `"undefined"`, evalJSON(t, vm, "typeof ran"), body)
	}

	vm := start(t)
	body, err := vm.CompileBody("out = ['a\x00b'.length, new Error().stack] // é", 3)
	require.NoError(t, err)
	_, err = vm.Call(body)
	require.NoError(t, err)
	require.Equal(t, "3", evalJSON(t, vm, "out[0]"))
	at, ok := Locate(evalJSON(t, vm, "out[1]"))
	require.True(t, ok)
	require.Equal(t, []int{3, 1}, []int{at.Unit, at.Line})
}

type charges struct {
	unmetered
	bytes int64
}

func (c *charges) Grow(n int64) error { c.bytes += n; return nil }

// The native stack is wazero's, so its cost is an estimate that this keeps true.
func TestRecursionIsStoppedAndChargedInFull(t *testing.T) {
	for _, source := range []string{
		"function f() { f() }; f()",
		"async function f() { await f() }; f()",
		"class A { constructor() { new A() } }; new A()",
		"({ get x() { return this.x } }).x",
		"JSON.parse('['.repeat(1e6))",
		"eval('('.repeat(1e6))",
		"new RegExp('(?:'.repeat(1e5))",
		"let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {}); Object.getPrototypeOf(p)",
		"let a = []; for (let i = 0; i < 5e4; i++) a = [a]; a.flat(Infinity)",
	} {
		var charged charges
		vm := startWith(t, &charged)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := vm.Eval(source, "test")
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, sandbox.ErrStack, source)
		if runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
			require.Less(t, int64(after.TotalAlloc-before.TotalAlloc), charged.bytes, source)
		}
		_, err = vm.Eval("1", "test")
		require.ErrorIs(t, err, sandbox.ErrStack)
		vm.Close()
	}
}

func TestLongSubstringsLeaveIntact(t *testing.T) {
	vm := start(t)
	for _, unit := range []string{"abc", "é-è", "中-文"} {
		want := strings.Repeat(unit, 1000)
		eval(t, vm, fmt.Sprintf("var text = %q", "  "+want+" ,"))
		for _, cut := range []string{
			"text.slice(2, -2)", "text.slice(1).substring(1, 3001)", "text.split(',')[0].trim()", `text.match(/\S+/)[0]`,
			"text.slice(2, -3) + text.at(-3)", "Object.keys({[text.slice(2, -2)]: 1})[0]",
		} {
			got, err := vm.String(eval(t, vm, cut), 1<<20)
			require.NoError(t, err)
			require.Equal(t, want, got, cut)
			require.Equal(t, fmt.Sprintf(`{%[1]q:%[1]q}`, want), evalJSON(t, vm, fmt.Sprintf("({[%[1]s]: %[1]s})", cut)), cut)
		}
	}
}

func TestExceptions(t *testing.T) {
	vm := start(t)
	_, err := vm.Eval("throw 'it'", "test")
	thrown, ok := errors.AsType[*Exception](err)
	require.True(t, ok)
	text, err := vm.String(thrown.Value, 1)
	require.ErrorIs(t, err, ErrTooLarge)
	require.Equal(t, "i", text)
	require.Equal(t, Int(1<<40), eval(t, vm, "2 ** 40"))
}
