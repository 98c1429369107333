package api

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Machine is a connection to a machine that has answered. It serves one round
// of calls, so that no certificate or broken connection outlives its use.
type Machine struct {
	// Address is where the machine answered. It is the zero Addr for an endpoint that answered for itself.
	Address netip.Addr
	// NodeID says who answered, which need not be the Node that once had the address.
	NodeID string

	config *Config
	client *Client
	// relayed is true if the connection is to an endpoint, which passes the calls on to Address.
	relayed bool
}

// Request makes one call with the context that it is given.
type Request func(ctx context.Context, talos *Client) error

func (m *Machine) identity(ctx context.Context) (string, error) {
	identity, err := safe.StateGetByID[*cluster.Identity](ctx, m.client.COSI, cluster.LocalIdentity)
	if err != nil {
		return "", err
	}
	return identity.TypedSpec().NodeID, nil
}

// AnswersAs says whether, asked through this machine, one of the Node's addresses answers with the Node's machineID.
// Silence is what a dead Node is expected to give, so it does not count as a failed call.
func (m *Machine) AnswersAs(ctx context.Context, node *nodes.Node) bool {
	var answered atomic.Bool
	connect.InParallel(addressesToTry(node), maxAddresses, func(_ int, address netip.Addr) {
		nodeID, _ := m.identity(client.WithNode(ctx, address.String()))
		if node.MachineID != "" && MachineID(nodeID) == node.MachineID {
			answered.Store(true)
		}
	})
	return answered.Load()
}

// routeToSelf makes a call go to this machine, even if the connection is to an endpoint.
func (m *Machine) routeToSelf(ctx context.Context) context.Context {
	if m.relayed {
		return client.WithNode(ctx, m.Address.String())
	}
	return ctx
}

// Call makes one call to the machine.
func (m *Machine) Call(ctx context.Context, request Request) error {
	return m.call(m.routeToSelf(ctx), request)
}

// Relay has the other end of the connection pass one call on to the machine at that address.
func (m *Machine) Relay(ctx context.Context, to netip.Addr, request Request) error {
	return m.call(client.WithNode(ctx, to.String()), request)
}

func (m *Machine) call(ctx context.Context, request Request) error {
	bounded, cancel := context.WithTimeout(ctx, connect.CallTimeout)
	defer cancel()
	started := time.Now()
	err := request(bounded, m.client)
	// A call that we gave up ourselves says nothing about Talos.
	givenUp := err != nil && errors.Is(ctx.Err(), context.Canceled)
	if !givenUp {
		m.config.env.Record(outcomeOf(err), time.Since(started))
	}
	return err
}

// Close ends the connection.
func (m *Machine) Close() { _ = m.client.Close() }

func outcomeOf(err error) connect.Outcome {
	switch status.Code(err) {
	case codes.OK:
		return connect.OutcomeAnswered
	case codes.PermissionDenied, codes.Unauthenticated:
		return connect.OutcomeDenied
	}
	if strings.Contains(err.Error(), "remote error: tls:") {
		// The machine has refused our certificate in the handshake, for which gRPC has no code.
		return connect.OutcomeDenied
	}
	return connect.OutcomeFailed
}
