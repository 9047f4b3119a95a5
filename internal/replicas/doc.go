// Package replicas holds the tests of `corral serve` as several processes on a real
// PostgreSQL, which `make test-integration` runs. They use only loopback, and need Linux.
package replicas
