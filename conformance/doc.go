// Package conformance holds the cases that pin corral's contract, and the tests
// that run them. It has no API. README.md describes the cases.
package conformance
