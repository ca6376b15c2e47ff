package notify

import (
	"reflect"
	"slices"

	"inflight/internal/config"
	"inflight/model/wire"
)

// settings is one version of the hub's file. It never changes.
type settings struct {
	hub     config.Hub
	rules   []config.NotifyRule
	covered map[wire.Namespace]bool // by some rule
}

// Configure puts a valid configuration into force at the next check. A rule keeps its state for
// as long as it keeps its name; one that is gone takes its undelivered notifications with it.
func (n *Notifier) Configure(cfg config.Hub) {
	s := &settings{hub: cfg, rules: cfg.Rules(), covered: map[wire.Namespace]bool{}}
	for _, agent := range cfg.Agents {
		s.covered[agent.Namespace] = slices.ContainsFunc(s.rules, func(r config.NotifyRule) bool {
			return r.Namespace == "" || r.Namespace == agent.Namespace
		})
	}
	n.settings.Store(s)
	n.fleets.forgetUncovered(s)
}

// Covers reports whether any rule needs a namespace's changes.
func (n *Notifier) Covers(ns wire.Namespace) bool { return n.settings.Load().covered[ns] }

func (n *Notifier) applySettings() {
	s := n.settings.Load()
	if s == n.applied || n.isSendingForRuleGoneFrom(s) {
		return
	}
	before := map[string]*rule{}
	for _, r := range n.rules {
		before[r.Name] = r
	}
	n.applied, n.rules = s, nil
	for _, spec := range s.rules {
		r := before[spec.Name]
		if r == nil {
			r = newRule(spec.Name, n.journal)
		}
		delete(before, spec.Name)
		if !reflect.DeepEqual(r.NotifyRule, spec) {
			r.outbox.resetBackoff() // the edit may be the fix
		}
		r.configure(spec, s)
		n.rules = append(n.rules, r)
	}
	for name, r := range before {
		if undelivered := r.discard(); undelivered > 0 {
			n.log.Warn("dropped the notifications of a rule that is gone", "rule", name, "count", undelivered)
		}
	}
}

// isSendingForRuleGoneFrom puts off an edit until such a delivery ends, so that each has a rule to report to.
func (n *Notifier) isSendingForRuleGoneFrom(s *settings) bool {
	return slices.ContainsFunc(n.rules, func(r *rule) bool {
		return r.outbox.sending && !slices.ContainsFunc(s.rules, func(kept config.NotifyRule) bool { return kept.Name == r.Name })
	})
}
