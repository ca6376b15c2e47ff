package dialog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/bulk"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

const (
	maxSpawned       = 32 // whose whole texts are kept
	excerptOnlyWords = "Only an excerpt of the original prompt is known, so the prompt is left empty."
)

// WhyNotSpawn guards [NewDelegation].
func WhyNotSpawn(host session.Host) string {
	return widget.ErrorText(host.Session().Fleet.CanSpawn(host.Session().Access, wire.Request{}))
}

// NewDelegation opens the form, with the draft that was left in it, if any.
func NewDelegation(host session.Host) tea.Cmd {
	s := host.Session()
	if s.Draft != nil {
		return host.Open(s.Draft)
	}
	form := newForm(s)
	if p, ok := host.Page().(session.AgentSelector); ok {
		if agent, why := p.Agent(); why == "" && agent.Type == wire.Worker {
			form.fill(wire.Request{Target: wire.ByName(agent.Name)})
		}
	}
	return host.Open(form)
}

// OnEnded reports whether the selected delegation is over.
func OnEnded(host session.Host) bool {
	d, why := session.SelectedWork(host)
	return why == "" && !d.State.Live()
}

// WhyNotRetry guards [Retry].
func WhyNotRetry(host session.Host) string {
	_, why := session.SelectedWork(host)
	return cmp.Or(WhyNotSpawn(host), why)
}

// Retry opens the form with every field that the original's author chose. An excerpt of the
// prompt is never put in it.
func Retry(host session.Host) tea.Cmd {
	original, _ := session.SelectedWork(host)
	return retry(host, original)
}

func retry(host session.Host, original model.Delegation) tea.Cmd {
	s := host.Session()
	form := newForm(s)
	form.original, form.retries = original, s.Fleet.Retries(original.Ref)
	host.Open(form)
	if mine := s.SpawnedAs(original.Ref); mine != nil {
		form.fill(mine.Request)
		return nil
	}
	form.fill(authored(&original))
	form.busy = "Reading the whole prompt…"
	known, _ := s.Fleet.Detail(original.Ref)
	recalls := s.Access.Socket == model.SocketOurs
	return s.Call(func(ctx context.Context) session.Step {
		request, err := wholeRequest(ctx, s, known, original, recalls)
		return func(session.Host) tea.Cmd {
			form.busy = ""
			form.fill(request)
			if err != nil {
				form.note = excerptOnlyWords + " " + widget.Sentence(err.Error())
			}
			return nil
		}
	})
}

// authored is as much of the request as a row tells. A stock hub's rows tell only where it went.
func authored(d *model.Delegation) wire.Request {
	request := wire.Request{Target: d.Target, DeadlineSecs: d.DeadlineSecs, Placement: d.Placement, Priority: d.Priority, Budget: d.Budget, Follows: d.Follows}
	if request.Target.String() == "" {
		request.Target = wire.ByName(d.To.In(d.Namespace))
	}
	if request.DeadlineSecs == 0 && !d.Started.IsZero() && d.Deadline.After(d.Started.Time) {
		request.DeadlineSecs = uint64(d.Deadline.Sub(d.Started.Time).Round(time.Second) / time.Second)
	}
	return request
}

// wholeRequest runs off the event loop. With an error, the request has no prompt.
func wholeRequest(ctx context.Context, s *session.Session, known model.Detail, original model.Delegation, recalls bool) (wire.Request, error) {
	request, problem := authored(&original), errors.New("a stock runtime cannot recall it")
	if recalls {
		whole, err := s.Commands.Recall(ctx, original.Ref)
		if err == nil {
			if whole.Request.DeadlineSecs == 0 {
				whole.Request.DeadlineSecs = request.DeadlineSecs
			}
			whole.Request.Budget = request.Budget // an older runtime drops it on the way
			return whole.Request, nil
		}
		problem = err
	}
	if !known.Loaded {
		known.Detail, _ = s.Source.Describe(ctx, original.Ref) // failing that, problem says enough
	}
	if prompt, whole := known.WholePrompt(); whole {
		request.Prompt = prompt
		return request, nil
	}
	return request, problem
}

func parseTarget(text string) (wire.Target, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return wire.Target{}, errors.New("give a worker's name, or labels such as role=review")
	}
	if !strings.Contains(text, "=") {
		return wire.ByName(wire.AgentName(text)), nil
	}
	labels := wire.Labels{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		key, value, ok := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return wire.Target{}, fmt.Errorf("%q is not a label; write key=value, with commas between", pair)
		}
		labels[key] = strings.TrimSpace(value)
	}
	return wire.Target{Labels: labels}, nil
}

func parseDeadline(text string) (uint64, error) {
	text = strings.TrimSpace(text)
	if _, err := strconv.ParseUint(text, 10, 32); err == nil {
		text += "s"
	}
	length, err := time.ParseDuration(text)
	if err != nil || length < time.Second || length%time.Second != 0 {
		return 0, fmt.Errorf("%q is not a deadline; write whole seconds, such as 90s, 5m or 2h", text)
	}
	return uint64(length / time.Second), nil
}

