package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
)

const (
	maxSpawned       = 32 // whose whole texts are kept
	excerptOnlyWords = "Only an excerpt of the original prompt is known, so the prompt is left empty."
)

// spawned is a delegation that this session started, with its whole prompt and, later, result.
type spawned struct {
	wire.Whole
	ref     wire.Ref
	problem error // why the result could not be awaited
}

func (s *session) spawnedAs(ref wire.Ref) *spawned {
	for _, mine := range s.spawned {
		if mine.ref.ID == ref.ID && (mine.ref.Admission == 0 || mine.ref == ref) {
			return mine
		}
	}
	return nil
}

func (a *app) whyNotSpawn() string {
	return why(a.session.fleet.CanSpawn(a.session.access, wire.Request{}))
}

func (a *app) newDelegation() tea.Cmd {
	s := a.session
	if s.draft != nil {
		return a.open(s.draft)
	}
	form := newSpawnForm(s)
	if p, ok := a.page().(agentSelector); ok {
		if agent, why := p.agent(); why == "" && agent.Type == wire.Worker {
			form.fill(wire.Request{Target: wire.ByName(agent.Name)})
		}
	}
	return a.open(form)
}

func (a *app) whyNotRetry() string {
	_, why := a.selectedWork()
	return cmp.Or(a.whyNotSpawn(), why)
}

// retry opens the form with every field that the original's author chose. An excerpt of the
// prompt is never put in it.
func (a *app) retry() tea.Cmd {
	s := a.session
	original, _ := a.selectedWork()
	form := newSpawnForm(s)
	form.original, form.retries = original, s.fleet.Retries(original.Ref)
	a.open(form)
	if mine := s.spawnedAs(original.Ref); mine != nil {
		form.fill(mine.Request)
		return nil
	}
	form.fill(authored(&original))
	form.busy = "Reading the whole prompt…"
	known, _ := s.fleet.Detail(original.Ref)
	recalls := s.access.Socket == model.SocketOurs
	return s.call(func(ctx context.Context) step {
		request, err := s.wholeRequest(ctx, known, original, recalls)
		return func(*app) tea.Cmd {
			form.busy = ""
			form.fill(request)
			if err != nil {
				form.note = excerptOnlyWords + " " + sentence(err.Error())
			}
			return nil
		}
	})
}

// authored is as much of the request as a row tells. A stock hub's rows tell only where it went.
func authored(d *model.Delegation) wire.Request {
	request := wire.Request{Target: d.Target, DeadlineSecs: d.DeadlineSecs, Placement: d.Placement, Priority: d.Priority}
	if request.Target.String() == "" {
		request.Target = wire.ByName(d.To.In(d.Namespace))
	}
	if request.DeadlineSecs == 0 && !d.Started.IsZero() && d.Deadline.After(d.Started.Time) {
		request.DeadlineSecs = uint64(d.Deadline.Sub(d.Started.Time).Round(time.Second) / time.Second)
	}
	return request
}

// wholeRequest runs off the event loop. With an error, the request has no prompt.
func (s *session) wholeRequest(ctx context.Context, known model.Detail, original model.Delegation, recalls bool) (wire.Request, error) {
	request, problem := authored(&original), errors.New("a stock runtime cannot recall it")
	if recalls {
		whole, err := s.Commands.Recall(ctx, original.Ref)
		if err == nil {
			if whole.Request.DeadlineSecs == 0 {
				whole.Request.DeadlineSecs = request.DeadlineSecs
			}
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
	if text = strings.TrimSpace(text); text == "" {
		return wire.Target{}, errors.New("give a worker's name, or labels such as role=review")
	}
	if !strings.Contains(text, "=") {
		return wire.ByName(wire.AgentName(text)), nil
	}
	labels := wire.Labels{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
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
		return 0, fmt.Errorf("%q is not a deadline; write whole seconds, such as 90s or 5m", text)
	}
	return uint64(length / time.Second), nil
}

func deadlineWords(secs uint64) string {
	if secs%60 == 0 {
		return strconv.FormatUint(secs/60, 10) + "m"
	}
	return strconv.FormatUint(secs, 10) + "s"
}

func (f *spawnForm) send(a *app) tea.Cmd {
	if f.rescuePrompt() {
		return nil
	}
	s := f.s
	request, at, err := f.request()
	if err == nil && strings.TrimSpace(request.Prompt) == "" {
		at, err = promptField, errors.New("write a prompt")
	}
	if err == nil {
		at, err = f.focus, s.fleet.CanSpawn(s.access, request)
	}
	if f.focus, f.problem = at, sentence(why(err)); err != nil {
		return nil
	}
	f.busy = "Sending…"
	retryOf := f.original.Ref
	return tea.Batch(f.keepHidden(a), a.remember(request.Prompt), s.call(func(ctx context.Context) step {
		started, err := s.Commands.Spawn(ctx, request, retryOf)
		return func(a *app) tea.Cmd {
			if f.busy = ""; err != nil {
				return f.refused(a, unanswered(err))
			}
			return f.admitted(a, request, started)
		}
	}))
}

func (f *spawnForm) refused(a *app, err error) tea.Cmd {
	outcome := "Not started"
	if errors.Is(err, errNoAnswer) {
		outcome = wasNot("It", "started", err)
	}
	f.problem = outcome + ": " + err.Error()
	if a.dialog == f {
		return nil
	}
	f.s.draft = f
	return a.fail(outcome+" ("+a.keys.key("new")+" brings the form back)", err)
}

func (f *spawnForm) admitted(a *app, request wire.Request, started model.Spawned) tea.Cmd {
	s := f.s
	mine := &spawned{Whole: wire.Whole{Request: request}, ref: started.Ref}
	s.spawned = append(s.spawned[max(len(s.spawned)+1-maxSpawned, 0):], mine)
	if s.draft == f {
		s.draft = nil
	}
	if a.dialog == f {
		if a.dismiss(); a.page().scope() == inDelegations {
			a.workList().adopt(started.Ref)
		}
		a.push(newDetailPage(s, model.Delegation{Delegation: wire.Delegation{
			Ref: started.Ref, Namespace: s.fleet.Link().Namespace, To: started.AssignedTo, State: wire.StateWaiting,
		}}))
	}
	a.succeed("Started " + string(started.Ref.ID) + " on " + s.short(started.AssignedTo) + ".")
	s.awaiting++
	return tea.Batch(s.checkAccess(0), s.background(func() step { // a stock socket's access lists its handles
		outcome, err := s.Commands.Await(s.ctx, started.Handle)
		return func(*app) tea.Cmd {
			s.awaiting--
			if mine.problem = err; err == nil {
				mine.Outcome = &outcome
			}
			return nil
		}
	}))
}
