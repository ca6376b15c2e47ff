package cli

import (
	"context"
	"errors"

	"inflight/client"
	"inflight/internal/local"
)

const giveSocket = "give --socket with a primary's socket, or --operator with a primary's name and key"

var (
	errNoSocket             = errors.New("there is no socket to write through; " + giveSocket)
	errObserversGetExcerpts = errors.New("whole texts and transcripts are for a delegation's initiator and operators, not observers; " + giveSocket)
)

// writer is the one path for writes: a socket, which a private primary may stand behind.
type writer struct {
	*client.Operator
	private *local.Fleet // nil with --socket
}

// writer does not wait for the network.
func (s settings) writer(ctx context.Context) (writer, error) {
	if s.Operator == "" {
		if s.Socket == "" {
			return writer{}, errNoSocket
		}
		return writer{Operator: client.NewOperator(client.OperatorOptions{Socket: s.Socket})}, nil
	}
	endpoint, err := s.operatorEndpoint()
	if err != nil {
		return writer{}, err
	}
	private, err := local.StartOperator(ctx, endpoint, s.Namespace, s.Operator)
	if err != nil {
		return writer{}, err
	}
	return writer{client.NewOperator(client.OperatorOptions{Socket: private.Socket(local.Operator)}), private}, nil
}

func (w writer) close() {
	if w.private != nil {
		w.private.Close()
	}
}
