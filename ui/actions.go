package ui

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/dialog"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// actions returns the table that drives dispatch, the tabs, the footer, help, read-only mode, remapping
// and the key reference. The footer shows its hints in this order.
func actions() keymap {
	return slices.Concat(
		group("Replay", replayActions()),
		group("Act", writeActions()),
		group("Look", lookActions()),
		group("Move", moveActions()),
		group("Dashboard", dashboardActions()),
	)
}

func group(title string, acts []action) keymap {
	for i := range acts {
		acts[i].group = title
	}
	return acts
}

func keys(names string) []string { return strings.Fields(names) }

// unless keeps an action out of the footer while there is a reason why it cannot run.
func unless(why func(session.Host) string) func(session.Host) bool {
	return func(host session.Host) bool { return why(host) == "" }
}

func writeActions() []action {
	acts := []action{
		{name: "approve", keys: keys("a"), help: "approve what a held delegation asks, or answer its question", hint: "approve", hintFor: ifAsking("answer"),
			scope: with(session.OnWork), choosesRow: true, offered: dialog.OnHeld, why: dialog.WhyNotDecide(wire.ActApprove), run: dialog.Decide(wire.ActApprove)},
		{name: "deny", keys: keys("d"), help: "deny what a held delegation asks", hint: "deny", hintFor: ifAsking("decline"),
			scope: with(session.OnWork), choosesRow: true, offered: dialog.OnHeld, why: dialog.WhyNotDecide(wire.ActDeny), run: dialog.Decide(wire.ActDeny)},
		{name: "message", keys: keys("m"), help: "send its agent a message, or follow ended work up", hint: "message", hintFor: followUpIfEnded, yields: true,
			scope: with(session.OnWork), choosesRow: true, offered: dialog.OffersMessage, why: dialog.WhyNotMessage, run: dialog.Message},
		{name: "new", keys: keys("n"), help: "start a delegation", hint: "new",
			scope: everywhere.except(page.Search), noHintOn: []session.Kind{page.History, page.Transcript, page.Diff}, why: dialog.WhyNotSpawn, run: dialog.NewDelegation},
		{name: "cancel", keys: keys("x"), help: "cancel the marked delegations, or this one", hint: "cancel",
			scope: with(session.OnWork), choosesRow: true, offered: dialog.OffersCancel, why: dialog.WhyNotCancel, run: dialog.Cancel},
		{name: "retry", keys: keys("R"), help: "start it again from its whole prompt", hint: "retry",
			scope: with(session.OnWork), choosesRow: true, noHintOn: []session.Kind{page.History}, offered: dialog.OnEnded, why: dialog.WhyNotRetry, run: dialog.Retry},
		{name: "cordon", keys: keys("C"), help: "give this worker no new work", hint: "cordon",
			scope: with(session.OnAgent), offered: dialog.OnUncordoned, why: dialog.WhyNotCordon(wire.ActCordon), run: dialog.Cordon(wire.ActCordon)},
		{name: "uncordon", keys: keys("U"), help: "let this worker take work again", hint: "uncordon",
			scope: with(session.OnAgent), offered: dialog.OnCordoned, why: dialog.WhyNotCordon(wire.ActUncordon), run: dialog.Cordon(wire.ActUncordon)},
	}
	for i := range acts {
		acts[i].writes = true
	}
	return acts
}

func ifAsking(hint string) func(*model.Delegation) string {
	return func(row *model.Delegation) string {
		if row.Asking {
			return hint
		}
		return ""
	}
}

func followUpIfEnded(row *model.Delegation) string {
	if row.State.Live() {
		return ""
	}
	return "follow up"
}

