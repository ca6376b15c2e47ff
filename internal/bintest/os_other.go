//go:build !linux

package bintest

import (
	"errors"
	"fmt"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return nil }

// UsageOf measures a process. It works on Linux only.
func UsageOf(int) (Usage, error) {
	return Usage{}, fmt.Errorf("measuring a process needs Linux: %w", errors.ErrUnsupported)
}
