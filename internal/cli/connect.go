package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model"
	"inflight/model/wire"
)

const (
	firstContactWait = 30 * time.Second // for a hub that is restarting just as a patient command begins
	joinWait         = 10 * time.Second // for a stock hub to list a private primary
)

// needs says what a command requires beyond an observer's view of a running hub.
type needs struct {
	socket  socketUse
	afterUp bool // it also works where "up" has quit, through a hub on a copy of that history
	patient bool // it waits for a hub that is down
}

// socketUse is what a command does through a primary's socket.
type socketUse uint8

const (
	noSocket   socketUse = iota
	readsWhole           // results and transcripts, which observers may not read
	writes
)

// connectFlags are those of every command that connects to a hub and prints what it learns or does.
type connectFlags struct {
	hubFlags
	needs
	format export.Format
}

func addConnectFlags(c *cobra.Command, needs needs) *connectFlags {
	f := &connectFlags{needs: needs, format: export.Table}
	f.register(c)
	usage, formats := "the output's format", []string{"table", "json", "csv"}
	if needs.socket != noSocket { // such a command prints outcomes or texts, and not rows
		usage, formats = usage+"; csv is not offered here", formats[:2]
		c.PreRunE = func(c *cobra.Command, _ []string) error {
			if f.format == export.CSV {
				return usagef("%s has no CSV form: ask for a table or JSON", c.Name())
			}
			return nil
		}
	}
	c.Flags().VarP(&f.format, "output", "o", usage)
	_ = c.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	if c.ValidArgsFunction == nil {
		c.ValidArgsFunction = cobra.NoFileCompletions
	}
	return f
}

