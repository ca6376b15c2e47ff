package export

import (
	"cmp"
	"time"

	"inflight/model"
)

// Past is a delegation read from history. Its JSON and CSV are a [model.Delegation]'s; its table
// says when it ran and how it ended, in place of how it stands now.
type Past struct{ model.Delegation }

func pastColumns() (columns []column[Past]) {
	for _, live := range delegationColumns {
		heading, shown := live.heading, func(*Past) string { return "" }
		switch live.name {
		case "started":
			heading, shown = "STARTED", func(p *Past) string {
				return when(!p.Started.IsZero(), same(p.Started.Local().Format(time.DateTime))).shown
			}
		case "deadline":
			heading = ""
		case "activity":
			heading = "RESULT"
		}
		columns = append(columns, column[Past]{name: live.name, heading: heading, signed: live.signed, cell: func(p *Past, now time.Time) cell {
			c := live.cell(&p.Delegation, now)
			return cell{c.exact, cmp.Or(shown(p), c.shown)}
		}})
	}
	return columns
}
