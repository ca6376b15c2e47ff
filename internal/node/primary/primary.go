// Package primary is the initiating side of a runtime: it spawns delegations, and remembers them by handle.
//
// Each delegation ends once: the first ending wins, wakes every waiter and can be read again, with
// or without a hub, until newer endings displace it. Live attached work is never evicted.
//
// On a hub that offers x/reattach, work outlives a connection: waiters go on waiting, and a spawn or
// a cancel whose answer was lost is sent again. On any other hub nothing is sent again after a
// disconnect, and nothing is sent about an earlier connection's work, whose id and admission the hub
// may since have given to something else. A hub is sent only the additions that it offers. Errors
// are v1's messages, word for word, with a code where one applies.
package primary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// sendGrace lets a request go out although its caller left straight after making it.
const sendGrace = time.Second

// Options are a primary's surroundings.
type Options struct {
	Role  wire.AgentType // a worker initiates only for its agents; see [Primary.Adopt]
	Clock clockwork.Clock
	Log   *slog.Logger
}

// Primary is an [hubclient.Handler]. It is safe for concurrent use.
type Primary struct {
	role       wire.AgentType
	clock      clockwork.Clock
	log        *slog.Logger
	background errgroup.Group // sends that no caller waits for

	mu sync.Mutex
	link
	history history
	parents map[wire.Token]*parent
}

// New returns a primary whose link is about to dial.
func New(options Options) *Primary {
	p := &Primary{
		role:    options.Role,
		clock:   cmp.Or(options.Clock, clockwork.NewRealClock()),
		log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		link:    link{changed: make(chan struct{})},
		history: newHistory(),
		parents: map[wire.Token]*parent{},
	}
	p.background.SetLimit(2 * maxEntries) // a cancel for every live child, and as many refusals
	return p
}

// Wait returns when the primary's own goroutines have ended. Call it once the link has stopped.
func (p *Primary) Wait() { _ = p.background.Wait() }

// Live counts the delegations that have yet to end, and would end if the runtime left its hub.
func (p *Primary) Live() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.history.live) - len(p.history.detached)
}

// Handle implements [hubclient.Handler], for a runtime that serves nothing.
func (p *Primary) Handle(s *hubclient.Session, request wire.Frame) {
	switch *request.Method {
	case wire.MethodResult:
		hubclient.Answer(s, request, func(result wire.Result) *wire.Error {
			p.end(result)
			return nil
		})
	case wire.MethodCancel:
		hubclient.Answer(s, request, func(wire.Cancel) *wire.Error { return nil })
	case wire.MethodDelegate:
		hubclient.Answer(s, request, func(work wire.Assignment) *wire.Error { return p.decline(s, work) })
	default:
		s.Reply(request, wire.Errorf(wire.CodeMethodNotFound, "unknown method %q", wire.Clip(string(*request.Method), 64)))
	}
}

// decline also ends the work, because a stock hub reads no reply and would let it time out.
func (p *Primary) decline(s *hubclient.Session, work wire.Assignment) *wire.Error {
	refusal := wire.Errorf(wire.CodePolicyDenied, "%s is a primary, which serves no delegations: target a worker",
		s.Identity.Namespace.Agent(s.Identity.Name))
	result := wire.Result{Attempt: work.Attempt, Outcome: wire.Outcome{Status: wire.Failed, Error: &refusal.Message}}
	p.background.TryGo(func() error {
		return hubclient.Send(context.Background(), s, wire.MethodResult, result, func(wire.Empty, error) {})
	})
	return refusal
}

// end records an ending, unless the attempt is not live.
func (p *Primary) end(result wire.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.history.live[result.Attempt]; d != nil {
		p.history.end(d, result.Outcome)
	}
}

// ListAgents returns the hub's roster.
func (p *Primary) ListAgents(ctx context.Context, op wire.ListAgentsOp) (reply wire.AgentsReply, err error) {
	if _, err := p.parentOf(op.Caller); err != nil {
		return reply, err
	}
	s, err := p.sessionAfterBlip(ctx)
	if err != nil {
		return reply, err
	}
	return call(ctx, s, wire.MethodListAgents, wire.Empty{}, func(roster wire.Roster) (reply wire.AgentsReply, _ error) {
		for _, agent := range roster.Agents {
			reply.Agents = append(reply.Agents, wire.ListedAgent(agent))
		}
		return reply, nil
	})
}

// call asks the hub, and returns what settle makes of its answer. Settle runs before the hub's
// next frame is read, even if the caller has left.
func call[P, A, R any](ctx context.Context, s *hubclient.Session, method wire.Method, params P, settle func(A) (R, error)) (none R, err error) {
	sending, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(sendGrace, giveUp) })()

	var reply R
	settled := make(chan error, 1)
	err = hubclient.Send(sending, s, method, params, func(answer A, err error) {
		if err != nil {
			settled <- unanswered(err)
			return
		}
		reply, err = settle(answer)
		settled <- err
	})
	if errors.Is(err, hubclient.ErrTooLarge) {
		return none, explain(err)
	} else if err != nil {
		return none, socket.WithCode(wire.CodeNotSent, explain(err))
	}
	select {
	case err := <-settled:
		return reply, err
	case <-ctx.Done():
		return none, unanswered(ctx.Err())
	}
}

// unanswered explains the failure of a call that was sent. Unless the hub refused it, it may have been done.
func unanswered(err error) error {
	if wire.CodeOf(err) != 0 {
		return explain(err)
	}
	return socket.WithCode(wire.CodeOutcomeUnknown, explain(err))
}

// explain puts a call's failure in v1's words.
func explain(err error) error {
	switch {
	case err == nil, errors.Is(err, hubclient.ErrDisconnected):
		return err
	case wire.CodeOf(err) != 0:
		return fmt.Errorf("control plane returned an error: %w", err)
	case errors.Is(err, hubclient.ErrTooLarge):
		return fmt.Errorf("invalid request: %w", err)
	case errors.Is(err, hubclient.ErrNoReply):
		return fmt.Errorf("timed out: %w", err)
	case errors.Is(err, context.Canceled): // only a runtime that is stopping has anyone left to tell
		return fmt.Errorf("%w: the runtime is stopping", hubclient.ErrDisconnected)
	default:
		return fmt.Errorf("internal error: %w", err)
	}
}
