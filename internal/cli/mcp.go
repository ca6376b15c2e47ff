package cli

import (
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"inflight/internal/mcp"
)

func mcpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the delegation tools to an MCP client over stdio",
		Long: `Serve spawn_agent, check_delegation, list_agents and cancel_delegation to an MCP client
over stdio, through a primary's socket. The client starts this command; it needs no key.

Where the hub's policy lets a worker delegate, the worker gives its agents these tools itself.`,
		Example: `  # in an MCP client's settings
  {"mcpServers": {"inflight": {"command": "inflight", "args": ["mcp", "--socket", "/home/me/.openab/run/agent.sock"]}}}`,
		Args: cobra.NoArgs,
	}
	at := addSocketFlag(command, "the primary's")
	command.RunE = func(c *cobra.Command, _ []string) error {
		path, err := at.path()
		if err != nil {
			return err
		}
		return mcp.NewServer(mcp.Options{Socket: path, Token: agentCaller().Token}).Run(c.Context(), &sdk.StdioTransport{})
	}
	return command
}
