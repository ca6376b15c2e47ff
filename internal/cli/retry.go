package cli

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const retryPause = time.Second

// retry calls try until it succeeds, fails in a way that waitsFor does not accept, or has failed for
// as long as patience. It says once what it is waiting for.
func retry(ctx context.Context, c *cobra.Command, patience time.Duration, waitsFor func(error) bool, try func() error) error {
	var giveUp time.Time
	for {
		err := try()
		switch {
		case err == nil, ctx.Err() != nil, !waitsFor(err):
			return err
		case giveUp.IsZero():
			giveUp = time.Now().Add(patience)
			note(c, "trying again for up to %s: %s", text.Span(patience), wire.Headline(err.Error()))
		case time.Now().After(giveUp):
			return err
		}
		if wake.Await(ctx, time.After(retryPause)) != nil {
			return err
		}
	}
}

// isTransient tells a question that did not reach the hub, or that it could not look into, from one
// that it refused. A socket that is gone belonged to a runtime that has quit.
func isTransient(err error) bool {
	switch wire.CodeOf(err) {
	case 0, wire.CodeInternal, wire.CodeSaturated, wire.CodeNotSent, wire.CodeOutcomeUnknown:
		return !errors.Is(err, client.ErrStockHub) && !errors.Is(err, fs.ErrNotExist)
	}
	return false
}

// hubMayReturn reports whether opening a connection failed for a reason that waiting can mend.
func hubMayReturn(err error) bool {
	if problem, ok := errors.AsType[*hubclient.Problem](err); ok {
		lasting := []hubclient.ProblemKind{hubclient.BadSetting, hubclient.WrongKey, hubclient.Mismatch, hubclient.Full}
		return !slices.Contains(lasting, problem.Kind)
	}
	return wire.CodeOf(err) == wire.CodeNotSent
}
