package dialog

import (
	"maps"
	"slices"
	"strings"

	"inflight/model"
	"inflight/model/wire"
)

// offers returns the whole values that the focused field could be completed to.
func (f *spawnForm) offers() []string {
	if f.focus == promptField {
		return nil
	}
	typed := f.fields[f.focus].Value()
	if f.chosen >= 0 {
		typed = f.stem
	}
	return slices.DeleteFunc(f.choices(typed), func(choice string) bool { return !strings.HasPrefix(choice, typed) })
}

func (f *spawnForm) choices(typed string) []string {
	switch f.focus {
	case nameField, priorityField:
		return nil
	case detachField:
		return []string{"yes", "no"}
	case deadlineField:
		_, limit := f.s.Fleet.Deadlines(f.s.Access)
		return slices.DeleteFunc([]string{"1m", "5m", "15m", "30m", "1h", "4h", "8h", "24h"}, func(choice string) bool {
			secs, _ := parseDeadline(choice)
			return secs > limit
		})
	}
	var wanted wire.Request
	if f.focus != targetField {
		request, _, _ := f.request() // a target that does not parse leaves every worker
		wanted.Target = request.Target
	}
	names, labels := map[string]bool{}, map[string]bool{}
	earlier := typed[:strings.LastIndexByte(typed, ',')+1]
	for _, c := range f.s.Fleet.Candidates(wanted) {
		switch {
		case c.Fit == model.FitMismatch:
		case f.focus == targetField:
			names[string(c.Name)] = true
			for key, value := range c.Labels {
				labels[earlier+key+"="+value] = true
			}
		case c.Readiness != nil:
			f.addPlacements(names, c.Readiness.Locations)
		}
	}
	return append(slices.Sorted(maps.Keys(names)), slices.Sorted(maps.Keys(labels))...)
}

func (f *spawnForm) addPlacements(names map[string]bool, locations []wire.Location) {
	for _, location := range locations {
		if f.focus == locationField {
			names[string(location.Name)] = true
			continue
		}
		for _, profile := range location.Profiles {
			names[string(profile)] = true
		}
	}
}

// ghost is what accepting would add. A value that is already whole is never extended, and nor is
// a deadline: "3" means three seconds.
func (f *spawnForm) ghost(offers []string) string {
	if len(offers) == 0 || f.focus == deadlineField {
		return ""
	}
	typed := f.fields[f.focus].Value()
	if typed == "" || slices.Contains(offers, typed) {
		return ""
	}
	return strings.TrimPrefix(offers[0], typed)
}

func (f *spawnForm) acceptOffer() {
	if ghost := f.ghost(f.offers()); ghost != "" {
		f.fields[f.focus].Set(f.fields[f.focus].Value() + ghost)
	}
}
