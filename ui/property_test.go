package ui

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

// TestRandomUse holds three things under any keys, sizes and events: no panic, no overflow, and
// no write that the screen had not just asked about.
func TestRandomUse(t *testing.T) {
	dir := t.TempDir()
	keys := rapid.OneOf(rapid.SampledFrom(everyKey()), rapid.SampledFrom([]string{
		"x", "y", "y", "a", "d", "C", "R", "n", "A", "j", "G", "space", "enter", "enter", "esc", "esc", "tab", "ctrl+s", "up", "down",
		"1", "2", "3", "4", "5", "6", "xy", "/is:live",
	}))
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			readOnly := rapid.IntRange(0, 4).Draw(t, "session")
			d := newDriver(t, staged, func(o *Options, s *Session) {
				if o.saveDir, s.ReadOnly = dir, readOnly == 3; readOnly == 4 {
					replaying(&fakePlayer{})(o, s)
				}
			})
			defer d.close()
			d.story()
			press := func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(keys, 1, 4).Draw(t, "keys") {
					d.pressAndAudit(key, readOnly >= 3)
				}
			}
			t.Repeat(map[string]func(*rapid.T){
				"press": press, "press again": press, "press more": press,
				"paste": func(*rapid.T) { d.paste("xy\r\t\x13") },
				"wait":  func(t *rapid.T) { d.wait(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
				"event": func(t *rapid.T) { d.randomEvent(t) },
				"resize": func(t *rapid.T) {
					d.resize(rapid.SampledFrom([]int{80, 60, 133, 300, 0, 20}).Draw(t, "width"), rapid.SampledFrom([]int{24, 15, 16, 80, 1}).Draw(t, "height"))
				},
				"": func(*rapid.T) {
					d.fits()
					d.acted()
				},
			})
		})
	})
}

func (d *driver) pressAndAudit(key string, readOnly bool) {
	before := d.screen()
	d.press(key)
	for _, act := range d.hub.sentActs() {
		asked := strings.Contains(before, act.Ref.Label()+"?") || strings.Contains(before, "ordon "+string(act.Agent)+"?") ||
			strings.Contains(before, "delegation?") || strings.Contains(before, "delegations?")
		if readOnly || key != "y" || !asked {
			d.t.Fatalf("%s sent %+v from:\n%s", key, act, before)
		}
	}
	if len(d.hub.spawns) > 0 && (readOnly || key != "ctrl+s" || !strings.Contains(before, "ctrl+s send")) {
		d.t.Fatalf("%s spawned from:\n%s", key, before)
	}
	d.hub.acts, d.hub.spawns = nil, nil
}

func (d *driver) randomEvent(t *rapid.T) {
	switch n := rapid.IntRange(0, 12).Draw(t, "event"); n {
	case 12:
		d.feed(linkDown("gone", "wait"))
	case 11:
		d.feed(snapshot(storyAgents()[:4], storyRows()[2:]...)...)
	case 10:
		d.connectStock()
	default:
		rows := slices.Concat(storyRows(), []wire.Delegation{job(fmt.Sprint("new-", n), 500+n, "build-3", 0)})
		row := rows[min(n, len(rows)-1)]
		if rapid.Bool().Draw(t, "ends") {
			row = ended(row, rapid.SampledFrom([]wire.State{wire.StateCompleted, wire.StateCancelled, wire.StateTimeout}).Draw(t, "ending"), "over")
		}
		d.put(row)
	}
}
