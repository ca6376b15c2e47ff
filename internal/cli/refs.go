package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"inflight/model"
	"inflight/model/wire"
)

// parseRef reads "id" or "id#admission". With no admission, the id's latest attempt is meant.
func parseRef(typed string) wire.Ref {
	if at := strings.LastIndexByte(typed, '#'); at >= 0 {
		if admission, err := strconv.ParseUint(typed[at+1:], 10, 64); err == nil && admission > 0 {
			return wire.Ref{ID: wire.DelegationID(typed[:at]), Admission: wire.Admission(admission)}
		}
	}
	return wire.Ref{ID: wire.DelegationID(typed)}
}

// refName returns a reference as it would be typed: an id alone if it names no one attempt.
func refName(ref wire.Ref) string {
	if ref.Admission == 0 {
		return string(ref.ID)
	}
	return ref.Label()
}

// randomID is an id that no one chose: one of ours, or the UUID that a stock runtime gives.
var randomID = regexp.MustCompile(`^(d-[0-9a-f]{12}|[0-9a-f]{8}-[0-9a-f-]{27})$`)

// shortID is the start of a random id, such as the 67de that a narrow dashboard shows for d-67dedf555f76.
var shortID = regexp.MustCompile(`^(?:d-)?([0-9a-f]{4,12})$`)

// resolve reads a REF. The start of a random id stands for the one live or recent id that has it,
// unless the hub knows work by that very name.
func (conn *connection) resolve(ctx context.Context, typed string) (wire.Ref, error) {
	ref := parseRef(typed)
	short := shortID.FindStringSubmatch(string(ref.ID))
	if short == nil || conn.Link().Stock {
		return ref, nil
	}
	if _, err := conn.observer.Describe(ctx, ref); wire.CodeOf(err) != wire.CodeNotFound {
		return ref, nil
	}
	var ids []string
	for _, row := range conn.Delegations(model.Filter[model.Delegation]{}, model.Sort{}).All() {
		if id := string(row.ID); strings.HasPrefix(strings.TrimPrefix(id, "d-"), short[1]) && randomID.MatchString(id) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) > 1 {
		return ref, fmt.Errorf("%s is the start of several ids: %s", ref.ID, strings.Join(ids, ", "))
	}
	if len(ids) == 1 {
		ref.ID = wire.DelegationID(ids[0])
	}
	return ref, nil
}

// describeTyped is [connection.describe] for a REF as it was typed.
func (conn *connection) describeTyped(ctx context.Context, typed string) (model.Detail, error) {
	ref, err := conn.resolve(ctx, typed)
	if err != nil {
		return model.Detail{}, err
	}
	return conn.describe(ctx, ref)
}
