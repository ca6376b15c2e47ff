package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"inflight/internal/text"
	"inflight/model/wire"
)

// Fit is how well an agent suits a request. Lower is better.
type Fit uint8

// The degrees of fit.
const (
	FitReady       Fit = iota // ready, degraded, evicted or unreported
	FitActivating             // it can take the work, which will wait
	FitFailing                // it can take the work, which will probably fail at once
	FitFull                   // from here on it cannot
	FitClosed                 // cordoned or draining
	FitUnsupported            // it cannot take a profile, a location or a budget
	FitOffline
	FitMismatch // another name, other labels, or not a worker
)

// CanTake reports whether a hub may route the request there.
func (f Fit) CanTake() bool { return f < FitFull }

// FitOf is the one rule for who can take a request. It does not allocate.
func FitOf(a *wire.Agent, r *wire.Request) Fit {
	switch {
	case a.Type != wire.Worker, r.Target.Name != nil && *r.Target.Name != a.Name:
		return FitMismatch
	case !a.Online && r.Target.Name != nil:
		return FitOffline
	case !a.Labels.Satisfy(r.Target.Labels):
		return FitMismatch
	case !a.Online:
		return FitOffline
	case missingFeature(a, r) != "":
		return FitUnsupported
	case a.Cordon != nil, a.Readiness != nil && a.Readiness.Draining:
		return FitClosed
	case a.Active >= a.MaxSessions:
		return FitFull
	}
	switch location, listed := locationFor(a, r); {
	case !listed:
		return FitFailing
	case location == nil:
		return FitReady
	case location.State == wire.LocationActivating:
		return FitActivating
	case location.State == wire.LocationFailed, lacksProfile(location, r):
		return FitFailing
	}
	return FitReady
}

func missingFeature(a *wire.Agent, r *wire.Request) wire.Feature {
	switch {
	case r.Profile != "" && !slices.Contains(a.Features, wire.FeatureProfile):
		return wire.FeatureProfile
	case r.Location != "" && !slices.Contains(a.Features, wire.FeatureLocation):
		return wire.FeatureLocation
	case r.Budget != (wire.Budget{}) && !slices.Contains(a.Features, wire.FeatureBudget):
		return wire.FeatureBudget
	}
	return ""
}

// locationFor returns where the request would run. It is nil, and listed, when the worker does not say.
func locationFor(a *wire.Agent, r *wire.Request) (location *wire.Location, listed bool) {
	if a.Readiness == nil || len(a.Readiness.Locations) == 0 {
		return nil, true
	}
	for i := range a.Readiness.Locations {
		location = &a.Readiness.Locations[i]
		if location.Name == cmp.Or(r.Location, wire.DefaultLocation) {
			return location, true
		}
	}
	return nil, r.Location == ""
}

func lacksProfile(location *wire.Location, r *wire.Request) bool {
	return r.Profile != "" && location.State != wire.LocationEvicted && !slices.Contains(location.Profiles, r.Profile)
}

// ExplainFit says in plain words why an agent fits as it does. It holds remote text.
func ExplainFit(a *wire.Agent, r *wire.Request) string {
	switch FitOf(a, r) {
	case FitMismatch:
		return explainMismatch(a, r)
	case FitOffline:
		return "offline"
	case FitUnsupported:
		if missingFeature(a, r) == wire.FeatureBudget {
			return "cannot enforce a budget: it is a stock or an older worker"
		}
		return "cannot take a " + string(missingFeature(a, r)) + ": it is a stock worker"
	case FitClosed:
		if a.Cordon == nil {
			return "draining"
		}
		return "cordoned" + text.Prefixed(": ", wire.Headline(a.Cordon.Reason))
	case FitFull:
		full := fmt.Sprintf("full (%d/%d)", a.Active, a.MaxSessions)
		if location, _ := locationFor(a, r); location != nil && location.State == wire.LocationFailed {
			return full + ", " + locationFailure(location)
		}
		return full
	}
	switch location, listed := locationFor(a, r); {
	case !listed:
		return "has no location " + wire.Headline(string(r.Location))
	case location == nil:
		return "readiness not reported"
	case agentIs(location, wire.PluginActivating):
		return "checking its agent"
	case location.State == wire.LocationActivating:
		return "plugins activating" + text.Prefixed(" ", activation(location))
	case location.State == wire.LocationFailed, location.State == wire.LocationDegraded && !lacksProfile(location, r):
		return locationFailure(location)
	case lacksProfile(location, r):
		return "has no profile " + wire.Headline(string(r.Profile))
	case location.State == wire.LocationEvicted:
		return "evicted; its plugins load first"
	default:
		return string(location.State)
	}
}

func explainMismatch(a *wire.Agent, r *wire.Request) string {
	switch {
	case r.Target.Name != nil && *r.Target.Name != a.Name:
		return "name differs"
	case a.Type != wire.Worker:
		return "not a worker"
	}
	var differences []string
	for _, key := range slices.Sorted(maps.Keys(r.Target.Labels)) {
		if value, ok := a.Labels[key]; !ok {
			differences = append(differences, "no "+key)
		} else if value != r.Target.Labels[key] {
			differences = append(differences, key+"="+value)
		}
	}
	return "labels differ: " + wire.Headline(strings.Join(differences, ", "))
}

// Candidate is one agent's answer to "could you take this?".
type Candidate struct {
	wire.Agent
	Fit Fit
	Why string
}

// Candidates returns the agents with the request's name or, when it names none, every worker.
// Those that could take it come first, in the order that the hub prefers.
func (f *Fleet) Candidates(r wire.Request) (found []Candidate) {
	for _, a := range f.agents.all() {
		if r.Target.Name != nil && *r.Target.Name != a.Name || r.Target.Name == nil && a.Type != wire.Worker {
			continue
		}
		c := Candidate{a.Agent, FitOf(&a.Agent, &r), ExplainFit(&a.Agent, &r)}
		if a.Unsized && c.Fit == FitFull {
			c.Fit, c.Why = FitReady, "capacity not known yet"
		}
		found = append(found, c)
	}
	slices.SortFunc(found, func(a, b Candidate) int {
		newest := cmp.Compare(b.Registration, a.Registration)
		switch {
		case a.Fit != b.Fit:
			return cmp.Compare(a.Fit, b.Fit)
		case r.Target.Name != nil:
			return newest
		case a.Fit.CanTake():
			return cmp.Or(cmp.Compare(a.Active, b.Active), newest)
		}
		return cmp.Or(strings.Compare(collated(a.Name), collated(b.Name)), newest)
	})
	return found
}
