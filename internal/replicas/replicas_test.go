//go:build integration && linux

package replicas

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/internal/pgtest"
)

func TestReplicas(t *testing.T) {
	server, command := pgtest.New(t), build(t, t.TempDir())
	with := func(lease time.Duration, test func(*testing.T, *cluster)) func(*testing.T) {
		return func(t *testing.T) { test(t, newCluster(t, command, server.Database(t), lease)) }
	}
	t.Run("a generated client", with(15*time.Second, generatedClient))
	t.Run("the command line", with(15*time.Second, commandLine))
	t.Run("handing over", with(15*time.Second, handingOver))
	t.Run("failures at random", with(shortLease, func(t *testing.T, c *cluster) { failuresAtRandom(t, c, server) }))
}

// commandLine uses the replicas' database from outside them.
func commandLine(t *testing.T, c *cluster) {
	corral := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), c.command, append(args, "--config", "corral.toml")...)
		cmd.Dir, cmd.Env = c.dir, []string{"PATH=/usr/bin:/bin", "HOME=" + c.dir, "DATABASE_URL=" + c.database}
		cmd.Stdin = strings.NewReader(`return agent('echo "[$DATABASE_URL]"')`)
		out, err := cmd.Output()
		require.NoError(t, err, args)
		return strings.TrimSpace(string(out))
	}
	api := apitest.Client{T: t, URL: c.at(0).url, Token: token}
	run := api.Start("return [await ask('Name?'), 'a\\0\\ud800']")
	id := api.Await(run, "question").Get("runId").Str
	corral("answer", id, "Ada", "--tenant", "acme")
	assert.Equal(t, `["Ada","a\u0000\ud800"]`, corral("wait", id, "--tenant", "acme"))
	assert.Equal(t, `"[]"`, corral("run", "-", "--exec", "sh"), "an agent is not given the database")
	assert.NoDirExists(t, filepath.Join(c.dir, ".local"))
}

// handingOver reports how soon runs go on elsewhere, with the default lease.
func handingOver(t *testing.T, c *cluster) {
	const runs = 100
	for place, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		owner, before := c.at(place), len(c.questions())
		api := apitest.Client{T: t, URL: owner.url, Token: token}
		var started []string
		for range runs {
			started = append(started, api.Start("await agent('hang')"))
		}
		await := func(n int) {
			require.Eventually(t, func() bool { return len(c.questions()) >= before+n }, 2*time.Minute, 10*time.Millisecond)
		}
		await(runs)
		ended := time.Now()
		owner.end(signal)
		await(2 * runs)
		again := c.questions()[before+runs:]
		t.Logf("%v: the first of %d runs went on after %v, and the last after %v", signal, runs,
			again[0].at.Sub(ended).Round(time.Millisecond), again[runs-1].at.Sub(ended).Round(time.Millisecond))
		for _, run := range started {
			c.request("POST", strings.TrimPrefix(run, "/v1")+"/cancel", nil, "")
		}
		assert.Len(t, c.questions(), before+2*runs, "each run is taken up once")
	}
}

const (
	shortLease = 3 * time.Second
	manyRuns   = 2000
	steps      = 4
	// Each prompt has the answer before it, which a script gets only once that is recorded.
	chain = `
const answers = []
let ticket
for (let step = 0; step < args.steps; step++) {
  answers.push(await agent([args.n, step, answers.at(-1) ?? 'first'].join(' ')))
  if (step === 1) ticket = await tools.ticket(args.n).then(() => 'opened', (error) => error.message)
}
return {n: args.n, text: args.text, answers, ticket, reply: args.n % 10 ? null : await ask('Which run is this?')}`
)

