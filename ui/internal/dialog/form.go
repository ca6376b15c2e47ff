package dialog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/editor"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// formField is a place in the spawn form, in the order that tab visits them.
type formField int

const (
	targetField formField = iota
	promptField
	deadlineField
	profileField
	locationField
	nameField
	priorityField
	detachField
	toolCallsField
	costField
	formFields
)

// spawnForm starts a delegation. Nothing typed in it is lost to a refusal or to esc.
type spawnForm struct {
	s      *session.Session
	fields [formFields]*widget.Field // nil for the prompt
	prompt editor.Editor
	focus  formField

	filled   wire.Request // what fill was given; a field left as it was is sent as it was
	shown    [formFields]string
	original model.Delegation // of a retry
	retries  []model.Delegation

	busy, note, problem string

	stem     string // what was typed before the arrows began to cycle through offers
	chosen   int    // -1 when they have not
	recalled int    // how far back in earlier prompts; 0 is what was typed
	typed    string
}

func newForm(s *session.Session) *spawnForm {
	f := &spawnForm{s: s, chosen: -1, fields: [formFields]*widget.Field{
		targetField:    widget.NewField("", "a worker's name, or labels such as role=review"),
		deadlineField:  widget.NewField("", deadlineWords(defaultDeadline(s))),
		profileField:   widget.NewField("", "default"),
		locationField:  widget.NewField("", "default"),
		nameField:      widget.NewField("", "random"),
		priorityField:  widget.NewField("", "0"),
		detachField:    widget.NewField("", ""),
		toolCallsField: widget.NewField("", "default"),
		costField:      widget.NewField("", "default"),
	}}
	if f.defaultTarget() != "" {
		f.focus = promptField
	}
	return f
}

func defaultDeadline(s *session.Session) uint64 {
	usual, _ := s.Fleet.Deadlines(s.Access)
	return usual
}

// has reports whether the form shows a field: one that the hub and the socket can honour, or that holds something.
func (f *spawnForm) has(at formField) bool {
	_, schedules := f.s.Commands.(scheduler)
	switch {
	case at < nameField, f.fields[at].Value() != "":
		return true
	case at == nameField:
		return schedules
	case at >= toolCallsField:
		return f.s.Access.Info.TakesBudgets
	}
	return schedules && f.s.Access.Info.MaxDeadlineSecs > 0
}

func (f *spawnForm) fill(r wire.Request) {
	f.filled, f.focus = r, promptField
	f.fields[targetField].Set(r.Target.String())
	f.fields[profileField].Set(string(r.Profile))
	f.fields[locationField].Set(string(r.Location))
	if r.DeadlineSecs > 0 {
		f.fields[deadlineField].Set(deadlineWords(r.DeadlineSecs))
	}
	if r.Priority != 0 {
		f.fields[priorityField].Set(strconv.Itoa(int(r.Priority)))
	}
	f.fillBudget(r.Budget)
	f.prompt.Set(r.Prompt)
	for at, field := range f.fields {
		if field != nil {
			f.shown[at] = field.Value()
		}
	}
}

// request reads the form. With an error it also names the field at fault.
func (f *spawnForm) request() (r wire.Request, at formField, err error) {
	edited := func(at formField) (string, bool) {
		value := f.fields[at].Value()
		return strings.TrimSpace(value), value != f.shown[at] || value == ""
	}
	r = f.filled
	if !f.original.Resumable {
		r.Follows = wire.Ref{}
	}
	r.Prompt, r.DeadlineSecs = f.prompt.Text(), defaultDeadline(f.s)
	if value, ok := edited(profileField); ok {
		r.Profile = wire.ProfileName(value)
	}
	if value, ok := edited(locationField); ok {
		r.Location = wire.LocationName(value)
	}
	if value, ok := edited(targetField); ok {
		if value == "" {
			value = f.defaultTarget()
		}
		if r.Target, err = parseTarget(value); err != nil {
			return r, targetField, err
		}
	}
	priority, _ := edited(priorityField)
	if r.Priority, err = parsePriority(priority); err != nil {
		return r, priorityField, err
	}
	r.Budget, at, err = f.budget()
	if err != nil {
		return r, at, err
	}
	if value, _ := edited(deadlineField); value != "" {
		r.DeadlineSecs, err = parseDeadline(value)
	}
	return r, deadlineField, err
}

// defaultTarget is what an empty field stands for: the only worker, or any of a local fleet, whose workers are all alike.
func (f *spawnForm) defaultTarget() string {
	workers := f.s.Fleet.Candidates(wire.Request{})
	switch {
	case len(workers) == 0:
	case !slices.ContainsFunc(workers, func(c model.Candidate) bool { return c.Name != workers[0].Name }):
		return string(workers[0].Name)
	case f.s.OwnsFleet && !slices.ContainsFunc(workers, func(c model.Candidate) bool { return !maps.Equal(c.Labels, workers[0].Labels) }):
		return workers[0].Labels.String()
	}
	return ""
}

