package wire

// OpSend is the socket op that gives live work a message. A socket that offers it takes follow-ups too.
const OpSend Method = "send"

// FeatureTalk declares that a worker takes x/message, Assignment.Resume, Assignment.MayAsk and Decision.Answer.
const FeatureTalk Feature = "talk"

// MaxMessageBytes is the longest text of a [Send].
const MaxMessageBytes = 32 << 10

// ErrorCannotResume is the failure of a follow-up whose agent could not take up its earlier session.
const ErrorCannotResume ErrorKind = "cannot_resume"

// MessageID numbers the messages of one attempt, from 1.
type MessageID uint64

// Send is a message for live work. The hub refuses it with [CodeTooLate] once the attempt has ended.
type Send struct {
	Ref  Ref    `json:"ref"`
	Text string `json:"text"`
	User string `json:"user,omitzero"` // set by the runtime from the socket's peer
}

// Sent says that the hub has committed a message. [Detail.Messages] says what becomes of it.
type Sent struct {
	Message MessageID `json:"message"`
}

// Delivery says how far a message has got.
type Delivery string

// The states of a message. The first two are those of live work.
const (
	DeliveryStored      Delivery = "stored"      // the hub has it, and no worker has said that it does
	DeliveryWaiting     Delivery = "waiting"     // the worker has it, until the agent can take it
	DeliveredInPrompt   Delivery = "in_prompt"   // it followed the prompt, since the agent had not begun
	DeliveredInTurn     Delivery = "steered"     // into the running turn
	DeliveredAsTurn     Delivery = "next_turn"   // as a turn of its own
	DeliveryFailed      Delivery = "undelivered" // the work ended first
	DeliveryUnconfirmed Delivery = "unconfirmed" // the work ended, and the worker has not said whether the agent got it
)

// Delivered reports whether the agent was given the message.
func (d Delivery) Delivered() bool {
	return d == DeliveredInPrompt || d == DeliveredInTurn || d == DeliveredAsTurn
}

// Pending reports whether the message is still on its way.
func (d Delivery) Pending() bool { return d == DeliveryStored || d == DeliveryWaiting }

// Receipt is what has become of one message.
type Receipt struct {
	ID        MessageID `json:"id"`
	Delivery  Delivery  `json:"delivery"`
	Delivered Time      `json:"delivered,omitzero"`
}

// Message is an operator's message, as a [Detail] lists it.
type Message struct {
	Receipt
	Actor     Actor  `json:"actor"`
	Text      string `json:"text,omitzero"`
	TextBytes int    `json:"text_bytes"` // of the whole text, of which Text may be an excerpt
}

// Talk is the part of a row that says how its agent can be talked to, and how that has gone.
type Talk struct {
	Follows   Ref  `json:"follows,omitzero"`   // the attempt whose session it continues
	Steers    bool `json:"steers,omitzero"`    // its agent takes messages in the middle of a turn
	Resumable bool `json:"resumable,omitzero"` // a follow-up can continue its session
	Asking    bool `json:"asking,omitzero"`    // it is held on a question

	LastMessage Receipt `json:"last_message,omitzero"`
}

// AgentSession is what a worker needs to take an agent's session up again. Only workers are shown it.
type AgentSession struct {
	ID     string  `json:"id"`
	Host   string  `json:"host,omitzero"`
	Dir    string  `json:"dir"`
	Branch string  `json:"branch,omitzero"` // of its worktree
	Cost   float64 `json:"cost,omitzero"`   // of the whole session so far, which is how agents report it
}

// Conversation is the part of a [Report] that concerns talk.
type Conversation struct {
	Steers   bool         `json:"steers,omitzero"`
	Session  AgentSession `json:"session,omitzero"`  // once it has been prompted, if the agent can resume one
	Receipts []Receipt    `json:"receipts,omitzero"` // of the latest messages
}

// Addressed takes the place of an [Act] in the [Note] of a message or a follow-up, because released
// readers refuse a frame with a kind of act that they do not know.
type Addressed struct {
	Ref      Ref    `json:"ref"`
	User     string `json:"user,omitzero"`
	FollowUp Ref    `json:"follow_up,omitzero"` // the attempt that it started
}

type (
	// SendOp sends a message to live work. → [SentReply]
	SendOp struct{ Send }
	// SentReply says that the hub has the message.
	SentReply struct{ Sent }
)
