//go:build unix

package cli

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
)

// listening starts a server that says its address on the given stream.
func (c *child) listening(stream *io.Writer) apitest.Client {
	r, w := pipe(c.t)
	*stream = w
	c.start()
	w.Close()
	var said string
	for lines := bufio.NewScanner(r); lines.Scan(); said += lines.Text() {
		if found := regexp.MustCompile(`https?://\S+`).FindString(lines.Text()); found != "" {
			address, err := url.Parse(found)
			require.NoError(c.t, err)
			return apitest.Client{
				T: c.t, URL: address.Scheme + "://" + address.Host, Token: address.Query().Get("token"),
				HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
			}
		}
	}
	require.FailNow(c.t, "it gave no address", said)
	return apitest.Client{}
}

func startServe(t *testing.T, dir string, flags ...string) (*child, apitest.Client) {
	c := newChild(t, dir, append([]string{"serve", "--listen", "0", "--config", "c.toml"}, flags...)...)
	c.Env = append(c.Env, "ACME_TOKEN="+acmeToken)
	api := c.listening(&c.Stderr)
	api.Token = acmeToken
	return c, api
}

func TestServeFinishesItsRunsAfterADeployAndAKill(t *testing.T) {
	t.Parallel()
	dir := tenantsDir(t)
	write(t, filepath.Join(dir, "c.toml"), tenants+`
		[tools.deploy]
		command = "echo deployed >> effects"
		approval = true
		tenants = ["acme"]`)
	c, api := startServe(t, dir, "--exec", "sh")
	run := api.Start(`const name = await agent('echo paid >> effects; cat name; echo "$ACME_TOKEN"'); await tools.deploy(); return name.trim()`)
	api.Await(run, "question")
	bolt := api
	bolt.Token = boltToken
	assert.Equal(t, []string{`["deploy"]`, `[]`}, []string{api.OK("GET", "/v1/functions", "").Get("#.name").Raw, bolt.OK("GET", "/v1/functions", "").Get("#.name").Raw})
	c.signal(syscall.SIGTERM)
	c.wait().exits(t, 0)

	c, _ = startServe(t, dir, "--exec", "sh")
	c.signal(syscall.SIGKILL)
	c.wait()

	c, api = startServe(t, dir, "--exec", "sh")
	api.OK("POST", run+"/answer", `{"value": true}`)
	shown := api.Finish(run)
	assert.Equal(t, "A", shown.Get("value").Str)
	assert.Equal(t, "paid\ndeployed\n", contents(t, filepath.Join(dir, "acme", "effects")))
	assert.JSONEq(t, shown.Raw, newChild(t, dir, "runs", shown.Get("runId").Str, "--json", "--tenant", "acme").start().wait().exits(t, 0))
	c.signal(syscall.SIGTERM)
	c.wait().exits(t, 0)
}

func TestServeRehearsesOverTLSAndKeepsNothing(t *testing.T) {
	t.Parallel()
	model := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts that
	defer model.Close()
	dir, pair := tenantsDir(t), model.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	write(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	write(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	write(t, filepath.Join(dir, "c.toml"), strings.Replace(tenants, "[http]", "[http]\ntls_cert = 'cert.pem'\ntls_key = 'key.pem'", 1))

	c, api := startServe(t, dir, "--dry-run")
	api.HTTP = model.Client()
	assert.Contains(t, api.URL, "https://")
	assert.Contains(t, api.Finish(api.Start("return agent('hello')")).Get("value").Str, "dry run")
	c.signal(syscall.SIGTERM)
	c.wait().exits(t, 0)
	assert.NoDirExists(t, filepath.Join(dir, "state"))
}

func TestUIResumesARunWithTheAgentsThatItHad(t *testing.T) {
	t.Parallel()
	dir := scriptDir(t, `await agent('echo paid | tee -a bill'); return (await agent('cat fixed')).trim()`)
	newChild(t, dir, "run", "a.js", "--exec", "sh").start().wait().exits(t, exitFailed)
	c := newChild(t, dir, "ui")
	api := c.listening(&c.Stdout)
	run := "/v1/runs/" + api.OK("GET", "/v1/runs", "").Get("0.runId").Str

	write(t, filepath.Join(dir, "fixed"), "at last")
	retry := "/v1/runs/" + api.OK("POST", run+"/resume", "").Get("runId").Str
	assert.Equal(t, "at last", api.Finish(retry).Get("value").Str)
	assert.Equal(t, "paid\n", contents(t, filepath.Join(dir, "bill")))

	api.OK("DELETE", retry, "")
	assert.Contains(t, api.Do("POST", run+"/resume", "").Get("error.message").Str, "no journal")
	c.signal(syscall.SIGINT)
	c.wait().exits(t, 0)
}

func TestServersRefuseWhatWouldNotBeSafe(t *testing.T) {
	workspace(t, map[string]string{"c.toml": tenants + "\n[tools.a]\ncommand = 'true'\ntenants = ['acne']"})
	corral("ui", "--listen", "0.0.0.0:0").refused(t, "only on loopback")
	corral("serve", "--exec", "cat").refused(t, "[tenants.NAME]")
	corral("serve", "--exec", "cat", "--no-journal").refused(t, "from the journal")
	corral("serve", "--exec", "cat", "--config", "c.toml").refused(t, "tools.a: tenants names one")
	write(t, "a.toml", "[tenants.a]\ntoken = '"+acmeToken+"'\ndir = '.'\nallowance = { tokens = 5 }")
	corral("serve", "--exec", "cat", "--config", "a.toml").refused(t, "reports usage")
	write(t, "s.toml", "store.url_env = 'UNSET_DATABASE_URL'")
	corral("runs", "--config", "s.toml").refused(t, "UNSET_DATABASE_URL")
	script("return 1", "--exec", "cat", "--config", "s.toml").refused(t, "UNSET_DATABASE_URL")
	t.Setenv("CORRAL_DEPTH", "1")
	corral("ui").refused(t, "only a person")
	corral("serve", "--exec", "cat").refused(t, "only a person")
}