func (f *spawnForm) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	if press.Type == tea.KeyEsc {
		return f.PutAside(host)
	}
	if f.busy != "" {
		return nil
	}
	f.problem = ""
	switch name := widget.KeyName(press); {
	case press.Paste:
		f.paste(press)
	case name == "ctrl+s":
		return f.send(host)
	case name == "ctrl+o":
		return f.openEditor(host)
	case name == "ctrl+p", name == "ctrl+n":
		return f.recall(host, name == "ctrl+p")
	case name == "ctrl+l":
		return f.clear(host)
	case name == "shift+tab":
		f.moveFocus(-1)
	case name == "tab", name == "enter" && f.focus != promptField:
		f.acceptOffer()
		f.moveFocus(1)
	case f.focus == promptField:
		f.prompt.Key(press)
	default:
		f.editField(press)
	}
	return nil
}

func (f *spawnForm) moveFocus(by formField) {
	f.focus, f.chosen = (f.focus+by+formFields)%formFields, -1
	if !f.has(f.focus) {
		f.moveFocus(by)
	}
}

func (f *spawnForm) editField(press tea.KeyMsg) {
	field := f.fields[f.focus]
	switch offers := f.offers(); {
	case press.Type == tea.KeyRight && field.AtEnd():
		f.acceptOffer()
	case (press.Type == tea.KeyDown || press.Type == tea.KeyUp) && len(offers) > 0:
		if f.chosen < 0 {
			f.stem = field.Value()
		}
		f.chosen = widget.NextChoice(f.chosen, len(offers), press.Type == tea.KeyUp)
		field.Set(offers[f.chosen])
	case field.Key(press):
		f.chosen = -1
	}
}

// paste puts several lines in the prompt wherever the caret is, since no other field could keep them.
func (f *spawnForm) paste(press tea.KeyMsg) {
	text := widget.Pasted(press)
	if f.focus != promptField && !strings.Contains(strings.TrimSpace(text), "\n") && len(text) <= widget.MaxFieldRunes {
		f.editField(press)
		return
	}
	f.focus = promptField
	if !f.prompt.Insert(text) {
		f.problem = fmt.Sprintf("Not pasted: it has %s, and a prompt may have %s.", widget.ByteSize(len(text)), widget.ByteSize(f.promptLimit()))
	}
}

func (f *spawnForm) promptLimit() int {
	return min(cmp.Or(f.s.Fleet.Status().MaxPromptBytes, wire.MaxPromptBytes), wire.MaxPromptBytes)
}

// PutAside closes the form, and keeps a prompt that the user wrote for the next time it opens.
func (f *spawnForm) PutAside(host session.Host) tea.Cmd {
	f.dropDraft()
	if f.busy == "" && f.written() {
		f.s.Draft, f.note = f, "This is the draft that you left; ctrl+l clears it."
		host.Inform("Nothing was sent. " + host.Keys().Key("new") + " brings the draft back.")
	}
	host.Dismiss()
	return f.keep(host)
}

// dropDraft stops this form from coming back. Another form's draft stays.
func (f *spawnForm) dropDraft() {
	if f.s.Draft == f {
		f.s.Draft = nil
	}
}

// clear can be undone, since elsewhere ctrl+l only redraws the screen.
func (f *spawnForm) clear(host session.Host) tea.Cmd {
	f.dropDraft()
	fresh := newForm(f.s)
	if f.written() && len(f.prompt.Text()) <= wire.MaxPromptBytes {
		fresh.note = "Cleared; ctrl+p brings the prompt back."
	}
	host.Open(fresh)
	return f.keep(host)
}

// rescuePrompt moves a sentence that was typed straight into the first field to where it was meant for.
func (f *spawnForm) rescuePrompt() bool {
	typed := strings.TrimSpace(f.fields[targetField].Value())
	if f.prompt.Text() != "" || !strings.Contains(typed, " ") || strings.Contains(typed, "=") ||
		len(f.s.Fleet.Candidates(wire.Request{Target: wire.ByName(wire.AgentName(typed))})) > 0 {
		return false
	}
	f.prompt.Set(typed)
	f.fields[targetField].Set("")
	f.note = "That was no worker's name, so it is now the prompt. Check the target, then press ctrl+s."
	return true
}

func (f *spawnForm) openEditor(host session.Host) tea.Cmd {
	return host.Edit(f.prompt.Text(), func(edited string, err error) {
		f.focus = promptField
		switch {
		case err != nil:
			f.problem = "The prompt is unchanged: " + err.Error()
		case !f.prompt.Set(edited):
			f.problem = fmt.Sprintf("The prompt is unchanged: the file has %s, and a prompt may have %s.", widget.ByteSize(len(edited)), widget.ByteSize(f.promptLimit()))
		}
	})
}
