package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// interruptible returns a context that ends on a signal, so that deferred clean-up runs.
func interruptible(c *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// surviveClosedOutput makes a write to a closed stdout or stderr fail, where it would end the process.
// It catches SIGPIPE and does not ignore it, because children inherit an ignored signal. The signal
// itself means nothing: a write to any broken connection raises it too.
func surviveClosedOutput() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// isClosedOutput reports whether err says only that the reader of our output, such as head, has left.
func isClosedOutput(err error) bool {
	write, toFile := errors.AsType[*fs.PathError](err)
	return toFile && errors.Is(write, syscall.EPIPE)
}
