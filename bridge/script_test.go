package bridge

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/bridge/internal/builtins"
	"github.com/corral-run/corral/quickjs"
)

// recorder is a host that admits everything, for so many ticks.
type recorder struct {
	ticks  int // starts below 0 for a script that needs more than usual
	texts  []string
	jsons  [][]byte
	losses []Loss
}

var errOutOfTicks = errors.New("out of ticks")

func (r *recorder) Tick() error {
	if r.ticks++; r.ticks > 2000 {
		return errOutOfTicks
	}
	return nil
}

func (r *recorder) Agent(_ int, prompt string, options []byte) (int, error) {
	return r.Workflow(prompt, options)
}

func (r *recorder) Workflow(name string, args []byte) (int, error) {
	r.jsons = append(r.jsons, args)
	return len(r.jsons), r.Log(name)
}

func (r *recorder) lose(loss Loss)                    { r.losses = append(r.losses, loss) }
func (r *recorder) Phase(_ int, title string) error   { return r.Log(title) }
func (r *recorder) Log(message string) error          { r.texts = append(r.texts, message); return nil }
func (*recorder) Grow(int64) error                    { return nil }
func (*recorder) Shrink(int64)                        {}
func (*recorder) Function(int, []byte) (int, error)   { return 0, nil }
func (*recorder) Ask(string, []byte) (int, error)     { return 0, nil }
func (*recorder) SetTimer(time.Duration) (int, error) { return 0, nil }
func (*recorder) ClearTimer(int)                      {}
func (*recorder) Now() int64                          { return time.Now().UnixMilli() }
func (*recorder) Spent() int64                        { return 0 }

const outputBytes = 256

func open(t *testing.T, body string) (*Script, *recorder) {
	world, err := Load("")
	require.NoError(t, err)
	host := &recorder{}
	s, err := world.Open(body, host, Config{MaxItems: 10, OutputBytes: outputBytes, MaxGrowth: 16 << 20, OnLoss: host.lose})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s, host
}

func TestEachAnswerIsFollowedByAllThatItCauses(t *testing.T) {
	s, host := open(t, `return await pipeline(['a', 'b'], (x) => agent(x), async (x) => { await null; return agent(x, {label: 'l'}) })`)
	require.Empty(t, host.texts, "Open runs nothing")
	require.NoError(t, s.Start(nil, 1))
	require.Equal(t, []string{"a", "b"}, host.texts)
	require.NoError(t, s.ResolveText(2, "from b"))
	require.Equal(t, []string{"a", "b", "from b"}, host.texts)
	require.Equal(t, `{"label":"l"}`, string(host.jsons[2]))

	s.Suspend()
	require.NoError(t, s.ResolveJSON(1, []byte(`"from a"`)))
	require.NoError(t, s.ResolveJSON(3, []byte(`{"n":-0}`)))
	require.Nil(t, s.Result())
	s.Suspend()
	require.NoError(t, s.ResolveText(4, "é\x00"))
	require.Equal(t, `["é\u0000",{"n":-0}]`, string(s.Result()))
}

func TestWhatIsLeftRunningCannotHoldUpTheResult(t *testing.T) {
	s, host := open(t, `(async () => { for (let i = 0; ; i++) { await null; if (i > 10) log('late') } })(); return 1`)
	require.NoError(t, s.Start(nil, 1))
	require.Equal(t, "1", string(s.Result()))
	require.Empty(t, host.texts)
}

func TestEveryHostCallIsMetered(t *testing.T) {
	s, host := open(t, "for (;;) log('again')")
	require.ErrorIs(t, s.Start(nil, 1), errOutOfTicks)
	require.Less(t, len(host.texts), host.ticks)
}

func TestConsole(t *testing.T) {
	s, host := open(t, `const loop = {}; loop.loop = loop
		console.log('a', 1, {b: [2]}, undefined, 3n, Symbol('s')); console.error(new TypeError('t')); console.warn(loop)
		console.assert(true, 'no'); console.assert(false, 'yes'); console.time(); console.groupEnd(); console.info()`)
	require.NoError(t, s.Start(nil, 1))
	require.Equal(t, []string{`a 1 {"b":[2]} undefined 3 Symbol(s)`, "TypeError: t", "[a value that cannot be shown]", "Assertion failed: yes", ""}, host.texts)
}

