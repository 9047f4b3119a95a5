// Package worktree adds isolation: 'worktree' to a provider whose children work
// in the parent's directory.
//
// Such a child gets a git worktree of its own, at the repository's HEAD. It is
// removed if the child leaves it unchanged; otherwise it is kept, and named in
// the run's notes.
package worktree

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// Wrap is [WrapIn] with a folder in the user's cache directory.
func Wrap(p engine.Provider) engine.Provider {
	base, err := os.UserCacheDir()
	if err != nil {
		base = os.TempDir()
	}
	return WrapIn(p, filepath.Join(base, "corral-worktrees"))
}

// WrapIn returns p with worktrees, which it makes in dir. The result is an
// [engine.Identifier] if p is one.
func WrapIn(p engine.Provider, dir string) engine.Provider {
	w := wrapper{inner: p, dir: dir}
	if id, ok := p.(engine.Identifier); ok {
		return identified{w, id}
	}
	return w
}

// Of the optional interfaces, only Identifier has no answer that means "as if I
// had none": the engine then goes by the route's name, which a provider does not know.
type identified struct {
	wrapper
	engine.Identifier
}

type wrapper struct {
	inner engine.Provider
	dir   string
}

func (w wrapper) Capabilities() engine.Capabilities {
	c := w.inner.Capabilities()
	c.Worktree = true
	return c
}

func (w wrapper) Permissions() provider.Permissions { return provider.PermissionsOf(w.inner) }

// ReadOnly implements [engine.Confiner].
func (w wrapper) ReadOnly(req engine.AgentRequest) bool {
	confiner, ok := w.inner.(engine.Confiner)
	return ok && confiner.ReadOnly(req)
}

func (w wrapper) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	if !req.Worktree && !agentspec.WantsWorktree(w.inner, req) {
		return w.inner.Start(ctx, req)
	}
	tree, err := newTree(ctx, req.Parent, w.dir, w.Permissions())
	if err != nil {
		return nil, err
	}
	c := &child{release: sync.OnceFunc(func() { tree.release(context.WithoutCancel(ctx), req) })}
	defer func() {
		if c.inner == nil { // an error or a panic
			c.release()
		}
	}()
	moved := req
	moved.Parent.Dir, moved.Worktree = tree.workDir, false
	inner, err := w.inner.Start(agentspec.InWorktreeOf(ctx, req.Parent.Dir), moved)
	if err != nil {
		return nil, err
	}
	c.closeInner, c.inner = sync.OnceValue(inner.Close), inner
	return c, nil
}

// Preflight implements [provider.Preflighter].
func (w wrapper) Preflight(req engine.AgentRequest) error {
	if req.Worktree = req.Worktree || agentspec.WantsWorktree(w.inner, req); req.Worktree {
		if _, _, err := locate(context.Background(), req.Parent); err != nil {
			return err
		}
	}
	return provider.Preflight(w.inner, req)
}

// A child's worktree is judged once nothing can write to it any more.
type child struct {
	inner      engine.Child
	working    sync.Mutex // held during Wait
	closeInner func() error
	release    func()
}

// Wait also closes, so that a kept worktree is noted before the run can settle.
func (c *child) Wait() (engine.AgentResult, error) {
	defer c.Close()
	c.working.Lock()
	defer c.working.Unlock()
	return c.inner.Wait()
}

func (c *child) Close() error {
	defer func() {
		c.working.Lock()
		defer c.working.Unlock()
		c.release()
	}()
	return c.closeInner()
}
