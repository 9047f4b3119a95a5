package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/dryrun"
)

// maxDepth lets an agent start a workflow, but not that workflow's agents.
const maxDepth = 2

// agents is the chosen source, with the settings that it was made from.
type agents struct {
	*settings
	flag        string // that chose it, such as --exec, or "" if there is none
	provider    engine.Provider
	permissions provider.Permissions
	rehearsal   *dryrun.Provider // set for --dry-run
	standsFor   engine.Provider  // set for --dry-run with --provider
	dir         string
}

func (a *app) openAgents(opts *options) (*agents, error) {
	if depth := process.Depth(); depth >= maxDepth {
		return nil, fmt.Errorf("this is an agent of a workflow that another agent started (%s=%d), and may not start one more: do the work directly",
			process.DepthVariable, depth)
	}
	s, err := a.loadSettings(opts)
	if err != nil {
		return nil, err
	}
	h := &agents{settings: s}
	if h.flag, err = opts.chosenSource(s.file, opts.mayLackAgents && s.hasFunctions()); err != nil {
		return nil, err
	}
	if h.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	switch {
	case opts.dryRun && opts.provider != "":
		h.standsFor, err = s.localProvider(opts)
		h.rehearsal = dryrun.StandIn(h.standsFor)
		h.provider = h.rehearsal
	case opts.dryRun:
		h.rehearsal = dryrun.New()
		h.provider = h.rehearsal
	case h.flag == "":
		return h, nil
	case opts.exec != "" || opts.provider != "":
		h.provider, err = s.localProvider(opts)
	default:
		h.provider, err = opts.source.Open(a.ctx, a.logger)
	}
	if err != nil {
		return nil, err
	}
	h.permissions = provider.PermissionsOf(h.provider)
	return h, nil
}

// chosenSource requires exactly one source, and no flag that it would ignore.
// Without any, it is the file's default provider. A dry run may name the
// provider that it stands in for. An optional source may be absent, which gives no flag.
func (o *options) chosenSource(file *config.File, optional bool) (flag string, err error) {
	type choice struct {
		flag, operand, help string
		chosen              bool
	}
	choices := []choice{
		{"dry-run", "", "rehearse for free, with placeholder answers", o.dryRun},
		{"exec", "COMMAND", "run a command for each agent", o.exec != ""},
		{"provider", "NAME", "use one of " + strings.Join(file.ProviderNames(), ", "), o.provider != "" && !o.dryRun},
	}
	if o.flags.Lookup("dry-run") == nil { // a worker's hosts would take placeholders for answers
		choices = choices[1:]
	}
	var inapplicable error
	if o.source != nil {
		operand, help := pflag.UnquoteUsage(o.source.Flags.Lookup(o.source.Flag))
		chosen := o.flags.Changed(o.source.Flag)
		choices = append(choices, choice{o.source.Flag, operand, help, chosen})
		o.source.Flags.VisitAll(func(f *pflag.Flag) {
			if !chosen {
				inapplicable = cmp.Or(inapplicable, o.refuseAny("goes only with --"+o.source.Flag, f.Name))
			}
		})
	}

	var chosen []string
	menu := "choose where agents come from:"
	for _, c := range choices {
		menu += fmt.Sprintf("\n--%-16s %s", c.flag+" "+c.operand, c.help)
		if c.chosen {
			chosen = append(chosen, "--"+c.flag)
		}
	}
	switch {
	case len(chosen) == 0 && file.DefaultProvider != "":
		o.provider = file.DefaultProvider
		return "--provider", inapplicable
	case len(chosen) == 0 && optional:
		return "", cmp.Or(inapplicable, o.refuseAny("goes only with --provider", providerFlags...))
	case len(chosen) == 0:
		return "", errors.New(menu + "\nor set default_provider in the configuration file")
	case len(chosen) > 1:
		return "", fmt.Errorf("%s each choose where agents come from: give only one", strings.Join(chosen, " and "))
	case o.provider == "":
		return chosen[0], cmp.Or(inapplicable, o.refuseAny("goes only with --provider", providerFlags...))
	}
	return chosen[0], inapplicable
}
