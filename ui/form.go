package ui

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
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
			value = f.onlyWorker()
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

// onlyWorker is the target that an empty field stands for, when there is no other.
func (f *spawnForm) onlyWorker() (name string) {
	for _, c := range f.s.fleet.Candidates(wire.Request{}) {
		if name != "" && name != string(c.Name) {
			return ""
		}
		name = string(c.Name)
	}
	return name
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
		f.recall(a.prompts, name == "ctrl+p")
	case name == "ctrl+l":
		f.s.draft = nil
		a.open(newSpawnForm(f.s))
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
	if f.busy == "" && f.prompt.Text() != f.filled.Prompt && f.prompt.Text() != "" {
		f.s.draft, f.note = f, "This is the draft that you left; ctrl+l clears it."
		a.inform("Nothing was sent. " + a.keys.key("new") + " brings the draft back.")
	}
	return a.dismiss()
}

func (f *spawnForm) recall(prompts []string, older bool) {
	if f.recalled == 0 {
		f.typed = f.prompt.Text()
	}
	switch f.focus = promptField; {
	case older && f.recalled < len(prompts):
		f.recalled++
	case older:
		f.problem = "There is no earlier prompt."
		return
	case f.recalled == 0:
		return
	default:
		f.recalled--
	}
	if f.recalled == 0 {
		f.prompt.Set(f.typed)
	} else {
		f.prompt.Set(prompts[len(prompts)-f.recalled])
	}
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
