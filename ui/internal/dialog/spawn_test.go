package dialog

import (
	"slices"
	"testing"

	"inflight/internal/testkit/fieldguard"
	"inflight/model"
)

func TestARowGivesRetryEveryFieldButThePrompt(t *testing.T) {
	row := fieldguard.Full[model.Delegation]()
	if unset := fieldguard.Unset(authored(&row)); !slices.Equal(unset, []string{"Prompt"}) {
		t.Fatalf("a retry would drop %v", unset)
	}
}

func FuzzTypedValues(f *testing.F) {
	f.Add("a=b,c=d")
	f.Add("90s")
	f.Fuzz(func(t *testing.T, text string) {
		if target, err := parseTarget(text); err == nil && (target.Name == nil) == (len(target.Labels) == 0) {
			t.Errorf("%q is not exactly one of a name and labels", text)
		}
		if secs, err := parseDeadline(text); err == nil && secs == 0 {
			t.Errorf("%q is no time at all", text)
		}
	})
}
