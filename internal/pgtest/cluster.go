// Package pgtest runs a private PostgreSQL server, for tests and benchmarks.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Package is the build of PostgreSQL on conda-forge that tests are run against.
const Package = "postgresql=18.6"

// A Cluster is a server with PostgreSQL's default settings, which listens on loopback only.
type Cluster struct {
	// Addr is its host and port, which a restart keeps.
	Addr string
	// Password is that of its one user, who is called corral.
	Password string

	bin, dir string
	server   *exec.Cmd // nil while it is stopped
	exited   chan error
}

// Start makes a cluster in a temporary folder, with the programs in bin. The caller must close it.
// PostgreSQL refuses to run as root, so for root it runs as nobody, who must be able to read bin.
func Start(bin string) (c *Cluster, err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c = &Cluster{Addr: free.Addr().String(), Password: rand.Text(), bin: bin}
	if c.dir, err = os.MkdirTemp("", "pgtest"); err == nil {
		err = c.initialize()
	}
	if err = errors.Join(err, free.Close()); err == nil {
		err = c.Start()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) initialize() error {
	password := filepath.Join(c.dir, "password")
	if err := errors.Join(os.WriteFile(password, []byte(c.Password), 0o600), handOver(password), handOver(c.dir)); err != nil {
		return err
	}
	out, err := c.command("initdb", "--pgdata=data", "--username=corral", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), args...) //nolint:gosec // the caller chose the folder
	cmd.Dir, cmd.Env = c.dir, []string{"HOME=" + c.dir}
	confine(cmd)
	return cmd
}

// Start starts a server that is stopped, and waits until it takes connections.
func (c *Cluster) Start() error {
	host, port, _ := net.SplitHostPort(c.Addr)
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := c.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "")
	server.Stderr = log
	if err := server.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	c.server, c.exited = server, exited
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err = c.exec(""); err == nil {
			return nil
		} else if len(exited) > 0 || time.Now().After(deadline) {
			return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, c.Log())
		}
	}
}

// Log returns what the server has logged.
func (c *Cluster) Log() string {
	log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
	return string(log)
}

// Stop shuts the server down as a restart does, which breaks all connections.
func (c *Cluster) Stop() error { return c.stop(os.Interrupt) }

// Crash ends the server at once, so that it has to recover at its next start.
func (c *Cluster) Crash() error { return c.stop(quit) }

func (c *Cluster) stop(signal os.Signal) error {
	server := c.server
	if server == nil {
		return nil
	}
	c.server = nil
	if err := server.Process.Signal(signal); err != nil {
		return err
	}
	return <-c.exited
}

// Close stops the server, and removes its files.
func (c *Cluster) Close() error { return errors.Join(c.Crash(), os.RemoveAll(c.dir)) }

// NewDatabase makes an empty database, and returns its URL.
func (c *Cluster) NewDatabase() (url string, err error) {
	name := "test_" + strings.ToLower(rand.Text())
	return c.url(name), c.exec("CREATE DATABASE " + name)
}

func (c *Cluster) url(database string) string {
	return fmt.Sprintf("postgres://corral:%s@%s/%s?sslmode=disable", c.Password, c.Addr, database)
}

func (c *Cluster) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
