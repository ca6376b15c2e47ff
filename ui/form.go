package ui

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/editor"
)

// formField is a place in the spawn form, in the order that tab visits them.
type formField int

const (
	targetField formField = iota
	promptField
	deadlineField
	profileField
	locationField
	formFields
)

// spawnForm starts a delegation. Nothing typed in it is lost to a refusal or to esc.
type spawnForm struct {
	s      *session
	fields [formFields]*field // nil for the prompt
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

func newSpawnForm(s *session) *spawnForm {
	return &spawnForm{s: s, chosen: -1, fields: [formFields]*field{
		targetField:   newField("", "a worker's name, or labels such as role=review"),
		deadlineField: newField("", deadlineWords(s.defaultDeadline())),
		profileField:  newField("", "default"),
		locationField: newField("", "default"),
	}}
}

func (s *session) defaultDeadline() uint64 {
	return min(wire.DefaultDeadlineSecs, cmp.Or(s.fleet.Status().MaxDeadlineSecs, wire.DefaultDeadlineSecs))
}

func (f *spawnForm) fill(r wire.Request) {
	f.filled, f.focus = r, promptField
	f.fields[targetField].set(r.Target.String())
	f.fields[profileField].set(string(r.Profile))
	f.fields[locationField].set(string(r.Location))
	if r.DeadlineSecs > 0 {
		f.fields[deadlineField].set(deadlineWords(r.DeadlineSecs))
	}
	f.prompt.Set(r.Prompt)
	for at, field := range f.fields {
		if field != nil {
			f.shown[at] = field.value()
		}
	}
}

// request reads the form. With an error it also names the field at fault.
func (f *spawnForm) request() (r wire.Request, at formField, err error) {
	edited := func(at formField) (string, bool) {
		value := f.fields[at].value()
		return strings.TrimSpace(value), value != f.shown[at] || value == ""
	}
	r = f.filled
	r.Prompt, r.DeadlineSecs = f.prompt.Text(), f.s.defaultDeadline()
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
	if value, _ := edited(deadlineField); value != "" {
		r.DeadlineSecs, err = parseDeadline(value)
	}
	return r, deadlineField, err
}

// defaultTarget is what an empty field stands for: the only worker, or any of a local fleet, whose workers are all alike.
func (f *spawnForm) defaultTarget() string {
	workers := f.s.fleet.Candidates(wire.Request{})
	switch {
	case len(workers) == 0:
	case !slices.ContainsFunc(workers, func(c model.Candidate) bool { return c.Name != workers[0].Name }):
		return string(workers[0].Name)
	case f.s.OwnsFleet && !slices.ContainsFunc(workers, func(c model.Candidate) bool { return !maps.Equal(c.Labels, workers[0].Labels) }):
		return workers[0].Labels.String()
	}
	return ""
}

func (f *spawnForm) key(a *app, press tea.KeyMsg) tea.Cmd {
	if press.Type == tea.KeyEsc {
		return f.putAside(a)
	}
	if f.busy != "" {
		return nil
	}
	f.problem = ""
	switch name := keyName(press); {
	case press.Paste:
		f.paste(press)
	case name == "ctrl+s":
		return f.send(a)
	case name == "ctrl+o":
		return f.openEditor(a)
	case name == "ctrl+p", name == "ctrl+n":
		return f.recall(a, name == "ctrl+p")
	case name == "ctrl+l":
		return f.clear(a)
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
}

func (f *spawnForm) editField(press tea.KeyMsg) {
	field := f.fields[f.focus]
	switch offers := f.offers(); {
	case press.Type == tea.KeyRight && field.atEnd():
		f.acceptOffer()
	case (press.Type == tea.KeyDown || press.Type == tea.KeyUp) && len(offers) > 0:
		if f.chosen < 0 {
			f.stem = field.value()
		}
		if f.chosen++; press.Type == tea.KeyUp {
			f.chosen = max(f.chosen-2, -1) + len(offers)
		}
		f.chosen %= len(offers)
		field.set(offers[f.chosen])
	case field.key(press):
		f.chosen = -1
	}
}

// paste puts several lines in the prompt wherever the caret is, since no other field could keep them.
func (f *spawnForm) paste(press tea.KeyMsg) {
	text := pasted(press)
	if f.focus != promptField && !strings.Contains(strings.TrimSpace(text), "\n") && len(text) <= maxFieldRunes {
		f.editField(press)
		return
	}
	if f.focus = promptField; !f.prompt.Insert(text) {
		f.problem = fmt.Sprintf("Not pasted: it has %s, and a prompt may have %s.", byteSize(len(text)), byteSize(f.promptLimit()))
	}
}

func (f *spawnForm) promptLimit() int {
	return min(cmp.Or(f.s.fleet.Status().MaxPromptBytes, wire.MaxPromptBytes), wire.MaxPromptBytes)
}

// putAside closes the form, and keeps a prompt that the user wrote for the next time it opens.
func (f *spawnForm) putAside(a *app) tea.Cmd {
	if f.s.draft == f {
		f.s.draft = nil
	}
	if f.busy == "" && f.written() {
		f.s.draft, f.note = f, "This is the draft that you left; ctrl+l clears it."
		a.inform("Nothing was sent. " + a.keys.key("new") + " brings the draft back.")
	}
	a.dismiss()
	return f.keep(a)
}

// clear can be undone, since elsewhere ctrl+l only redraws the screen.
func (f *spawnForm) clear(a *app) tea.Cmd {
	if f.s.draft == f {
		f.s.draft = nil
	}
	fresh := newSpawnForm(f.s)
	if f.written() && len(f.prompt.Text()) <= wire.MaxPromptBytes {
		fresh.note = "Cleared; ctrl+p brings the prompt back."
	}
	a.open(fresh)
	return f.keep(a)
}

// rescuePrompt moves a sentence that was typed straight into the first field to where it was meant for.
func (f *spawnForm) rescuePrompt() bool {
	typed := strings.TrimSpace(f.fields[targetField].value())
	if f.prompt.Text() != "" || !strings.Contains(typed, " ") || strings.Contains(typed, "=") ||
		len(f.s.fleet.Candidates(wire.Request{Target: wire.ByName(wire.AgentName(typed))})) > 0 {
		return false
	}
	f.prompt.Set(typed)
	f.fields[targetField].set("")
	f.note = "That was no worker's name, so it is now the prompt. Check the target, then press ctrl+s."
	return true
}

func (f *spawnForm) openEditor(a *app) tea.Cmd {
	file, err := os.CreateTemp("", "inflight-prompt-*.md")
	if err == nil {
		_, err = file.WriteString(f.prompt.Text())
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(file.Name())
		}
	}
	if err != nil {
		f.problem = "The editor was not opened: " + err.Error()
		return nil
	}
	program := cmp.Or(a.terminal.getenv("VISUAL"), a.terminal.getenv("EDITOR"), "vi")
	return a.terminal.exec(exec.Command("sh", "-c", program+` "$1"`, "sh", file.Name()), func(ran error) tea.Msg {
		defer os.Remove(file.Name())
		text, err := os.ReadFile(file.Name())
		return step(func(a *app) tea.Cmd {
			switch f.focus = promptField; {
			case ran != nil || err != nil:
				f.problem = fmt.Sprintf("The prompt is unchanged: %s: %v. Check $EDITOR.", program, cmp.Or(ran, err))
			case !f.prompt.Set(string(text)):
				f.problem = fmt.Sprintf("The prompt is unchanged: the file has %s, and a prompt may have %s.", byteSize(len(text)), byteSize(f.promptLimit()))
			}
			return a.enableMouse()
		})
	})
}
