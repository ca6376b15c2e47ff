package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"inflight/client"
	"inflight/model"
	"inflight/model/wire"
)

const cancelAllWait = time.Minute

// cancelAll cancels every live delegation. Detached work would otherwise stay in the history, and
// start by itself under the next fleet, which may run another agent or grant it more.
func (f *Fleet) cancelAll(ctx context.Context, reason string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelAllWait)
	defer cancel()
	live, err := f.liveWork(ctx)
	if err != nil {
		return err
	}
	operator := client.NewOperator(client.OperatorOptions{Socket: f.Socket(Operator)})
	var failures error
	for _, ref := range live {
		if _, err := operator.Act(ctx, wire.Act{Kind: wire.ActCancel, Ref: ref, Reason: reason}); err != nil {
			failures = err
		}
	}
	if failures == nil {
		return nil
	}
	// A cancel is also refused when the work has just ended, so what counts is whether any is left.
	if live, err = f.liveWork(ctx); err != nil || len(live) > 0 {
		return errors.Join(fmt.Errorf("%d delegations could not be cancelled: %w", len(live), failures), err)
	}
	return nil
}

// liveWork lists queued work first, so that cancelling in order gives none of it a freed slot.
func (f *Fleet) liveWork(ctx context.Context) ([]wire.Ref, error) {
	observer := client.Observe(client.ObserverOptions{URL: f.Endpoint.URL, Key: f.Endpoint.Key, Namespace: f.Namespace, Name: Observer})
	defer observer.Close()
	fleet := model.New()
	if err := observer.Sync(ctx, fleet); err != nil {
		return nil, err
	}
	var queued, assigned []wire.Ref
	for _, row := range fleet.Delegations(model.Filter[model.Delegation]{}, model.Sort{}).All() {
		switch {
		case !row.State.Live():
		case row.To == "":
			queued = append(queued, row.Ref)
		default:
			assigned = append(assigned, row.Ref)
		}
	}
	return slices.Concat(queued, assigned), nil
}