func TestHooksIgnoreReplacedBuiltIns(t *testing.T) {
	for _, sabotage := range []string{
		`Array.prototype[Symbol.iterator] = Array.prototype.push = Array.prototype.map = boom`,
		`for (const key of [0, 1, 2]) Object.defineProperty(Object.prototype, key, {set: boom, configurable: true})`,
		`WeakMap.prototype.get = WeakMap.prototype.set = Map.prototype.get = Map.prototype.set = boom`,
		`Function.prototype.call = Function.prototype.apply = Reflect.ownKeys = Object.setPrototypeOf = boom`,
		`Promise.prototype.then = Promise.prototype.constructor = Promise.all = Promise.resolve = boom; Promise = Error = Map = boom`,
		`Object.prototype.then = Array.prototype.then = (resolve) => resolve('forged')`,
		`Object.prototype.get = Object.prototype.toJSON = Object.prototype.enumerable = Object.prototype.resolve = boom`,
		`Object.defineProperty(Error.prototype, 'name', {set: boom}); Error.prepareStackTrace = boom; Error.stackTraceLimit = 0`,
	} {
		s, host := open(t, `const boom = () => { throw 'forged' }; `+sabotage+`
			let code
			try { await parallel([() => agent('')]) } catch (e) { code = e.code }
			const answers = await parallel([() => agent('p', {get label() { return 'l' }}), () => code])
			return {get answers() { return answers }}`)
		require.NoError(t, s.Start(nil, 1), sabotage)
		require.NoError(t, s.ResolveJSON(1, []byte(`{"ok":[1]}`)), sabotage)
		require.Equal(t, `{"label":"l"}`, string(host.jsons[0]), sabotage)
		require.Equal(t, `{"answers":[{"ok":[1]},"INVALID_ARGUMENT"]}`, string(s.Result()), sabotage)
	}
}

func TestGettersAndProxiesAreReadOnce(t *testing.T) {
	s, _ := open(t, `let reads = 0
		const shared = {get n() { return ++reads }}
		return [shared, shared, new Proxy([1], {}), new Proxy({a: 1}, {get: () => ++reads}), JSON.parse('{"__proto__":1}')]`)
	require.NoError(t, s.Start(nil, 1))
	require.Equal(t, `[{"n":1},{"n":1},[1],{"a":2},{"__proto__":1}]`, string(s.Result()))

	for body, want := range map[string]string{
		`return {a: [{get b() { throw new Error('no') }}]}`: "reading value.a.0.b threw Error: no",
		`const o = {get self() { return o }}; return o`:     "value.self is a circular reference",
		`return [new Proxy(new Date(), {})]`:                "value[0] is an exotic object",
		`return {get a() { return [, 1] }}`:                 "value.a[0] is a hole",
	} {
		s, _ := open(t, body)
		fault, ok := errors.AsType[*Fault](s.Start(nil, 1))
		require.True(t, ok, body)
		require.Equal(t, codeUnserializable, fault.Code)
		require.Contains(t, fault.Message, want)
	}
}

// FuzzHostCalls calls the host function as a subverted guest could: with any
// operation, and values that are real, near a real one, or any bits at all.
func FuzzHostCalls(f *testing.F) {
	for op := range byte(builtins.FirstOp + 4) {
		f.Add(int8(op), []byte{0, 0, 1, 0, 2, 0}, uint64(0))
		f.Add(^int8(op), []byte{1, 4, 0, 0, 3, 0, 0, 0, 3, 0, 1, 8}, uint64(0xffffffff_fffffff0))
	}
	f.Fuzz(func(t *testing.T, op int8, picks []byte, forged uint64) {
		s, host := open(t, "return await agent('p')")
		require.NoError(t, s.Start(nil, 1))
		values := []quickjs.Value{quickjs.Value(forged)}
		for _, text := range []string{`{"label":"中","schema":{"a":[1.5,{}]}}`, `"text"`, `4096`} {
			v, err := s.vm.FromJSON([]byte(text))
			require.NoError(t, err)
			values = append(values, v)
		}
		for ; len(picks) >= 6; picks = picks[6:] {
			args := [4]quickjs.Value{quickjs.Int(int64(op))}
			for i := range 3 {
				pick := binary.LittleEndian.Uint16(picks[2*i:])
				args[1+i] = values[(pick+1)&3] + quickjs.Value(pick>>8)
			}
			_, _ = s.hostCall(args)
		}
		for _, text := range host.texts {
			require.LessOrEqual(t, len(text), outputBytes)
		}
		for _, text := range append(host.jsons, s.Result()) {
			require.True(t, text == nil || json.Valid(text) && len(text) <= 2*outputBytes, "%q", text)
		}
	})
}
