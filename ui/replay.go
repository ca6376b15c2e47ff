package ui

import (
	"slices"
	"strconv"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

const (
	shortSeek          = 10 * time.Second
	leapsInAll         = 20
	minSpeed, maxSpeed = 0.25, 256
)

func steer(do func(Player)) func(session.Host) tea.Cmd {
	return func(host session.Host) tea.Cmd {
		do(host.Session().Player)
		return nil
	}
}

func togglePause(p Player) { p.Pause(!p.Playback().Paused) }

func rewind(p Player) { p.Seek(p.Playback().Start) }

func seekBy(by time.Duration) func(Player) {
	return func(p Player) { p.Seek(p.Playback().Position.Add(by)) }
}

func leap(direction time.Duration) func(Player) {
	return func(p Player) {
		at := p.Playback()
		p.Seek(at.Position.Add(direction * at.End.Sub(at.Start) / leapsInAll))
	}
}

func scaleSpeed(factor float64) func(Player) {
	return func(p Player) { p.SetSpeed(min(max(p.Playback().Speed*factor, minSpeed), maxSpeed)) }
}

// drawTimeline shows where the replay stands, and where something needed attention.
func drawTimeline(a *app, row draw.Area) {
	player := a.session.Player
	at := player.Playback()
	state := "▶ playing"
	switch {
	case at.Seeking:
		state = "◌ seeking"
	case at.Paused && !at.Position.Before(at.End):
		state = "■ at the end"
	case at.Paused:
		state = "‖ paused"
	}
	speed := strconv.FormatFloat(at.Speed, 'f', -1, 64) + "×"
	row.CutLeft(row.Line(0, draw.Styled(theme.Held|theme.Bold, state).Add(theme.Plain, " "+speed+"  "+widget.DateTime(at.Position))) + 2)
	length := at.End.Sub(at.Start)
	row.W = max(row.Right(draw.Styled(theme.Muted, text.Span(at.Position.Sub(at.Start))+" of "+text.Span(length)))-2, 0)
	column := func(t time.Time) int {
		return int(min(max(float64(t.Sub(at.Start))/float64(max(length, 1)), 0), 1) * float64(row.W-1))
	}
	row.Fill('─', theme.Border)
	row.Sub(0, 0, column(at.Position), 1).Fill('━', theme.Held)
	for x := range row.W {
		from := at.Start.Add(time.Duration(float64(length) * float64(x) / float64(max(row.W-1, 1))))
		if i, _ := slices.BinarySearchFunc(at.Marks, from, time.Time.Compare); i < len(at.Marks) && column(at.Marks[i]) <= x {
			row.Text(x, theme.Warn, "▲")
		}
		a.Clickable(row.Sub(x, 0, 1, 1), steer(func(p Player) { p.Seek(from) }))
	}
	row.Text(column(at.Position), theme.Held|theme.Bold, "●")
}
