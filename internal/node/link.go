package node

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"inflight/internal/config"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const (
	idleCheck     = 250 * time.Millisecond // how often a node that waits to reconnect looks whether its work has ended
	probeInterval = 2 * time.Second        // and how often it tries whether the new settings would keep that work
	repeatWarning = 30 * time.Second       // the least time between two warnings of one problem with the link
)

func endpoint(c config.ControlPlane) hubclient.Endpoint {
	return hubclient.Endpoint{URL: c.URL, Key: c.AuthKey, CAFile: c.CAFile, AllowInsecure: c.AllowInsecureTransport}
}

// stayLinked runs one link for each version of [control_plane].
func (n *Node) stayLinked() {
	for n.running.Err() == nil {
		settings := &n.config.Load().ControlPlane
		n.dialled.Store(settings)
		if host := hubclient.Cleartext(settings.URL); host != "" {
			n.options.Log.Warn("allow_insecure_transport: the key and all prompts travel in cleartext", "hub", host)
		}
		round, relink := context.WithCancel(context.Background())
		var watcher sync.WaitGroup
		watcher.Go(func() {
			defer relink()
			if keepWork := n.awaitNewSettings(settings); !keepWork {
				n.leave()
			}
		})
		hubclient.NewLink(n.linkOptions(*settings)).Run(round, &linkHandler{Node: n})
		watcher.Wait()
	}
	if n.worker != nil {
		n.worker.Abandon()
	}
}

// leave tells the hub not to wait for this runtime's return.
func (n *Node) leave() {
	if s, _ := n.primary.Link(); s != nil {
		s.Leave()
	}
}

func (n *Node) held() (serving, awaiting []wire.Ref) {
	if n.worker != nil {
		serving = n.worker.Serving()
	}
	return serving, n.primary.Awaiting()
}

func (n *Node) linkOptions(c config.ControlPlane) hubclient.Options {
	o := hubclient.Options{Endpoint: endpoint(c), Owner: n.owner, Clock: n.options.Clock, Register: wire.Register{
		Namespace: c.Namespace, Name: c.Name, Type: c.Type, InstanceID: n.instance, Labels: c.Labels,
		MaxSessions: new(uint32(0)), // so that a stock hub routes nothing to a primary
		Features:    []wire.Feature{wire.FeatureErrorKind, wire.FeatureReattach},
	}}
	if n.worker != nil {
		o.Register.MaxSessions = &c.MaxDelegatedSessions
		o.Register.Features = append(o.Register.Features, n.worker.Features()...)
		o.Active, o.Readiness = n.worker.Active, n.worker.Readiness
	}
	return o
}

// awaitNewSettings returns when the node is stopping, or when the settings have been edited and
// reconnecting would end no work. It reports whether the hub should expect the node back.
func (n *Node) awaitNewSettings(inUse *config.ControlPlane) (comingBack bool) {
	var again <-chan time.Time
	var probed time.Time
	var obstacle string
	for {
		select {
		case <-n.running.Done():
			return false
		case <-n.edited:
			probed = time.Time{}
		case <-again:
		}
		edited := n.config.Load().ControlPlane
		if reflect.DeepEqual(*inUse, edited) {
			again, obstacle = nil, ""
			continue
		}
		if n.primary.CutOff() || n.primary.Live() == 0 && (n.worker == nil || n.worker.Idle()) {
			n.options.Log.Info("reconnecting with the new [control_plane]")
			// Work may be assigned this very moment, and the same hub will keep it for the same identity.
			return edited.URL == inUse.URL && sameIdentity(edited, *inUse)
		}
		if n.options.Clock.Since(probed) >= probeInterval {
			err := n.checkWorkCarriesOver(*inUse, edited)
			if err == nil {
				n.options.Log.Info("reconnecting with the new [control_plane]; work in flight goes on")
				return true
			}
			if probed = n.options.Clock.Now(); err.Error() != obstacle {
				obstacle = err.Error()
				n.options.Log.Info("the new [control_plane] needs a new connection, which waits until no work is in flight", "because", obstacle)
			}
		}
		again = n.options.Clock.After(idleCheck)
	}
}

func sameIdentity(a, b config.ControlPlane) bool {
	return a.Namespace == b.Namespace && a.Name == b.Name
}

// checkWorkCarriesOver tries edited settings on a connection of their own, so that a mistyped key or
// the address of another fleet costs no work.
func (n *Node) checkWorkCarriesOver(inUse, edited config.ControlPlane) error {
	current, _ := n.primary.Link()
	sameWayIn := endpoint(inUse) == endpoint(edited)
	switch {
	case !sameIdentity(inUse, edited):
		return errors.New("the work belongs to the old name")
	case current != nil && current.Grace() == 0:
		return errors.New("this hub ends work with its connection")
	case sameWayIn:
		return nil
	}
	trial := n.linkOptions(edited)
	trial.Owner, trial.Register.MaxSessions = nil, new(uint32(0)) // so that no hub gives it work
	probe, err := hubclient.Dial(n.running, trial)
	if err != nil {
		if hubclient.ProblemOf(err).Kind == hubclient.Full && edited.URL == inUse.URL {
			return nil // the key is good, and the connection that we would give up is what fills its place
		}
		return err
	}
	probe.Close()
	if current != nil && probe.Identity.Boot != current.Identity.Boot {
		return errors.New("the new url leads to another hub")
	}
	return nil
}

// linkHandler shares the link between the worker and the primary.
type linkHandler struct {
	*Node
	warned   hubclient.Problem
	warnedAt time.Time
	failures int // since that warning
}

func (n *linkHandler) Connected(s *hubclient.Session) {
	n.options.Log.Info("registered", "hub", s.URL, "as", s.Identity.Namespace.Agent(s.Identity.Name),
		"capacity", s.Registered.MaxSessions, "stock_hub", s.Document == nil)
	n.warned, n.failures = hubclient.Problem{}, 0
	if n.worker != nil {
		n.worker.Connected(s)
	}
	n.primary.Connected(s)
}

func (n *linkHandler) Handle(s *hubclient.Session, frame wire.Frame) {
	if n.worker == nil || !n.worker.Handle(s, frame) {
		n.primary.Handle(s, frame)
	}
}

func (n *linkHandler) Disconnected(why *hubclient.Problem, retryIn time.Duration) {
	if retryIn > 0 {
		n.warn(*why, retryIn)
	} else if n.running.Err() != nil {
		why = &hubclient.Problem{Kind: hubclient.Closed, Cause: "the runtime is stopping"}
	}
	n.primary.Disconnected(why, retryIn)
}

// warn sums up a problem that repeats, since a runtime that holds work dials about once a second.
func (n *linkHandler) warn(why hubclient.Problem, retryIn time.Duration) {
	n.failures++
	if why == n.warned && n.options.Clock.Since(n.warnedAt) < repeatWarning {
		return
	}
	log := n.options.Log.With("problem", why.Error(), "retry_in", retryIn.Round(time.Millisecond))
	if n.failures > 1 {
		log = log.With("tries", n.failures)
	}
	log.Warn("not connected to the hub")
	n.warned, n.warnedAt, n.failures = why, n.options.Clock.Now(), 0
}