func lookActions() []action {
	return []action{
		{name: "open", keys: keys("enter"), help: "open details, or drill down from a row to its work", hint: "details",
			scope: with(session.List).except(page.Agents), opens: page.Detail, choosesRow: true, why: page.WhyNoRow, run: page.OpenRow},
		{name: "work", keys: keys("enter"), help: "list this agent's work", hint: "its work",
			scope: only(page.Agents), why: page.WhyNoRow, run: page.OpenWork},
		{name: "inspect", keys: keys("i"), help: "open this agent's details", hint: "details",
			scope: only(page.Agents), why: page.WhyNoRow, run: page.OpenRow},
		{name: "parent", keys: keys("enter"), help: "open the parent, or what it retries or follows", hint: "parent",
			scope: only(page.Detail), offered: unless(page.WhyNoParent), why: page.WhyNoParent, run: page.OpenParent},
		{name: "transcript", keys: keys("L"), help: "read the transcript: what the agent said and did", hint: "transcript", yields: true,
			scope: with(session.OnWork).except(page.Transcript), opens: page.Transcript, choosesRow: true, offered: page.OffersTranscript, why: page.WhyNoTranscript, run: page.OpenTranscript},
		{name: "diff", keys: keys("D"), help: "see what it changed, as a diff", hint: "diff", yields: true,
			scope: with(session.OnWork).except(page.Diff), opens: page.Diff, choosesRow: true, offered: page.OffersDiff, why: page.WhyNoTranscript, run: page.OpenDiff},
		{name: "fold", keys: keys("o enter"), help: "unfold tool output and long prompts, or fold them again", hint: "unfold/fold", yields: true,
			scope: only(page.Transcript), run: page.ToggleFolds},
		{name: "follow-transcript", keys: keys("f"), help: "pause the transcript, or follow its end again", yields: true,
			scope: only(page.Transcript), run: page.FollowTranscript},
		{name: "next-file", keys: keys("]"), help: "go to the next file", hint: "next file", yields: true, scope: only(page.Diff),
			offered: page.HasSeveralFiles, run: page.NextFile(1)},
		{name: "previous-file", keys: keys("["), help: "go to the previous file", yields: true, scope: only(page.Diff), run: page.NextFile(-1)},
		{name: "next-match", keys: keys("n enter"), help: "go to the next match", hint: "next", scope: only(page.Search), run: page.NextMatch(1)},
		{name: "previous-match", keys: keys("N"), help: "go to the previous match", hint: "previous", scope: only(page.Search), run: page.NextMatch(-1)},
		{name: "back", keys: keys("esc"), help: "clear the message, marks, filter or search; then go back", hint: "back",
			scope: everywhere, offered: onApp((*app).canGoBack), run: onApp((*app).back)},
		{name: "filter", keys: keys("/"), help: "filter the list", hint: "filter", scope: with(session.List), run: onApp((*app).startFilter)},
		{name: "search", keys: keys("/"), help: "search the text", hint: "search", scope: with(session.Text), opens: page.Search, run: onApp((*app).startSearch)},
		{name: "follow", keys: keys("f"), help: "pause the events, or follow them again", hint: "pause/follow",
			scope: only(page.Events), run: page.ToggleFollow},
		{name: "range", keys: keys("t"), help: "choose the time range", hint: "range", scope: only(page.History), run: page.PickRange},
		{name: "show", keys: keys("v"), help: "show delegations, agent statistics or notes", hint: "stats/notes",
			scope: only(page.History), run: page.NextHistoryView},
		{name: "older", keys: keys("]"), help: "go to the next, older page", hint: "older",
			scope: only(page.History), why: page.WhyNoOlder, run: page.TurnPage(1)},
		{name: "newer", keys: keys("["), help: "go to the previous, newer page", hint: "newer",
			scope: only(page.History), offered: unless(page.WhyNoNewer), why: page.WhyNoNewer, run: page.TurnPage(-1)},
		{name: "mark", keys: keys("space"), help: "mark or unmark this delegation", hint: "mark",
			scope: with(session.MarksWork), mode: onHub, choosesRow: true, offered: dialog.OffersCancel, why: page.WhyNotMark, run: page.ToggleMark},
		{name: "mark-all", keys: keys("A ctrl+a"), help: "mark every live delegation that the filter matches",
			scope: with(session.MarksWork), mode: onHub, run: page.MarkAll},
		{name: "copy", keys: keys("y"), help: "copy the name, or in details the result", hint: "copy",
			scope: everywhere, why: whyNoCopy, run: onApp((*app).copyFirst)},
		{name: "copy-other", keys: keys("Y"), help: "choose what to copy", scope: everywhere, why: whyNoCopy, run: onApp((*app).pickCopy)},
		{name: "sort", keys: keys("s"), help: "sort by a column", hint: "sort",
			scope: with(session.List).except(page.Events), why: page.WhyNoSort, run: page.PickSort},
		{name: "reverse", keys: keys("S"), help: "reverse the sort",
			scope: with(session.List).except(page.Events), why: page.WhyNoSort, run: page.ReverseSort},
		{name: "tree", keys: keys("t"), help: "show children under their parents, or flat", hint: "tree",
			scope: with(session.MarksWork), run: page.ToggleTree},
		{name: "save", keys: keys("e"), help: "save this view to a file", hint: "save", scope: everywhere.except(page.Search),
			offered: unless(whyNoSave), why: whyNoSave, run: onApp((*app).pickSave)},
	}
}

