package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

// readFlags are those of a command that prints what a hub knows.
type readFlags struct {
	hubFlags
	format export.Format
}

func addReadFlags(c *cobra.Command) *readFlags {
	f := &readFlags{format: export.Table}
	f.register(c)
	c.Flags().VarP(&f.format, "output", "o", "the output's format")
	_ = c.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json", "csv"}, cobra.ShellCompDirectiveNoFileComp))
	return f
}

// reading is a fleet that has been loaded once, and the observer that can keep it current.
type reading struct {
	*model.Fleet
	observer *client.Observer
}

func observe(endpoint hubclient.Endpoint, namespace wire.Namespace, name wire.AgentName) *client.Observer {
	return client.Observe(observerOptions(endpoint, namespace, name))
}

func observerOptions(endpoint hubclient.Endpoint, namespace wire.Namespace, name wire.AgentName) client.ObserverOptions {
	return client.ObserverOptions{
		URL: endpoint.URL, Key: endpoint.Key, CAFile: endpoint.CAFile, AllowInsecure: endpoint.AllowInsecure,
		Namespace: namespace, Name: name,
	}
}

func (s settings) observe() (*client.Observer, error) {
	endpoint, err := s.observerEndpoint()
	if err != nil {
		return nil, err
	}
	return observe(endpoint, s.Namespace, s.Name), nil
}

// read loads the fleet and hands it to use.
func (s settings) read(ctx context.Context, use func(reading) error) error {
	observer, err := s.observe()
	if err != nil {
		return err
	}
	defer observer.Close()
	r := reading{model.New(), observer}
	r.LogAttention()
	if err := observer.Sync(ctx, r.Fleet); err != nil {
		return err
	}
	return use(r)
}

func (f *hubFlags) read(ctx context.Context, use func(reading) error) error {
	s, err := f.settings()
	if err != nil {
		return err
	}
	return s.read(ctx, use)
}

// advance waits for the next changes and folds them in.
func (r reading) advance(ctx context.Context) error {
	changes, err := r.observer.Next(ctx)
	for _, change := range changes {
		r.Apply(change)
	}
	return err
}

// noteUnlisted keeps a stock hub's short list from passing for the whole.
func (r reading) noteUnlisted(c *cobra.Command) {
	if r.Link().Stock {
		note(c, "%d earlier, details unavailable: a stock hub cannot list work that began before we connected; inflight hub can", r.Counts().Earlier)
	}
}

// note tells the user something on stderr, where it does not disturb a script.
func note(c *cobra.Command, format string, args ...any) {
	fmt.Fprintln(c.ErrOrStderr(), text.Line(fmt.Sprintf(format, args...)))
}

// interruptible returns a context that ends on a signal, so that deferred clean-up runs.
func interruptible(c *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// withoutCode leaves a hub's refusal in its own words.
func withoutCode(err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return errors.New(refusal.Message)
	}
	return err
}

func noneEmpty(_ *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return errors.New("an argument is empty; is a shell variable unset?")
	}
	return nil
}

// parseRef reads "id" or "id#admission". With no admission, the id's latest attempt is meant.
func parseRef(typed string) wire.Ref {
	if at := strings.LastIndexByte(typed, '#'); at >= 0 {
		if admission, err := strconv.ParseUint(typed[at+1:], 10, 64); err == nil && admission > 0 {
			return wire.Ref{ID: wire.DelegationID(typed[:at]), Admission: wire.Admission(admission)}
		}
	}
	return wire.Ref{ID: wire.DelegationID(typed)}
}

// parseFilter reads a filter that the shell may have split into words.
func parseFilter[R model.Row](words []string) (model.Filter[R], error) {
	filter, err := model.ParseFilter[R](strings.Join(words, " "))
	if err != nil {
		return filter, usagef("the filter: %w", err)
	}
	return filter, nil
}

func completeFilter[R model.Row](_ *cobra.Command, _ []string, typed string) (words []string, _ cobra.ShellCompDirective) {
	for _, completion := range model.Complete[R](nil, typed) {
		words = append(words, cobra.CompletionWithDesc(typed[:completion.Start]+completion.Text, completion.Help))
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
