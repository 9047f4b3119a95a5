// Command corral runs JavaScript workflows that orchestrate agents, each in a sandbox.
package main

import (
	"os"

	"github.com/corral-run/corral/cli"
)

func main() { os.Exit(cli.Main(cli.Extension{})) }