// failuresAtRandom has replicas killed, paused, and stopped, and the database restarted, while runs keep coming.
func failuresAtRandom(t *testing.T, c *cluster, server *pgtest.Cluster) {
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	witnessWrites(t, c.database)
	began, finished := time.Now(), make([]gjson.Result, manyRuns)
	var next, done atomic.Int64
	var clients sync.WaitGroup
	everyKind := make(chan struct{}) // of failure has come, which the last runs wait for on a fast machine
	for range 150 {
		clients.Go(func() {
			for n := next.Add(1) - 1; n < manyRuns; n = next.Add(1) - 1 {
				if n > manyRuns*9/10 {
					<-everyKind
				}
				finished[n] = c.seeThrough(int(n))
				done.Add(1)
			}
		})
	}
	harm, paused := c.harm(rand.New(rand.NewPCG(seed, 0)), &done, server, sync.OnceFunc(func() { close(everyKind) }))
	clients.Wait()
	took := time.Since(began)

	asked, tickets := c.questions(), map[string]int{}
	opened, err := os.ReadFile(filepath.Join(c.dir, "acme", "tickets"))
	require.NoError(t, err)
	for n := range strings.FieldsSeq(string(opened)) {
		tickets[n]++
	}
	recorded, unknown := map[string]string{}, 0 // the answer of each call, by its prompt
	for n, run := range finished {
		if run.Get("state").Str != "completed" {
			require.FailNow(t, "a run did not complete", "%s\n%s", run.Raw, storedLog(t, c.database, run.Get("runId").Str))
		}
		name, value := strconv.Itoa(n), run.Get("value")
		assert.Equal(t, `[`+name+`,"\u0000\ud800",`+strconv.Itoa(steps)+`]`, value.Get("[n,text,answers.#]").Raw)
		assert.Equal(t, n%10 == 0, value.Get("reply").Str == name)
		last := "first"
		for step, answer := range value.Get("answers").Array() {
			prompt := fmt.Sprint(n, " ", step, " ", last)
			require.Equal(t, prompt, asked[answer.Int()].prompt, "an answer is to the call that it was given to")
			recorded[prompt], last = answer.Str, answer.Str
		}
		if ticket := value.Get("ticket").Str; ticket == "opened" {
			assert.Equal(t, 1, tickets[name], "tickets of run %d", n)
		} else {
			assert.Contains(t, ticket, "may or may not have happened")
			assert.LessOrEqual(t, tickets[name], 1, "tickets of run %d", n)
			unknown++
		}
	}

	late := checkNoRecordedCallRanAgain(t, asked, recorded, paused)
	writes, recoveries := checkNoStaleWriteLanded(t, c.database)
	require.Positive(t, recoveries)
	t.Logf("%d runs in %v, through %v: %d recoveries, %d rows written", manyRuns, took.Round(time.Second), harm, recoveries, writes)
	t.Logf("%d agent calls for %d answers; %d were on their way out of a replica as it was paused, and came after another's; %d tickets were in doubt",
		len(asked), len(recorded), late, unknown)
}

// seeThrough starts a run, answers its question, and returns it once it has ended.
func (c *cluster) seeThrough(n int) (run gjson.Result) {
	start := gjson.Parse(apitest.Script(chain)).Value().(map[string]any)
	start["args"] = fmt.Sprintf(`{"n": %d, "steps": %d, "text": "\u0000\ud800"}`, n, steps)
	status, started := c.request("POST", "/runs", start, strconv.Itoa(n))
	if !assert.Equal(c.t, 201, status, started.Raw) {
		return started
	}
	path := "/runs/" + started.Get("runId").Str
	for deadline := time.Now().Add(3 * time.Minute); !run.Get("ended").Exists() && time.Now().Before(deadline); {
		time.Sleep(500 * time.Millisecond)
		if status, run = c.request("GET", path+"?limit=0", nil, ""); !assert.Equal(c.t, 200, status, run.Raw) {
			break
		}
		if run.Get("questions.0").Exists() {
			status, answer := c.request("POST", path+"/answer", map[string]any{"value": strconv.Itoa(n)}, "")
			assert.Contains(c.t, []int{200, 409}, status, answer.Raw) // a replica may have stored it and then died
		}
	}
	return run
}

