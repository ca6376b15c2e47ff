package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"testing"
)

func TestABudgetCountsInTheFingerprintOnlyWhenItIsSet(t *testing.T) {
	request := Request{Target: ByName("w"), Prompt: "p"}
	released := sha256.Sum256([]byte(`{"target":{"name":"w"},"prompt":"p"}`))
	if got := request.Fingerprint(); string(got) != hex.EncodeToString(released[:12]) {
		t.Errorf("with no budget it is %s", got)
	}
	seen := map[Fingerprint]bool{}
	for _, request.Budget = range []Budget{{}, {MaxToolCalls: 1}, {MaxToolCalls: 2}, {MaxCost: 1}} {
		seen[request.Fingerprint()] = true
	}
	if len(seen) != 4 {
		t.Errorf("four budgets have %d fingerprints", len(seen))
	}
}
