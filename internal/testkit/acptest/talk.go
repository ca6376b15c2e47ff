package acptest

import (
	"encoding/json"
	"os"
)

// SessionFile is where an agent that can resume files its session, within its directory.
const SessionFile = ".acptest-session"

func (a *agent) sessionCapabilities() object {
	if a.has(Resumes) {
		return object{"resume": object{}}
	}
	return object{}
}

func (a *agent) fileSession() error {
	if !a.has(Resumes) && !a.has(Loads) {
		return nil
	}
	return os.WriteFile(SessionFile, []byte(sessionID), 0o600)
}

func (a *agent) resume(m message) {
	if filed, _ := os.ReadFile(SessionFile); string(filed) != m.Params.SessionID {
		a.refuse(m, -32002, "Session not found")
		return
	}
	if m.Method == "session/load" {
		a.finish(a.begin("edit", "An edit of long ago"), "completed")
		a.say("A reply of long ago")
	}
	a.seen.Resumed, a.seen.Cwd, a.seen.MCPServers = true, m.Params.Cwd, m.Params.MCPServers
	a.answer(m, object{})
}

func (a *agent) steer(m message) {
	if !a.inTurn.Load() {
		a.answer(m, object{"outcome": "promptRequired"})
		return
	}
	a.steered <- m.Params.Prompt[0].Text
	a.answer(m, object{"outcome": "injected"})
}

func (a *agent) awaitSteering() error {
	select {
	case text := <-a.steered:
		a.say("steered: " + text + "\n")
		return nil
	case <-a.cancelled:
		return cancelled
	}
}

func (a *agent) question(params string) {
	a.send(object{"id": "question", "method": "elicitation/create", "params": json.RawMessage(params)})
	var response struct{ Result json.RawMessage }
	_ = json.Unmarshal(<-a.responses, &response) // what cannot be read is shown as no answer
	a.say("answer: " + string(response.Result))
}