// harm does one thing after another until the runs are done, and returns how often
// it did each, and which replicas it paused. Each thing comes once in every three.
func (c *cluster) harm(random *rand.Rand, done *atomic.Int64, server *pgtest.Cluster, didEveryKind func()) (counts map[string]int, paused []string) {
	defer didEveryKind() // so that a test that has failed can end
	counts = map[string]int{}
	var order []int
	for done.Load() < manyRuns && !c.t.Failed() {
		if len(counts) == 4 {
			didEveryKind()
		}
		time.Sleep(time.Duration(500+random.IntN(1500)) * time.Millisecond)
		if done.Load() > manyRuns/2 && counts["database restarts"] == 0 {
			counts["database restarts"]++
			require.NoError(c.t, server.Stop())
			time.Sleep(time.Duration(random.Int64N(int64(shortLease)))) // which the leases may or may not outlast
			require.NoError(c.t, server.Start())
			continue
		}
		if len(order) == 0 {
			order = random.Perm(3)
		}
		place := random.IntN(len(c.replicas))
		switch victim := c.at(place); order[0] {
		case 0:
			counts["kills"]++
			victim.end(syscall.SIGKILL)
			c.start(place)
		case 1:
			counts["deploys"]++
			victim.end(syscall.SIGTERM)
			c.start(place)
		default:
			counts["pauses"]++
			paused = append(paused, victim.name)
			require.NoError(c.t, victim.Process.Signal(syscall.SIGSTOP))
			time.Sleep(shortLease + time.Duration(random.Int64N(int64(shortLease))))
			require.NoError(c.t, victim.Process.Signal(syscall.SIGCONT))
		}
		order = order[1:]
	}
	return counts, paused
}

// checkNoRecordedCallRanAgain finds the requests that came after the one whose answer was recorded. A
// replica that is paused as it sends one cannot help that, provided it had the run before. It counts those.
func checkNoRecordedCallRanAgain(t *testing.T, asked []question, recorded map[string]string, paused []string) (late int) {
	for number, q := range asked {
		answer, known := recorded[q.prompt]
		require.True(t, known, "%q has an answer that is not the recorded one", q.prompt)
		if kept, _ := strconv.Atoi(answer); number > kept {
			assert.True(t, q.replica != asked[kept].replica && slices.Contains(paused, q.replica), "%s asked %q again", q.replica, q.prompt)
			late++
		}
	}
	return late
}

// witnessWrites has the database itself note which process adds each row.
func witnessWrites(t *testing.T, database string) {
	_, err := connect(t, database).Exec(t.Context(),
		`ALTER TABLE corral.entries ADD COLUMN writer text NOT NULL DEFAULT current_setting('application_name')`)
	require.NoError(t, err)
}

// checkNoStaleWriteLanded relies on an attempt's first row saying that it is one. Any other
// change of writer is a replica adding to a run that another has taken. Anyone may add a reply.
func checkNoStaleWriteLanded(t *testing.T, database string) (writes, recoveries int) {
	var stale, recordedTwice int
	require.NoError(t, connect(t, database).QueryRow(t.Context(), `
		WITH log AS (SELECT type, writer <> lag(writer) OVER (PARTITION BY run ORDER BY ref) AS changed FROM corral.entries WHERE type <> 'reply')
		SELECT count(*), count(*) FILTER (WHERE changed), count(*) FILTER (WHERE changed AND type <> 'resumed'),
			(SELECT count(*) - count(DISTINCT (run, seq)) FROM corral.entries
				WHERE type IN ('agent-end', 'call-end') AND position('"cancelled"' IN head) = 0)
		FROM log`).Scan(&writes, &recoveries, &stale, &recordedTwice))
	assert.Zero(t, stale, "stale writes")
	assert.Zero(t, recordedTwice, "calls with two outcomes")
	return writes, recoveries
}

func storedLog(t *testing.T, database, id string) (log string) {
	require.NoError(t, connect(t, database).QueryRow(t.Context(), `SELECT string_agg(concat_ws(' ', writer, encode(coalesce(head, content), 'escape')), E'\n' ORDER BY ref)
		FROM corral.entries JOIN corral.runs ON n = run WHERE id = $1`, []byte(id)).Scan(&log))
	return log
}

func connect(t *testing.T, database string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), database)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}
