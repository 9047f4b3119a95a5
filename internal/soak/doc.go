// Package soak holds the long tests of a multi-tenant host and of the command, which
// `make soak` runs. They are bounded, use only loopback, and need Linux.
package soak
