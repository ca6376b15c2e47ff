package socket

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/openrpctest"
	"inflight/model/wire"
)

// Each op, and the replies that it has beside an error.
var ops = []struct {
	request wire.SocketRequest
	replies []wire.SocketReply
}{
	{wire.SpawnOp{}, []wire.SocketReply{wire.SpawnedReply{}}},
	{wire.AwaitOp{}, []wire.SocketReply{wire.TerminalReply{}}},
	{wire.CheckOp{}, []wire.SocketReply{wire.RunningReply{}, wire.TerminalReply{}, wire.PendingReply{}}},
	{wire.CancelOp{}, []wire.SocketReply{wire.CancelledReply{}}},
	{wire.ListAgentsOp{}, []wire.SocketReply{wire.AgentsReply{}}},
	{wire.DiscoverOp{}, []wire.SocketReply{wire.DocumentReply{}}},
	{wire.InfoOp{}, []wire.SocketReply{wire.InfoReply{}}},
	{wire.ActOp{}, []wire.SocketReply{wire.ActedReply{}}},
	{wire.SendOp{}, []wire.SocketReply{wire.SentReply{}}},
	{wire.RecallOp{}, []wire.SocketReply{wire.WholeReply{}}},
	{wire.TranscriptOp{}, []wire.SocketReply{wire.TranscriptReply{}}},
	{wire.PluginAddOp{}, []wire.SocketReply{wire.RevisionReply{}}},
	{wire.PluginRemoveOp{}, []wire.SocketReply{wire.RevisionReply{}}},
	{wire.PluginReloadOp{}, []wire.SocketReply{wire.RevisionReply{}}},
}

func TestDiscoverReturnsTheFileByteForByte(t *testing.T) {
	file, err := os.ReadFile("openrpc.json")
	testkit.Must(t, err)
	served, err := Discover(t.Context(), serve(t, Options{}, echo).Path())
	testkit.Must(t, err)
	if served != string(file) {
		t.Fatal("the served document differs from openrpc.json")
	}
}

func TestTheDocumentDescribesEveryOpAndField(t *testing.T) {
	document, err := openrpctest.Parse([]byte(Document))
	testkit.Must(t, err)
	var served []wire.Method
	for _, op := range ops {
		served = append(served, op.request.Op())
		testkit.Must(t, document.Params(op.request.Op(), op.request))
		for _, reply := range append(op.replies, wire.ErrorReply{}) {
			full := reflect.New(reflect.TypeOf(reply)).Elem()
			fieldguard.Fill(full)
			filled, _ := reflect.TypeAssert[wire.SocketReply](full)
			testkit.Must(t, document.Component(full.Type().Name(), reply, "kind"), document.Accepts(op.request.Op(), encodeReply(filled)))
		}
	}
	testkit.Must(t, document.Methods(served...))
}

// An op is served from the day that wire can parse it, so wire's source is the list to check.
func TestNoOpIsMissingFromTheTable(t *testing.T) {
	source, err := parser.ParseFile(token.NewFileSet(), "../../../model/wire/socket_codec.go", nil, 0)
	testkit.Must(t, err)
	var declared, listed []string
	for _, declaration := range source.Decls {
		if method, ok := declaration.(*ast.FuncDecl); ok && method.Name.Name == "Op" {
			declared = append(declared, fmt.Sprint(method.Recv.List[0].Type))
		}
	}
	for _, op := range ops {
		listed = append(listed, reflect.TypeOf(op.request).Name())
	}
	if !slices.Equal(slices.Sorted(slices.Values(declared)), slices.Sorted(slices.Values(listed))) {
		t.Fatalf("wire has %v\nthe table has %v", declared, listed)
	}
}

func TestTheDocumentStatesTheRealLimits(t *testing.T) {
	for _, want := range []string{fmt.Sprintf("At most %d,", wire.MaxDeadlineSecs), fmt.Sprintf("at most %d bytes", wire.MaxFrameBytes)} {
		if !strings.Contains(Document, want) {
			t.Errorf("the document lacks %s", want)
		}
	}
}
