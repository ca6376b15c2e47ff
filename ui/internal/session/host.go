package session

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/widget"
)

// Host is all that a page or a dialog sees of the dashboard. Its methods are for the event loop only.
// Those that return a command return nil where they need none, so that a handler can end with them.
type Host interface {
	Session() *Session
	Keys() Keys
	Prompts() *Prompts

	// These show a message above the footer. A failure stays until it is dismissed; the others pass.
	Inform(text string) tea.Cmd
	Succeed(text string) tea.Cmd
	Warn(clause string) tea.Cmd
	Fail(what string, err error) tea.Cmd

	Page() Page
	Push(Page) tea.Cmd                // drills down; the back key returns
	ShowStarted(row model.Delegation) // opens the details of work that the user has just started
	Clickable(draw.Area, Step)        // while drawing; a click must never write

	Dialog() Dialog
	Open(Dialog) tea.Cmd
	Dismiss() tea.Cmd
	TypedAhead() bool // the key in hand was typed before the open dialog could be seen

	// ReadLine takes a line in place of the footer, and applies it after each key.
	ReadLine(label, placeholder string, apply func(line string) error) tea.Cmd
	ReadingLine() bool
	// Edit hands text to the user's $EDITOR.
	Edit(text string, done func(edited string, err error)) tea.Cmd
}

// Keys is the action table with the user's keys.
type Keys interface {
	Key(action string) string // the first one, for a sentence on screen
	Is(press tea.KeyMsg, action string) bool
	Motion(press tea.KeyMsg) (widget.Motion, bool)
}

// Step is the outcome of work done off the event loop: it runs on the loop, and may start more.
type Step func(host Host) tea.Cmd

// Page fills the body of the screen: one of the numbered views, or something drilled into from one.
type Page interface {
	Kind() Kind
	Settle(host Host) tea.Cmd // after every message
	Move(m widget.Motion)
	Draw(host Host, area draw.Area)
}

// Dialog takes every key while it is open, and is drawn over the page.
type Dialog interface {
	Key(host Host, press tea.KeyMsg) tea.Cmd
	Draw(host Host, body draw.Area)
	Hints(host Host) []widget.Hint
}

// Kind is a kind of page, and decides which actions apply to it. Each page's file declares its own.
type Kind struct {
	Name   string // on its tab, and in the key reference
	Traits Traits
}

// Traits are what several kinds of page have in common. Each brings a set of actions.
type Traits uint8

// The traits.
const (
	List      Traits = 1 << iota // rows that can be filtered and opened
	Text                         // text that can be searched
	OnWork                       // a [WorkSelector]
	OnAgent                      // an [AgentSelector]
	MarksWork                    // a [MarkLister]
)

// Has reports whether the kind has a trait.
func (k Kind) Has(trait Traits) bool { return k.Traits&trait != 0 }

// What a page or a dialog may be besides.
type (
	// Follower names the delegation whose detail is kept up to date while it is on screen.
	Follower interface{ Follows() wire.Ref }
	// Keeper is a dialog with typing in it, which PutAside closes without losing what was typed.
	Keeper interface{ PutAside(host Host) tea.Cmd }
	// WorkSelector gives the delegation that an act would be about, or says why there is none.
	WorkSelector interface {
		Work() (d model.Delegation, why string)
	}
	// AgentSelector gives the agent that an act would be about, or says why there is none.
	AgentSelector interface {
		Agent() (found model.Agent, why string)
	}
	// MarkLister is a list of delegations in which rows can be marked.
	MarkLister interface{ HiddenMarks() int }
)

// SelectedWork is for pages with the trait [OnWork].
func SelectedWork(host Host) (model.Delegation, string) { return host.Page().(WorkSelector).Work() }

// SelectedAgent is for pages with the trait [OnAgent].
func SelectedAgent(host Host) (model.Agent, string) { return host.Page().(AgentSelector).Agent() }
