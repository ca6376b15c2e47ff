package model

import (
	"slices"
	"strconv"
	"strings"

	"inflight/model/wire"
)

const maxDetails = 16

// Detail is a row with its excerpts and its ledger.
type Detail struct {
	wire.Detail
	Standing
	// Loaded is false while only the row is known. A stock hub's details are its events' excerpts.
	Loaded bool `json:"-"`
}

func (f *Fleet) applyDetail(detail *wire.Detail) {
	f.details = slices.DeleteFunc(f.details, func(d *wire.Detail) bool { return d.Ref == detail.Ref })
	f.details = append(f.details, detail)
	if len(f.details) > maxDetails {
		f.details = slices.Delete(f.details, 0, 1)
	}
}

// Detail returns what is known of exactly this attempt. The last few details that were applied are
// kept, even those with no row; where there is a row, it is the newer and replaces the detail's own.
func (f *Fleet) Detail(ref wire.Ref) (Detail, bool) {
	var detail Detail
	if i := slices.IndexFunc(f.details, func(d *wire.Detail) bool { return d.Ref == ref }); i >= 0 {
		detail.Detail, detail.Loaded = *f.details[i], true
	}
	at, row := f.delegations.find(ref)
	if row == nil {
		return detail, detail.Loaded
	}
	if o := f.stock.origin(at); o != nil {
		detail.Prompt, detail.PromptBytes, detail.Result, detail.Error = o.prompt, o.promptBytes, o.result, o.failure
		detail.Withheld, detail.Loaded = o.withheld, true
	}
	if detail.Hold != nil && detail.Hold.Request != row.Request {
		detail.Hold = nil // decided since the detail was read
	}
	shown := f.showDelegation(row)
	detail.Delegation, detail.Standing = shown.Delegation, shown.Standing
	return detail, true
}

// Row returns the detail as it would be listed.
func (d *Detail) Row() Delegation { return Delegation{Delegation: d.Delegation, Standing: d.Standing} }

// WholePrompt returns the prompt, and whether it is certain to be all of it and not an excerpt.
func (d *Detail) WholePrompt() (prompt string, whole bool) {
	return d.Prompt, !d.Withheld && d.PromptBytes > 0 && d.PromptBytes == len(d.Prompt) && wholeLength(d.Prompt) == len(d.Prompt)
}

const truncationMarker = "\n…[truncated by control plane: "

// wholeLength returns the length of the text that an excerpt was taken from, or 0 when it is unknown.
func wholeLength(excerpt string) int {
	at := strings.LastIndex(excerpt, truncationMarker)
	if at < 0 {
		if strings.HasPrefix(truncationMarker, excerpt) {
			return 0 // a tiny cap cuts the marker itself
		}
		return len(excerpt)
	}
	length, _ := strconv.Atoi(strings.TrimSuffix(excerpt[at+len(truncationMarker):], " bytes total]"))
	if length <= len(excerpt) || !strings.HasSuffix(excerpt, "]") {
		return 0
	}
	return length
}
