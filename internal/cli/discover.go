package cli

import (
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
			discover, live := flags.hubDocument, changed("url")
			document := string(hub.Document())
			if len(args) == 1 && args[0] == "socket" || len(args) == 0 && changed("socket") && !live {
				discover, live, document = flags.socketDocument, changed("socket"), socket.Document
			}
			var err error
			if live || changed("context") {
				if document, err = discover(c); err != nil {
					return err
				}
			}
			_, err = io.WriteString(c.OutOrStdout(), document)
			return err
		},
	}
	flags.register(command)
	return command
}

func (f *hubFlags) hubDocument(c *cobra.Command) (string, error) {
	s, err := f.settings()
	if err != nil {
		return "", err
	}
	endpoint, err := s.observerEndpoint()
	if err != nil {
		return "", err
	}
	session, err := hubclient.Dial(c.Context(), hubclient.Options{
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

func (f *hubFlags) socketDocument(c *cobra.Command) (string, error) {
	s, err := f.settings()
	if err != nil {
		return "", err
	}
	if s.Socket == "" {
		return "", errors.New("the context has no socket; give --socket")
	}
	return socket.Discover(c.Context(), s.Socket)
}
