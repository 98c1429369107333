package api

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/protobuf/proto"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	largestMessage = 1 << 20
	// mostMessages leaves room for 5,000 machines in each of several registries.
	mostMessages = 20_000
)

// newClient returns a client for those sockets, whose hosts the machines' server certificates name. It connects at the first call.
func (c *Config) newClient(ctx context.Context, sockets []string) (*client.Client, error) {
	// In place of gRPC's own lookups, which would bypass the dialer. The first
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
	return client.New(ctx,
		client.WithEndpoints(sockets[0]),
		client.WithTLSConfig(&tls.Config{MinVersion: tls.VersionTLS12, RootCAs: c.authority, Certificates: []tls.Certificate{c.certificate}}),
		client.WithGRPCDialOptions(
			grpc.WithResolvers(lookup),
			grpc.WithContextDialer(func(ctx context.Context, socket string) (net.Conn, error) { return dial(ctx, "tcp", socket) }),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestMessage)),
			grpc.WithChainStreamInterceptor(boundStream),
		))
}

func boundStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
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
	if s.messages > mostMessages || s.bytes > connect.MaxReply {
		return fmt.Errorf("the reply has more than %d entries or %d MiB", mostMessages, connect.MaxReply>>20)
	}
	return nil
}
