//go:build integration && linux

package replicas

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
)

const token, keyPrefix = "the-token-of-acme", "the-dummy-key-of-"

// A cluster is replicas of the built command, with a mock of a model's service.
type cluster struct {
	t        *testing.T
	command  string
	dir      string
	database string // its URL
	model    *httptest.Server

	mu       sync.Mutex
	replicas []*replica // the latest in each place
	started  int
	asked    []question
	log      bytes.Buffer
}

// A replica is one process. Its name is in its key for the model, and on its connections to the database.
type replica struct {
	*exec.Cmd
	name, url string
	gone      chan struct{}
}

// A question is one request to the model, whose answer is its place among them all.
type question struct {
	prompt, replica string
	at              time.Time
}

func build(t *testing.T, dir string) (command string) {
	out, err := exec.Command("go", "build", "-o", dir, "../../cmd/corral").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(dir, "corral")
}

func newCluster(t *testing.T, command, database string, lease time.Duration) *cluster {
	c := &cluster{t: t, command: command, dir: t.TempDir(), database: database, replicas: make([]*replica, 3)}
	c.model = httptest.NewServer(http.HandlerFunc(c.answer))
	t.Cleanup(c.model.Close)
	require.NoError(t, os.Mkdir(filepath.Join(c.dir, "acme"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "corral.toml"), fmt.Appendf(nil, `
		store = { url_env = "DATABASE_URL", lease = %q }
		tenants.acme = { token = %q, dir = "acme" }
		tools.ticket.command = "cat >> tickets"`, lease, token), 0o600))
	t.Cleanup(func() {
		for _, r := range c.replicas {
			r.end(syscall.SIGKILL)
		}
		if t.Failed() {
			t.Logf("the replicas said:\n%.20000s", c.log.String())
		}
	})
	var starting sync.WaitGroup // together, on a database that is still empty
	for place := range c.replicas {
		starting.Go(func() { c.start(place) })
	}
	starting.Wait()
	return c
}

// answer takes up to 400 ms, or for a prompt that says so, as long as the replica waits.
func (c *cluster) answer(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	prompt := gjson.GetBytes(body, `messages.#(role=="user").content`).Str
	c.mu.Lock()
	c.asked = append(c.asked, question{prompt, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "+keyPrefix), time.Now()})
	number := len(c.asked) - 1
	c.mu.Unlock()
	done := time.After(rand.N(400 * time.Millisecond))
	if prompt == "hang" {
		done = nil
	}
	select {
	case <-done:
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "%d"}}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}`, number)
}

func (c *cluster) questions() []question {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asked
}

// start puts a new replica in a place. Like a supervisor, it tries again if that exits at once.
func (c *cluster) start(place int) {
	for range 100 {
		if r := c.launch(); r != nil {
			c.mu.Lock()
			c.replicas[place] = r
			c.mu.Unlock()
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
	c.t.Error("a replica cannot be started")
}

func (c *cluster) launch() *replica {
	c.mu.Lock()
	c.started++
	r := &replica{name: fmt.Sprint("replica-", c.started), gone: make(chan struct{})}
	c.mu.Unlock()
	r.Cmd = exec.Command(c.command, "serve", "--listen", "0", "--config", "corral.toml", "--provider", "openai", "--model", "mock", "--base-url", c.model.URL)
	r.Dir, r.SysProcAttr = c.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	r.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + c.dir, "OPENAI_API_KEY=" + keyPrefix + r.name, "DATABASE_URL=" + c.database + "&application_name=" + r.name}
	stderr, err := r.StderrPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, r.Start())
	listening := make(chan string, 1)
	go func() {
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if found := regexp.MustCompile(`^serving .* at (\S+)`).FindStringSubmatch(lines.Text()); found != nil {
				listening <- found[1]
			}
			c.mu.Lock()
			fmt.Fprintf(&c.log, "%s: %s\n", r.name, lines.Text())
			c.mu.Unlock()
		}
		_ = r.Wait()
		close(r.gone)
	}()
	select {
	case r.url = <-listening:
		return r
	case <-r.gone:
		return nil
	}
}

func (c *cluster) at(place int) *replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replicas[place]
}

func (r *replica) end(signal syscall.Signal) {
	if r != nil {
		_ = r.Process.Signal(signal)
		<-r.gone
	}
}

// request is a load balancer with a patient client behind it. It tries one replica
// after another until one gives an answer that is not "try again".
func (c *cluster) request(method, path string, body any, key string) (status int, answer gjson.Result) {
	client := http.Client{Timeout: 2 * time.Second}
	for ; c.t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		req, _ := http.NewRequest(method, c.at(rand.N(len(c.replicas))).url+"/v1"+path, bytes.NewReader(jsontext.Marshal(body)))
		req.Header.Set("Authorization", "Bearer "+token)
		req.Header.Set("Idempotency-Key", key)
		response, err := client.Do(req)
		if err != nil {
			continue
		}
		text, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err == nil && response.StatusCode != http.StatusServiceUnavailable && response.StatusCode != http.StatusTooManyRequests {
			return response.StatusCode, gjson.ParseBytes(text)
		}
	}
	return 0, answer
}
