package primary

import (
	"testing"

	"inflight/model/wire"
)

func TestAnOlderHubIsSentNoMessageAndNoFollowUp(t *testing.T) {
	for _, r := range []*rig{connected(t, wire.Primary, stock), connected(t, wire.Primary, ours)} {
		op := spawnOp("d")
		op.Follows = wire.Ref{Boot: "boot", ID: "d", Admission: 1}
		_, err := r.Spawn(t.Context(), op)
		wantError(t, err, "this hub carries no messages or follow-ups")
		_, err = r.Send(t.Context(), wire.Send{Ref: op.Follows, Text: "hello"})
		wantError(t, err, "this hub carries no messages or follow-ups")
		r.wantSilence()
	}
}
