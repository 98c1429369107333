package api

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/state"
	cosiclient "github.com/cosi-project/runtime/pkg/state/protobuf/client"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/protobuf/proto"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// maxMessageSize is many times the size of a member's entry, and bounds a reply's headers too.
	// For any larger message gRPC takes a buffer of 1 MiB, and hundreds of calls can be under way.
	maxMessageSize = 32 << 10
	// The windows bound what gRPC receives ahead of the reader.
	streamWindow     = 64 << 10
	connectionWindow = 1 << 20
	// maxMessages leaves room for 5,000 machines in each of several registries.
	maxMessages = 20_000
)

// ErrEndless refuses a stream that is longer than any cluster's list.
var ErrEndless = fmt.Errorf("the reply has more than %d entries or %d MiB", maxMessages, connect.MaxReply>>20)

// Client is Talos's client for machines and resources, on a connection of our own.
// The connection that Talos would open receives 2 MiB ahead for each call, whatever options it is given.
type Client struct {
	client.Client
	conn      *grpc.ClientConn
	resources cosiapi.StateClient
}

// newClient returns a client for those sockets, whose hosts the machines' server certificates name. It connects at the first call.
func (c *Config) newClient(sockets []string) (*Client, error) {
	// A fixed list replaces gRPC's own lookups, which would bypass the dialer. The first
	// endpoint to connect then takes all calls, so they share one view of the network.
	var fixed resolver.State
	for _, socket := range sockets {
		host, _, _ := net.SplitHostPort(socket)
		fixed.Addresses = append(fixed.Addresses, resolver.Address{Addr: socket, ServerName: host})
	}
	lookup := manual.NewBuilderWithScheme("dns")
	lookup.InitialState(fixed)

	dial := c.env.Dial
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: c.authority, Certificates: []tls.Certificate{c.certificate}}
	conn, err := grpc.NewClient("dns:///"+sockets[0],
		grpc.WithTransportCredentials(credentials.NewTLS(tlsConfig)),
		grpc.WithResolvers(lookup),
		grpc.WithContextDialer(func(ctx context.Context, socket string) (net.Conn, error) { return dial(ctx, "tcp", socket) }),
		grpc.WithPerRPCCredentials(runtimeHeader{}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)),
		grpc.WithMaxHeaderListSize(maxMessageSize),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithChainStreamInterceptor(boundStream),
	)
	if err != nil {
		return nil, err
	}
	resources := cosiapi.NewStateClient(conn)
	return &Client{
		Client: client.Client{
			MachineClient: machineapi.NewMachineServiceClient(conn),
			COSI:          state.WrapCore(cosiclient.NewAdapter(resources)),
		},
		conn:      conn,
		resources: resources,
	}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// runtimeHeader is the header that Talos's own client sends with each call.
type runtimeHeader struct{}

func (runtimeHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"runtime": "Talos"}, nil
}

func (runtimeHeader) RequireTransportSecurity() bool { return true }

func boundStream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, err
	}
	return &boundedStream{ClientStream: stream}, nil
}

type boundedStream struct {
	grpc.ClientStream
	messages, bytes int
}

func (s *boundedStream) RecvMsg(into any) error {
	if err := s.ClientStream.RecvMsg(into); err != nil {
		return err
	}
	s.messages++
	if message, ok := into.(proto.Message); ok {
		s.bytes += proto.Size(message)
	}
	if s.messages > maxMessages || s.bytes > connect.MaxReply {
		return ErrEndless
	}
	return nil
}
