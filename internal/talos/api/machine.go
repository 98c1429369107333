package api

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// greetingTimeout is how long a machine has to say who it is.
	greetingTimeout = 10 * time.Second
	// mostAddresses bounds the connections to one Node, whose kubelet may list any number of addresses.
	mostAddresses = 8
)

// Machine is a connection to a machine that has answered. It serves one round
// of calls, so that no certificate or broken connection outlives its use.
type Machine struct {
	// Address is where it answered.
	Address netip.Addr
	// NodeID says who answered, which need not be the Node that once had the address.
	NodeID string

	config *Config
	client *client.Client
}

// Request makes one call with the context that it is given.
type Request func(ctx context.Context, talos *client.Client) error

// Reach tries all of the Node's addresses at once, and returns the first machine to answer.
func (c *Config) Reach(ctx context.Context, node *nodes.Node) (*Machine, error) {
	// The machines check the certificate by the real time, whatever our clock says.
	if expiry := c.certificate.Leaf.NotAfter; time.Now().After(expiry) {
		return nil, fmt.Errorf("the talosconfig's certificate expired at %s", text.Time(expiry))
	}
	addresses := Addresses(node)
	if len(addresses) == 0 {
		return nil, errors.New("its Node has no address")
	}
	addresses = addresses[:min(len(addresses), mostAddresses)]

	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	var once sync.Once
	var first *Machine
	errs := make([]error, len(addresses))
	connect.InParallel(addresses, len(addresses), func(i int, address netip.Addr) {
		var machine *Machine
		if machine, errs[i] = c.greet(ctx, address); errs[i] != nil {
			return
		}
		once.Do(func() { first = machine; cancel() })
		if first != machine {
			machine.Close()
		}
	})
	if first == nil {
		return nil, errs[0]
	}
	return first, nil
}

func (c *Config) greet(ctx context.Context, address netip.Addr) (*Machine, error) {
	talos, err := c.newClient(ctx, address)
	if err != nil {
		return nil, err
	}
	machine := &Machine{Address: address, config: c, client: talos}
	err = machine.Call(ctx, func(ctx context.Context, talos *client.Client) error {
		identity, err := safe.StateGetByID[*cluster.Identity](ctx, talos.COSI, cluster.LocalIdentity)
		if err == nil {
			machine.NodeID = identity.TypedSpec().NodeID
		}
		return err
	})
	if err != nil {
		machine.Close()
		return nil, err
	}
	return machine, nil
}

// Call makes one call to the machine.
func (m *Machine) Call(ctx context.Context, request Request) error {
	if len(m.config.endpoints) > 0 {
		return m.Relay(ctx, m.Address, request)
	}
	return m.call(ctx, request)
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
	// A call that we gave up for a faster address says nothing about Talos.
	if err == nil || !errors.Is(ctx.Err(), context.Canceled) {
		m.config.env.Record(outcomeOf(err), time.Since(started))
	}
	return err
}

// Close ends the connection.
func (m *Machine) Close() { _ = m.client.Close() }

func outcomeOf(err error) connect.Outcome {
	switch code := status.Code(err); {
	case code == codes.OK:
		return connect.OutcomeAnswered
	case code == codes.PermissionDenied, code == codes.Unauthenticated, strings.Contains(err.Error(), "remote error: tls:"):
		return connect.OutcomeDenied
	}
	return connect.OutcomeFailed
}
