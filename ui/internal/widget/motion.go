package widget

// Motion moves a cursor or a scroll position.
type Motion struct{ Lines, HalfPages, Ends int }

// distance is how many lines m moves down, when page of them are in view. It leaves Ends out.
func (m Motion) distance(page int) int { return m.Lines + m.HalfPages*max(page, 2)/2 }

// From returns the position that m leads to among count, when page of them are in view.
func (m Motion) From(at, page, count int) int {
	return max(min(at+m.distance(page)+m.Ends*count, count-1), 0)
}
