package hold

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"inflight/internal/testkit/fieldguard"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

func TestFitMarksExactlyTheRequestsThatItCuts(t *testing.T) {
	texts := rapid.SampledFrom([]string{"", "short", strings.Repeat("é", MaxBytes/5), strings.Repeat("\x01", MaxBytes/4), strings.Repeat("x", 2*MaxBytes)})
	rapid.Check(t, func(t *rapid.T) {
		whole := wire.Hold{Command: texts.Draw(t, "command"), Diff: texts.Draw(t, "diff"), Text: texts.Draw(t, "text")}
		for range rapid.IntRange(0, 2).Draw(t, "fields") {
			whole.Fields = append(whole.Fields, wire.Field{Name: "n", Value: texts.Draw(t, "value")})
		}
		fitted := whole
		Fit(&fitted)
		marked := fitted.Cut
		fitted.Cut = false
		if encodedSize(&fitted) > MaxBytes || marked == reflect.DeepEqual(fitted, whole) || whole.Command == "short" && fitted.Command != "short" {
			t.Errorf("%d bytes, marked %v, command %.20q", encodedSize(&fitted), marked, fitted.Command)
		}
	})
}

func TestLayoutLeavesNothingOut(t *testing.T) {
	h := fieldguard.Full[wire.Hold]()
	title, parts := Layout(&h)
	for _, text := range []string{h.Command, h.Diff, h.Text, h.Paths[0], h.Fields[0].Value} {
		if !slices.ContainsFunc(parts, func(p Part) bool { return p.Text == text }) {
			t.Errorf("no %q in %+v", text, parts)
		}
	}
	if title != h.Title || parts[0].Kind != Warning || parts[1].Kind != Warning {
		t.Errorf("%q, %+v", title, parts)
	}
	if _, parts := Layout(&wire.Hold{Input: "{}"}); !slices.Equal(parts, []Part{{Plain, "input", "{}"}}) {
		t.Errorf("an older worker's request: %+v", parts)
	}
}
