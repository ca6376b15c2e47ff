package cli

import (
	"context"
	"errors"

	"inflight/client"
	"inflight/internal/local"
	"inflight/model"
)

var errNoSocket = errors.New("there is no socket to write through; give --socket with a primary's socket, or --operator with a primary's name and key")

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

// writingSettings are the settings of a command that writes.
func (f *hubFlags) writingSettings() (settings, error) {
	s, err := f.settings()
	if err == nil && s.ReadOnly {
		err = errors.New("read-only: --read-only, or read_only in the context, forbids this")
	}
	return s, err
}

// write loads the fleet and hands it to use, with a socket that is known to lead to the same hub.
func (s settings) write(ctx context.Context, use func(reading, *client.Operator, model.Access) error) error {
	if _, err := s.observerEndpoint(); err != nil {
		return err
	}
	w, err := s.writer(ctx)
	if err != nil {
		return err
	}
	defer w.close()
	if w.private != nil {
		if err := w.private.Connected(ctx); err != nil {
			return err
		}
	}
	return s.read(ctx, func(r reading) error {
		access := w.Access(ctx)
		if err := r.CanWrite(access); err != nil {
			return err
		}
		return use(r, w.Operator, access)
	})
}
