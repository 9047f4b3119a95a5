package cli

import (
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/internal/functions"
	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/tool"
)

// hasFunctions reports whether the configuration gives scripts any.
func (s *settings) hasFunctions() bool { return len(s.file.Tools)+len(s.file.MCPServers) > 0 }

// openFunctions returns the configuration's functions, which the caller must close.
func (s *settings) openFunctions() *functions.Set {
	const defaultAnswerBytes = 16 << 20
	return functions.New(s.file, max(s.limits.AnswerSize.Int(), defaultAnswerBytes))
}

// describeFunctions starts the wanted servers. One that does not work costs only the calls of it.
func (a *app) describeFunctions(set *functions.Set, dir string, wanted func(server string) bool) (ok bool) {
	problems := set.Describe(a.ctx, dir, wanted)
	for _, err := range problems {
		a.complain(err)
	}
	return len(problems) == 0
}

func everyServer(string) bool { return true }

// namedIn picks the servers that a script names, so that no run waits for one that it does not use.
func namedIn(script string) func(server string) bool {
	return func(server string) bool {
		name := regexp.QuoteMeta(server)
		return regexp.MustCompile(`\btools\s*(\??\.\s*` + name + `\b|\[\s*.` + name + `.\s*])`).MatchString(script)
	}
}

func (a *app) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "Print the configuration's functions as TypeScript declarations",
		Long: `Print the functions that scripts can call, as a .d.ts file for an editor or a model.
It starts the configuration's MCP servers to ask for their schemas, and calls nothing.`,
		Example: `  corral tools > tools.d.ts`,
		Args:    operands(0, 0, "tools takes only flags"),
	}
	opts := &options{flags: cmd.Flags()}
	opts.addConfigFlag()
	opts.text(&opts.tenant, "tenant", "print those of the HTTP server's tenant `NAME`")
	cmd.RunE = func(*cobra.Command, []string) error {
		s, err := a.loadSettings(opts)
		if err != nil {
			return err
		}
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		set := s.openFunctions()
		defer set.Close()
		described := a.describeFunctions(set, dir, everyServer)
		if err := a.print([]byte(progress.Clean(tool.Declarations(set.Functions(opts.tenant))))); err != nil || described {
			return err
		}
		return exitStatus(exitFailed)
	}
	return cmd
}