func moveActions() []action {
	move := func(name, names, help string, m widget.Motion) action {
		return action{name: name, keys: keys(names), help: help, scope: everywhere, motion: m, run: func(host session.Host) tea.Cmd {
			host.Page().Move(m)
			return nil
		}}
	}
	return []action{
		move("down", "j down", "move down", widget.Motion{Lines: 1}),
		move("up", "k up", "move up", widget.Motion{Lines: -1}),
		move("top", "g home", "go to the top", widget.Motion{Ends: -1}),
		move("bottom", "G end", "go to the bottom", widget.Motion{Ends: 1}),
		move("half-down", "ctrl+d", "move half a page down", widget.Motion{HalfPages: 1}),
		move("half-up", "ctrl+u", "move half a page up", widget.Motion{HalfPages: -1}),
		move("page-down", "pgdown ctrl+f", "move a page down", widget.Motion{HalfPages: 2}),
		move("page-up", "pgup ctrl+b", "move a page up", widget.Motion{HalfPages: -2}),
		{name: "next-view", keys: keys("tab"), help: "go to the next view", scope: everywhere,
			run: onApp(func(a *app) tea.Cmd { return a.showView(a.pages.view + 1) })},
		{name: "previous-view", keys: keys("shift+tab"), help: "go to the previous view", scope: everywhere,
			run: onApp(func(a *app) tea.Cmd { return a.showView(a.pages.view + len(a.pages.views) - 1) })},
		view("1", page.Overview, page.NewOverview),
		view("2", page.Delegations, page.NewDelegations),
		view("3", page.Agents, page.NewAgents),
		view("4", page.Plugins, page.NewPlugins),
		view("5", page.Events, page.NewEvents),
		view("6", page.History, page.NewHistory),
	}
}

// view is the action that goes to a numbered view. Having one gives a page its tab.
func view(key string, kind session.Kind, newView func(*session.Session) session.Page) action {
	return action{name: strings.ToLower(kind.Name), keys: keys(key), help: "go to " + kind.Name, scope: everywhere,
		opens: kind, newView: newView, run: onApp(func(a *app) tea.Cmd { return a.showKind(kind) })}
}

func dashboardActions() []action {
	return []action{
		{name: "context", keys: keys("c"), help: "switch to another hub", scope: everywhere, mode: onHub,
			why: onApp((*app).whyNoContexts), run: onApp((*app).pickContext)},
		{name: "refresh", keys: keys("r ctrl+r"), help: "reconnect now; in History, read again", scope: everywhere, mode: onHub,
			run: onApp((*app).refresh)},
		{name: "status", keys: keys("I"), help: "show the link, the socket and recent messages in full", scope: everywhere,
			opens: page.Sheet, run: onApp((*app).openStatus)},
		{name: "theme", keys: keys("T"), help: "choose a theme", scope: everywhere, run: onApp((*app).pickTheme)},
		{name: "suspend", keys: keys("ctrl+z"), help: "suspend to the shell", scope: everywhere, run: onApp((*app).suspend)},
		{name: "help", keys: keys("?"), help: "show help", scope: everywhere, run: onApp((*app).openHelp)},
		{name: "quit", keys: keys("q"), help: "quit, as ctrl+c does anywhere", scope: everywhere, run: onApp((*app).quit)},
	}
}

func replayActions() []action {
	acts := []action{
		{name: "pause", keys: keys("space p"), help: "pause or play", hint: "pause/play", run: steer(togglePause)},
		{name: "step", keys: keys("."), help: "pause, and play one change", hint: "step", run: steer(Player.Step)},
		{name: "next-attention", keys: keys("!"), help: "jump to the next thing that needed attention", hint: "attention",
			run: steer(Player.NextAttention)},
		{name: "seek-forward", keys: keys("right l"), help: "seek 10 seconds forward", hint: "seek", run: steer(seekBy(shortSeek))},
		{name: "seek-back", keys: keys("left h"), help: "seek 10 seconds back", run: steer(seekBy(-shortSeek))},
		{name: "leap-forward", keys: keys("> shift+right"), help: "seek a twentieth of the recording forward", run: steer(leap(1))},
		{name: "leap-back", keys: keys("< shift+left"), help: "seek a twentieth of the recording back", run: steer(leap(-1))},
		{name: "restart", keys: keys("0"), help: "go to the start", run: steer(rewind)},
		{name: "faster", keys: keys("+ ="), help: "double the speed", hint: "speed", run: steer(scaleSpeed(2))},
		{name: "slower", keys: keys("-"), help: "halve the speed", run: steer(scaleSpeed(0.5))},
	}
	for i := range acts {
		acts[i].scope, acts[i].mode = everywhere, inReplay
	}
	return acts
}
