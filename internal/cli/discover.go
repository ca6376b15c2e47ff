package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"inflight/internal/hub"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func discoverCommand() *cobra.Command {
	var flags hubFlags
	command := &cobra.Command{
		Use:   "discover [hub|socket]",
		Short: "Print the OpenRPC document of the hub or the socket",
		Long: `Print the OpenRPC document of the hub or the local socket, byte for byte: the one in this
program or, with --url, --socket or --context, the one that a running peer answers with.`,
		Example: `  inflight discover hub
  inflight discover socket --socket ~/.openab/run/agent.sock`,
		ValidArgs: []string{"hub", "socket"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) error {
			changed := c.Flags().Changed
			discover, live := hubDocument, changed("url")
			document := string(hub.Document())
			if len(args) == 1 && args[0] == "socket" || len(args) == 0 && changed("socket") && !live {
				discover, live, document = socketDocument, changed("socket"), socket.Document
			}
			if live || changed("context") {
				s, err := flags.settings()
				if err != nil {
					return err
				}
				if document, err = discover(c.Context(), s); err != nil {
					return err
				}
			}
			_, err := io.WriteString(c.OutOrStdout(), document)
			return err
		},
	}
	flags.register(command)
	return command
}

func hubDocument(ctx context.Context, s settings) (string, error) {
	endpoint, err := s.observerEndpoint()
	if err != nil {
		return "", err
	}
	session, err := hubclient.Dial(ctx, hubclient.Options{
		Endpoint: endpoint,
		Register: wire.Register{Namespace: s.Namespace, Name: s.Name, Type: wire.Observer, InstanceID: "inflight-discover"},
	})
	if err != nil {
		return "", err
	}
	session.Close() // the document came with the handshake
	if session.Document == nil {
		return "", errors.New("the hub refuses rpc.discover: it is a stock OpenAB hub, which speaks v1 only")
	}
	return string(session.Document), nil
}

func socketDocument(ctx context.Context, s settings) (string, error) {
	if s.Socket == "" {
		return "", errors.New("the context has no socket; give --socket")
	}
	return socket.Discover(ctx, s.Socket)
}