// connect opens what the command needs, hands it to use, and closes it again.
func (f *connectFlags) connect(c *cobra.Command, use func(context.Context, *connection) error) error {
	s, err := f.settings()
	if err != nil {
		return err
	}
	if f.socket == writes && s.ReadOnly {
		return errors.New("read-only: --read-only, or read_only in the context, forbids this")
	}
	ctx, fromCopy := c.Context(), f.afterUp && s.upHasQuit()
	// A private primary and a copied history have files, which must be removed however the command ends.
	if fromCopy || f.socket != noSocket {
		var stop context.CancelFunc
		ctx, stop = interruptible(c)
		defer stop()
		surviveClosedOutput()
	}
	if fromCopy {
		fleet, err := startPastFleet(ctx, s.upDir)
		if err != nil {
			return err
		}
		defer fleet.Close()
		s = settingsAt(fleet.Address())
	}
	var conn *connection
	waitsFor := func(err error) bool { return f.patient && s.upDir == "" && hubMayReturn(err) }
	err = retry(ctx, c, firstContactWait, waitsFor, func() (err error) {
		conn, err = s.open(ctx, f.socket)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.close()
	conn.command, conn.format = c, f.format
	if err := use(ctx, conn); !isClosedOutput(err) {
		return err
	}
	return nil
}

// connection is a command's link to a hub: the fleet as it was loaded, the observer that can keep
// it current, and perhaps a socket.
type connection struct {
	*model.Fleet
	settings settings
	observer *client.Observer
	writer   writer       // zero until [connection.openSocket]
	access   model.Access // likewise

	command *cobra.Command
	format  export.Format
}

// open loads the fleet. The caller closes the connection.
func (s settings) open(ctx context.Context, use socketUse) (*connection, error) {
	endpoint, err := s.observerEndpoint()
	switch lacksSocket := s.Socket == "" && s.Operator == ""; {
	case err != nil:
		return nil, err
	case lacksSocket && use == writes:
		return nil, errNoSocket
	case lacksSocket && use == readsWhole:
		return nil, errObserversGetExcerpts
	}
	conn := &connection{Fleet: model.New(), settings: s, observer: observe(endpoint, s.Namespace, s.Name)}
	conn.LogAttention()
	if err = conn.observer.Sync(ctx, conn.Fleet); err == nil && use != noSocket {
		err = conn.openSocket(ctx)
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

// openSocket fails unless the socket is a primary's, on the same hub and namespace as the fleet.
func (conn *connection) openSocket(ctx context.Context) (err error) {
	if conn.writer, err = conn.settings.writer(ctx); err != nil {
		return err
	}
	if private := conn.writer.private; private != nil {
		if err := private.Connected(ctx); err != nil {
			return fmt.Errorf("--operator: %w", err)
		}
	}
	conn.access = conn.writer.Access(ctx)
	if conn.writer.private != nil && conn.Link().Stock {
		// A stock hub is recognised by the runtimes that it lists, and ours has only just joined it.
		joining, cancel := context.WithTimeout(ctx, joinWait)
		defer cancel()
		for conn.CanWrite(conn.access) != nil && conn.advance(joining) == nil {
			continue
		}
	}
	err = conn.CanWrite(conn.access)
	if err != nil && conn.access.Socket == model.SocketOurs && !conn.access.Info.Connected {
		return socket.WithCode(wire.CodeNotSent, err) // as the runtime itself would answer
	}
	return err
}

func (conn *connection) close() {
	conn.writer.close()
	_ = conn.observer.Close()
}

// advance waits for the next changes and folds them in. A hub may come back, so a lost link is only
// a change; but the next "up" has another address and other keys, so the end of one is an error.
func (conn *connection) advance(ctx context.Context) error {
	if s := conn.settings; conn.Link().State != model.LinkLive && s.upDir != "" {
		if now, _, _ := upSettings(s.upDir); now.URL != s.URL {
			return errUpHasQuit(s.upDir)
		}
	}
	changes, err := conn.observer.Next(ctx)
	for _, change := range changes {
		conn.Apply(change)
	}
	return err
}

// advanceFor is [connection.advance] that waits no longer than limit, and then only moves the clock:
// time alone can make a row need attention.
func (conn *connection) advanceFor(ctx context.Context, limit time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := conn.advance(limited); limited.Err() == nil || ctx.Err() != nil {
		return err
	}
	conn.Tick(time.Now())
	return nil
}

// describe returns the hub's present record of an attempt. The fleet's row is older, so it adds only
// what the model derives, such as attention, and only if the two agree on the state.
func (conn *connection) describe(ctx context.Context, ref wire.Ref) (model.Detail, error) {
	described, err := conn.observer.Describe(ctx, ref)
	detail := model.Detail{Detail: described, Loaded: true}
	if row, found := conn.Delegation(described.Ref); found && row.State == described.State && row.Request == described.Request {
		detail.Standing = row.Standing
	}
	return detail, withoutCode(err)
}

// completeHold replaces the excerpt of a long request, which is all that an observer gets, with the whole.
func (conn *connection) completeHold(ctx context.Context, detail *model.Detail) error {
	if detail.Hold == nil || !detail.Hold.Excerpt {
		return nil
	}
	if conn.writer.Operator == nil {
		if err := conn.openSocket(ctx); errors.Is(err, errNoSocket) {
			return errObserversGetExcerpts
		} else if err != nil {
			return err
		}
	}
	whole, err := conn.writer.Recall(ctx, detail.Ref)
	switch {
	case err != nil:
		return err
	case whole.Hold == nil || whole.Hold.Request != detail.Hold.Request:
		return errNoLongerAsked
	}
	detail.Hold = whole.Hold
	return nil
}

var errNoLongerAsked = errors.New("it no longer asks that")

func observe(endpoint hubclient.Endpoint, namespace wire.Namespace, name wire.AgentName) *client.Observer {
	return client.Observe(observerOptions(endpoint, namespace, name))
}

func observerOptions(endpoint hubclient.Endpoint, namespace wire.Namespace, name wire.AgentName) client.ObserverOptions {
	return client.ObserverOptions{
		URL: endpoint.URL, Key: endpoint.Key, CAFile: endpoint.CAFile, AllowInsecure: endpoint.AllowInsecure,
		Namespace: namespace, Name: name,
	}
}

// withoutCode leaves a hub's refusal in its own words.
func withoutCode(err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return errors.New(refusal.Message)
	}
	return err
}
