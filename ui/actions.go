package ui

import (
	"slices"
	"strconv"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model/wire"
)

// actions returns the table that drives dispatch, the footer, help, read-only mode, remapping
// and the key reference. The footer takes its hints in this order, as far as they fit.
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

func writeActions() []action {
	acts := []action{
		{name: "approve", keys: keys("a"), help: "approve what a held delegation asks", hint: "approve",
			scope: onWork, offered: (*app).onHeld, why: whyNotDecide(wire.ActApprove), run: decide(wire.ActApprove)},
		{name: "deny", keys: keys("d"), help: "deny what a held delegation asks", hint: "deny",
			scope: onWork, offered: (*app).onHeld, why: whyNotDecide(wire.ActDeny), run: decide(wire.ActDeny)},
		{name: "new", keys: keys("n"), help: "start a delegation", hint: "new",
			scope: everywhere &^ inSearch, offered: (*app).outsideHistory, why: (*app).whyNotSpawn, run: (*app).newDelegation},
		{name: "cancel", keys: keys("x"), help: "cancel the marked delegations, or this one", hint: "cancel",
			scope: onWork, offered: (*app).outsideHistory, why: (*app).whyNotCancel, run: (*app).cancel},
		{name: "retry", keys: keys("R"), help: "start it again from its whole prompt", hint: "retry",
			scope: onWork, offered: (*app).outsideHistory, why: (*app).whyNotRetry, run: (*app).retry},
		{name: "cordon", keys: keys("C"), help: "give this worker no new work", hint: "cordon",
			scope: inAgents | inPlugins, offered: (*app).onUncordoned, why: whyNotCordon(wire.ActCordon), run: cordon(wire.ActCordon)},
		{name: "uncordon", keys: keys("U"), help: "let this worker take work again", hint: "uncordon",
			scope: inAgents | inPlugins, offered: (*app).onCordoned, why: whyNotCordon(wire.ActUncordon), run: cordon(wire.ActUncordon)},
	}
	for i := range acts {
		acts[i].writes, acts[i].choosesRow = true, acts[i].scope == onWork
	}
	return acts
}

func lookActions() []action {
	return []action{
		{name: "open", keys: keys("enter"), help: "open details, or drill down from a row to its work", hint: "details",
			scope: inLists &^ inAgents, choosesRow: true, why: (*app).whyNoRow, run: (*app).openRow},
		{name: "work", keys: keys("enter"), help: "list this agent's work", hint: "its work",
			scope: inAgents, why: (*app).whyNoRow, run: (*app).openWork},
		{name: "inspect", keys: keys("i"), help: "open this agent's details", hint: "details",
			scope: inAgents, why: (*app).whyNoRow, run: (*app).openRow},
		{name: "parent", keys: keys("enter"), help: "open the parent, or the original of a retry", hint: "parent",
			scope: inDetail, offered: (*app).hasParent, why: (*app).whyNoParent, run: (*app).openParent},
		{name: "next-match", keys: keys("n enter"), help: "go to the next match", hint: "next", scope: inSearch, run: nextMatch(1)},
		{name: "previous-match", keys: keys("N"), help: "go to the previous match", hint: "previous", scope: inSearch, run: nextMatch(-1)},
		{name: "back", keys: keys("esc"), help: "clear the message, marks, filter or search; then go back", hint: "back",
			scope: everywhere, offered: (*app).canGoBack, run: (*app).back},
		{name: "filter", keys: keys("/"), help: "filter the list", hint: "filter", scope: inLists, run: (*app).startFilter},
		{name: "search", keys: keys("/"), help: "search the text", hint: "search", scope: inText, run: (*app).startSearch},
		{name: "follow", keys: keys("f"), help: "pause the events, or follow them again", hint: "pause/follow",
			scope: inEvents, run: (*app).toggleFollow},
		{name: "range", keys: keys("t"), help: "choose the time range", hint: "range", scope: inHistory, run: (*app).pickRange},
		{name: "show", keys: keys("v"), help: "show delegations, agent statistics or notes", hint: "stats/notes",
			scope: inHistory, run: (*app).nextHistoryView},
		{name: "older", keys: keys("]"), help: "go to the next, older page", hint: "older",
			scope: inHistory, why: (*app).whyNoOlder, run: turnPage(1)},
		{name: "newer", keys: keys("["), help: "go to the previous, newer page", hint: "newer",
			scope: inHistory, offered: (*app).hasNewer, why: (*app).whyNoNewer, run: turnPage(-1)},
		{name: "mark", keys: keys("space"), help: "mark or unmark this delegation", hint: "mark",
			scope: inDelegations, mode: onHub, choosesRow: true, why: (*app).whyNotMark, run: (*app).toggleMark},
		{name: "mark-all", keys: keys("A ctrl+a"), help: "mark every live delegation that the filter matches",
			scope: inDelegations, mode: onHub, run: (*app).markAll},
		{name: "copy", keys: keys("y"), help: "copy the name, or in details the result", hint: "copy",
			scope: everywhere, why: (*app).whyNoCopy, run: (*app).copyFirst},
		{name: "copy-other", keys: keys("Y"), help: "choose what to copy", scope: everywhere, why: (*app).whyNoCopy, run: (*app).pickCopy},
		{name: "sort", keys: keys("s"), help: "sort by a column", hint: "sort",
			scope: inDelegations | inAgents | inPlugins | inHistory, why: (*app).whyNoSort, run: (*app).pickSort},
		{name: "reverse", keys: keys("S"), help: "reverse the sort",
			scope: inDelegations | inAgents | inPlugins | inHistory, why: (*app).whyNoSort, run: (*app).reverseSort},
		{name: "tree", keys: keys("t"), help: "show children under their parents, or flat", hint: "tree",
			scope: inDelegations, run: (*app).toggleTree},
		{name: "save", keys: keys("e"), help: "save this view as JSON or CSV", hint: "save", scope: everywhere &^ inSearch,
			offered: (*app).canSave, why: (*app).whyNoSave, run: (*app).pickSave},
	}
}

