// Package soak holds the long tests of a multi-tenant host, which `make soak`
// runs. They are bounded, use only loopback, and need Linux.
package soak
