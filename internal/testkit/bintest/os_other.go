//go:build !linux

package bintest

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

var errNeedsLinux = fmt.Errorf("measuring a process needs Linux: %w", errors.ErrUnsupported)

func childAttributes() *syscall.SysProcAttr { return nil }

// CPUOf returns the user and system time of all a process's threads. It works on Linux only.
func CPUOf(int) (time.Duration, error) { return 0, errNeedsLinux }

// UsageOf measures a process. It works on Linux only.
func UsageOf(int) (Usage, error) { return Usage{}, errNeedsLinux }
