package work

import (
	"time"

	"inflight/internal/config"
	"inflight/model/wire"
)

// fillAssignment writes the worker into the record, and changes nothing else.
func (m *Machine) fillAssignment(e *entry, worker *Peer) {
	_ = e.Move(e.Attempt(), wire.StateRunning, m.stamp()) // it is live
	e.To, e.ToInstance, e.ServedBy = worker.id, worker.instance, worker.row.Registration
	e.Custody.Worker, e.Custody.WorkerGrace = worker.proof, m.promisedGrace(worker)
	if e.Detached {
		e.Deadline = m.stamp().Shifted(e.runTime())
	}
	if worker.has(wire.FeatureProgress) {
		e.Phase, e.LastActivity = wire.PhaseStarting, m.stamp() // so that a worker that never reports counts as silent
	}
}

// occupy takes one of the worker's slots and one of the hub's.
func (m *Machine) occupy(e *entry, worker *Peer) {
	e.worker = worker
	worker.serving.add(e)
	m.Capacity.inFlight++
	m.rerank(worker)
}

// vacate frees them.
func (m *Machine) vacate(e *entry) {
	worker := e.worker
	e.worker = nil
	delete(worker.serving, e)
	m.queue.rescan = m.queue.rescan || m.Capacity.full()
	m.Capacity.inFlight--
	m.rerank(worker)
}

func (m *Machine) assignmentFrame(e *entry, worker *Peer) []byte {
	assignment := wire.Assignment{
		Attempt:     e.Attempt(),
		Prompt:      e.Whole.Request.Prompt,
		Deadline:    e.Deadline,
		From:        e.From,
		Chain:       e.Chain,
		Placement:   e.Placement,
		Budget:      e.Budget,
		MayInitiate: worker.has(wire.FeatureInitiate) && m.rules.AllowWorkerInitiation && len(e.Chain) < m.rules.MaxDepth,
	}
	if worker.has(wire.FeatureTalk) {
		assignment.MayAsk = !m.rules.MetadataOnly // an operator could not read the question
		if e.Follows != (wire.Ref{}) {
			assignment.Follows, assignment.Resume = e.Follows, e.Custody.Session
		}
	}
	if worker.proven() {
		assignment.Boot = e.Boot
		if e.Detached {
			assignment.RunSecs = e.DeadlineSecs
		}
	}
	return encodeCall(m.NextCall(), wire.MethodDelegate, assignment)
}

func (m *Machine) sendAssignment(e *entry, frame []byte) {
	m.send(e.worker, Outgoing{Kind: Call, Frame: frame, claim: claimAssigned, about: e})
	m.forward(e, e.Custody.Messages...)
}

// sizeIfQueued returns at least the size of the assignment that work with no worker will need,
// or 0 when that is sure to fit.
func (m *Machine) sizeIfQueued(e *entry, worker *Peer) int {
	const longestEscape, workerFields = 6, 16 << 10
	if worker != nil || e.PromptBytes*longestEscape < wire.MaxFrameBytes/2 {
		return 0
	}
	return len(m.assignmentFrame(e, &Peer{})) + workerFields
}

// runTime is how long detached work may run.
func (r *Record) runTime() time.Duration { return config.Seconds(r.DeadlineSecs).Duration() }
