package node

import (
	"context"
	"net/url"
	"reflect"
	"sync"
	"time"

	"inflight/internal/config"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// idleCheck is how often a node that waits to reconnect looks whether its work has ended.
const idleCheck = 250 * time.Millisecond

func endpoint(c config.ControlPlane) hubclient.Endpoint {
	return hubclient.Endpoint{URL: c.URL, Key: c.AuthKey, CAFile: c.CAFile, AllowInsecure: c.AllowInsecureTransport}
}

// stayLinked runs one link for each version of [control_plane].
func (n *Node) stayLinked() {
	for n.running.Err() == nil {
		settings := &n.config.Load().ControlPlane
		n.dialled.Store(settings)
		if hub, err := url.Parse(settings.URL); err == nil && hub.Scheme == "ws" && !hubclient.IsLoopback(hub.Hostname()) {
			n.options.Log.Warn("allow_insecure_transport: the key and all prompts travel in cleartext", "hub", hub.Host)
		}
		round, relink := context.WithCancel(n.running)
		var watcher sync.WaitGroup
		watcher.Go(func() {
			defer relink()
			n.awaitNewSettings(round, settings)
		})
		hubclient.NewLink(n.linkOptions(*settings)).Run(round, linkHandler{n})
		watcher.Wait()
	}
}

func (n *Node) linkOptions(c config.ControlPlane) hubclient.Options {
	o := hubclient.Options{Endpoint: endpoint(c), Clock: n.options.Clock, Register: wire.Register{
		Namespace: c.Namespace, Name: c.Name, Type: c.Type, InstanceID: n.instance, Labels: c.Labels,
		MaxSessions: new(uint32(0)), // so that a stock hub routes nothing to a primary
		Features:    []wire.Feature{wire.FeatureErrorKind},
	}}
	if n.worker != nil {
		o.Register.MaxSessions = &c.MaxDelegatedSessions
		o.Register.Features = append(o.Register.Features, n.worker.Features()...)
		o.Active = n.worker.Active
	}
	return o
}

// awaitNewSettings returns when the settings have been edited and reconnecting would end no work.
func (n *Node) awaitNewSettings(ctx context.Context, inUse *config.ControlPlane) {
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.edited:
		case <-again:
		}
		switch {
		case reflect.DeepEqual(*inUse, n.config.Load().ControlPlane):
			again = nil
		case n.primary.Live() == 0 && (n.worker == nil || n.worker.Idle()):
			n.options.Log.Info("reconnecting with the new [control_plane]")
			return
		default:
			if again == nil {
				n.options.Log.Info("the new [control_plane] needs a new connection, which waits until no work is in flight")
			}
			again = n.options.Clock.After(idleCheck)
		}
	}
}

// linkHandler shares the link between the worker and the primary.
type linkHandler struct{ *Node }

func (n linkHandler) Connected(s *hubclient.Session) {
	n.options.Log.Info("registered", "hub", s.URL, "as", s.Identity.Namespace.Agent(s.Identity.Name),
		"capacity", s.Registered.MaxSessions, "stock_hub", s.Document == nil)
	if n.worker != nil {
		n.worker.Connected(s)
	}
	n.primary.Connected(s)
}

func (n linkHandler) Handle(s *hubclient.Session, frame wire.Frame) {
	if n.worker == nil || !n.worker.Handle(s, frame) {
		n.primary.Handle(s, frame)
	}
}

func (n linkHandler) Disconnected(why *hubclient.Problem, retryIn time.Duration) {
	if retryIn > 0 {
		n.options.Log.Warn("not connected to the hub", "problem", why.Error(), "retry_in", retryIn.Round(time.Millisecond))
	} else if n.running.Err() != nil {
		why = &hubclient.Problem{Kind: hubclient.Closed, Cause: "the runtime is stopping"}
	}
	n.primary.Disconnected(why, retryIn)
}