func deadlineWords(secs uint64) string {
	if secs%3600 == 0 {
		return strconv.FormatUint(secs/3600, 10) + "h"
	}
	if secs%60 == 0 {
		return strconv.FormatUint(secs/60, 10) + "m"
	}
	return strconv.FormatUint(secs, 10) + "s"
}

func (f *spawnForm) send(host session.Host) tea.Cmd {
	if f.rescuePrompt() {
		return nil
	}
	s := f.s
	request, at, err := f.request()
	if err == nil && strings.TrimSpace(request.Prompt) == "" {
		at, err = promptField, errors.New("write a prompt")
	}
	var how wire.Scheduling
	if err == nil {
		at = detachField
		how.Detached, err = f.detaches()
	}
	if err == nil {
		at, err = f.focus, s.Fleet.CanSpawn(s.Access, request)
	}
	f.focus, f.problem = at, widget.Sentence(widget.ErrorText(err))
	if err != nil {
		return nil
	}
	f.busy = "Sending…"
	spawn := s.Commands.Spawn
	if commands, ok := s.Commands.(scheduler); ok {
		id := parseName(f.fields[nameField].Value())
		spawn = func(ctx context.Context, request wire.Request, retryOf wire.Ref) (model.Spawned, error) {
			return commands.SpawnWith(ctx, id, request, retryOf, how)
		}
	}
	retryOf := f.original.Ref
	return tea.Batch(f.keepHidden(host), host.Prompts().Remember(request.Prompt), s.Call(func(ctx context.Context) session.Step {
		started, err := spawn(ctx, request, retryOf)
		return func(host session.Host) tea.Cmd {
			f.busy = ""
			if err != nil {
				return f.refused(host, session.Unanswered(err))
			}
			f.dropDraft()
			return announceSpawn(host, request, how, started, dismissIfOpen(host, f))
		}
	}))
}

func (f *spawnForm) refused(host session.Host, err error) tea.Cmd {
	outcome := "Not started"
	if bulk.OutcomeOf(err) == bulk.Unknown {
		outcome = session.WasNot("It", "started", err)
	}
	f.problem = outcome + ": " + err.Error()
	if host.Dialog() == f {
		return nil
	}
	f.s.Draft = f
	return host.Fail(outcome+" ("+host.Keys().Key("new")+" brings the form back)", err)
}

// announceSpawn says that work has started, opens it if show is set, and awaits it if it is attached.
func announceSpawn(host session.Host, request wire.Request, how wire.Scheduling, started model.Spawned, show bool) tea.Cmd {
	s := host.Session()
	mine := &session.Spawned{Whole: wire.Whole{Request: request}, Ref: started.Ref}
	if !how.Detached { // the hub keeps the texts of detached work
		s.Mine = append(s.Mine[max(len(s.Mine)+1-maxSpawned, 0):], mine)
	}
	if show {
		host.ShowStarted(model.Delegation{Delegation: wire.Delegation{
			Ref: started.Ref, Namespace: s.Fleet.Link().Namespace, To: started.AssignedTo, State: wire.StateWaiting,
		}})
	}
	if started.AssignedTo == "" {
		host.Succeed("Queued " + string(started.Ref.ID) + ".")
	} else {
		host.Succeed("Started " + string(started.Ref.ID) + " on " + s.Short(started.AssignedTo) + ".")
	}
	if how.Detached { // nothing of it depends on this session
		return nil
	}
	s.Awaiting++
	return tea.Batch(s.CheckAccess(0), s.Background(func() session.Step { // a stock socket's access lists its handles
		outcome, err := s.Commands.Await(s.Ctx, started.Handle)
		return func(session.Host) tea.Cmd {
			s.Awaiting--
			mine.Problem = err
			if err == nil {
				mine.Outcome = &outcome
			}
			return nil
		}
	}))
}

// scheduler is Commands that can name work and detach it, as client.Operator can.
type scheduler interface {
	SpawnWith(ctx context.Context, id wire.DelegationID, request wire.Request, retryOf wire.Ref, how wire.Scheduling) (model.Spawned, error)
}

// detaches says whether the work would belong to the fleet. Unless the user has chosen, it does wherever it can.
func (f *spawnForm) detaches() (bool, error) {
	cannot := f.s.Fleet.CanDetach(f.s.Access)
	if _, schedules := f.s.Commands.(scheduler); !schedules {
		cannot = errors.New("this session cannot detach work")
	}
	switch choice := strings.ToLower(strings.TrimSpace(f.fields[detachField].Value())); {
	case choice == "":
		return cannot == nil, nil
	case strings.HasPrefix("yes", choice):
		return cannot == nil, cannot
	case strings.HasPrefix("no", choice):
		return false, nil
	}
	return false, errors.New("write yes or no for Detach")
}

func parsePriority(text string) (wire.Priority, error) {
	priority, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a priority; write a whole number, and a higher one goes first", text)
	}
	return wire.Priority(priority), nil
}

// parseName makes an id that needs no quoting, and that no command would take for id#admission.
func parseName(text string) wire.DelegationID {
	return wire.DelegationID(strings.Join(strings.Fields(strings.ReplaceAll(text, "#", " ")), "-"))
}
