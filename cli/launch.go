package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/internal/jsontext"
)

// A launch is how the user set a run up. It is stored with the run, as its
// request's Host, so that resume needs nothing but an id. It names commands to
// run, so nothing in it may come from a script, a model or a tenant.
type launch struct {
	// Flags has the values that each flag was given, in order.
	Flags map[string][]string `json:"corralFlags"`
	// Config and Workflow are the absolute paths of those files, if there were any.
	Config   string `json:"config,omitzero"`
	Workflow string `json:"workflow,omitzero"`
}

// unstoredFlags are those that concern one use of the command line, and those
// whose effect is stored in another way.
var unstoredFlags = []string{"json", "events", "detach", "resume", "state-dir", "tenant", "http", "listen", "dialect", "config", "args", "meta"}

// launch returns what to store for the runs of a host.
func (a *app) launch(h *host, opts *options) json.RawMessage {
	l := launch{Flags: map[string][]string{}, Config: h.file.Path}
	// A flag's value cannot always be turned back into text, so this reads the command line again.
	_ = opts.flags.ParseAll(a.args, func(f *pflag.Flag, value string) error {
		if !slices.Contains(unstoredFlags, f.Name) {
			l.Flags[f.Name] = append(l.Flags[f.Name], value)
		}
		return nil
	})
	maps.Copy(l.Flags, opts.restored)
	if opts.provider != "" { // it may be the default, which could change
		l.Flags["provider"] = []string{opts.provider}
	}
	if opts.personal != nil && opts.personal.Workflow != "" {
		l.Workflow, _ = filepath.Abs(opts.personal.Workflow) // the working directory is known by now
	}
	return jsontext.Marshal(l)
}

func parseLaunch(host json.RawMessage) (l launch, err error) {
	if json.Unmarshal(host, &l) != nil || l.Flags == nil {
		return l, errors.New("another program started it, and only that one knows how to set up its agents")
	}
	return l, nil
}

// restore sets the options that a run was launched with, but for those that
// have been given now.
func (o *options) restore(l launch) error {
	if o.configPath == "" && l.Config != config.DefaultPath() { // which need not exist any more
		o.configPath = l.Config
	}
	o.restored = maps.Clone(l.Flags)
	if o.replacesSource(l) {
		for _, name := range o.sourceFlags() {
			delete(o.restored, name)
		}
	}
	maps.DeleteFunc(o.restored, func(name string, _ []string) bool { return o.flags.Changed(name) })
	for name, values := range o.restored {
		if o.flags.Lookup(name) == nil {
			return fmt.Errorf("it was started with --%s, which this command lacks: use the command that started it", name)
		}
		for _, value := range values {
			if err := o.flags.Set(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// replacesSource reports whether the flags choose other agents than a run had.
// Its model and permissions were meant for those, and do not carry over.
func (o *options) replacesSource(l launch) bool {
	if o.provider != "" {
		return !slices.Equal(l.Flags["provider"], []string{o.provider})
	}
	return o.exec != "" || o.source != nil && o.flags.Changed(o.source.Flag) && l.Flags[o.source.Flag] == nil
}

// sourceFlags are those that choose agents, and those that set them up.
func (o *options) sourceFlags() []string {
	names := append([]string{"exec", "provider"}, providerFlags...)
	if o.source != nil {
		o.source.Flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	}
	return names
}