var motions = map[string]motion{
	"down": {lines: 1}, "up": {lines: -1}, "top": {ends: -1}, "bottom": {ends: 1},
	"half-down": {halfPages: 1}, "half-up": {halfPages: -1}, "page-down": {halfPages: 2}, "page-up": {halfPages: -2},
}

func moveActions() []action {
	move := func(name, names, help string) action {
		return action{name: name, keys: keys(names), help: help, scope: everywhere, run: func(a *app) tea.Cmd {
			a.page().move(motions[name])
			return nil
		}}
	}
	acts := []action{
		move("down", "j down", "move down"),
		move("up", "k up", "move up"),
		move("top", "g home", "go to the top"),
		move("bottom", "G end", "go to the bottom"),
		move("half-down", "ctrl+d", "move half a page down"),
		move("half-up", "ctrl+u", "move half a page up"),
		move("page-down", "pgdown ctrl+f", "move a page down"),
		move("page-up", "pgup ctrl+b", "move a page up"),
		{name: "next-view", keys: keys("tab"), help: "go to the next view", scope: everywhere,
			run: func(a *app) tea.Cmd { return a.showView(a.session.view + 1) }},
		{name: "previous-view", keys: keys("shift+tab"), help: "go to the previous view", scope: everywhere,
			run: func(a *app) tea.Cmd { return a.showView(a.session.view + len(viewNames) - 1) }},
	}
	for i, title := range viewNames {
		acts = append(acts, action{name: viewAction(i), keys: keys(strconv.Itoa(i + 1)), help: "go to " + title,
			scope: everywhere, run: func(a *app) tea.Cmd { return a.showView(i) }})
	}
	return acts
}

func dashboardActions() []action {
	return []action{
		{name: "context", keys: keys("c"), help: "switch to another hub", scope: everywhere, mode: onHub,
			why: (*app).whyNoContexts, run: (*app).pickContext},
		{name: "refresh", keys: keys("r ctrl+r"), help: "reconnect now; in History, read again", scope: everywhere, mode: onHub,
			run: (*app).refresh},
		{name: "status", keys: keys("I"), help: "show the link, the socket and recent messages in full", scope: everywhere,
			run: (*app).openStatus},
		{name: "theme", keys: keys("T"), help: "choose a theme", scope: everywhere, run: (*app).pickTheme},
		{name: "suspend", keys: keys("ctrl+z"), help: "suspend to the shell", scope: everywhere,
			run: func(*app) tea.Cmd { return tea.Suspend }},
		{name: "help", keys: keys("?"), help: "show help", scope: everywhere, run: (*app).openHelp},
		{name: "quit", keys: keys("q"), help: "quit, as ctrl+c does anywhere", scope: everywhere, run: (*app).quit},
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

func viewAction(view int) string { return strings.ToLower(viewNames[view]) }
