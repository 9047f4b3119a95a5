//go:build !linux && !darwin

package sandbox

import "errors"

func reserve(int) ([]byte, error) { return nil, errors.ErrUnsupported }

func unreserve([]byte) {}
