// Command corral-temporal is corral with one more source of agents, the workers
// of a Temporal queue, and the subcommand that is such a worker.
package main

import (
	"os"

	"github.com/corral-run/corral/cli"
)

func main() {
	server := takeEnvironment()
	os.Exit(cli.Main(cli.Extension{Name: "corral-temporal", Source: source(server), Worker: worker(server)}))
}
