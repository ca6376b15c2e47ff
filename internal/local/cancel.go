package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"inflight/client"
	"inflight/internal/rules/bulk"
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
	var run bulk.Run
	for i := range live {
		run.Add(wire.Act{Kind: wire.ActCancel, Ref: live[i].Ref, Reason: reason}, &live[i].Delegation)
	}
	run.Finish(ctx, operator.Act)
	failed := slices.IndexFunc(run.Items, func(item *bulk.Item) bool { return item.Err != nil })
	if failed < 0 {
		return nil
	}
	// A cancel is also refused when the work has just ended, so what counts is whether any is left.
	if live, err = f.liveWork(ctx); err != nil || len(live) > 0 {
		return errors.Join(fmt.Errorf("%d delegations could not be cancelled: %w", len(live), run.Items[failed].Err), err)
	}
	return nil
}

func (f *Fleet) liveWork(ctx context.Context) ([]model.Delegation, error) {
	observer := client.Observe(client.ObserverOptions{URL: f.Endpoint.URL, Key: f.Endpoint.Key, Namespace: f.Namespace, Name: Observer})
	defer observer.Close()
	fleet := model.New()
	if err := observer.Sync(ctx, fleet); err != nil {
		return nil, err
	}
	rows := fleet.Delegations(model.Filter[model.Delegation]{}, model.Sort{}).All()
	return slices.DeleteFunc(rows, func(row model.Delegation) bool { return !row.State.Live() }), nil
}
