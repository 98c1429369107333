package api

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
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
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// greetingTimeout is how long a machine has to say who it is.
	greetingTimeout = 10 * time.Second
	// mostAddresses bounds the connections to one Node, whose kubelet may list any number of addresses.
	mostAddresses = 8
	// headStart is how long a Node's own addresses are tried before the endpoints are too.
	headStart = time.Second
)

// Machine is a connection to a machine that has answered. It serves one round
// of calls, so that no certificate or broken connection outlives its use.
type Machine struct {
	// Address is where it answered. It is the zero one for an endpoint that answered for itself.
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

// Reach tries all of the Node's addresses at once, and returns the first machine to answer. It then tries them through the
// endpoints, which may be those of the workstation that made the talosconfig, and out of a pod's reach.
func (c *Config) Reach(ctx context.Context, node *nodes.Node) (*Machine, error) {
	addresses := Addresses(node)
	if len(addresses) == 0 {
		return nil, errors.New("its Node has no address")
	}
	var direct, relayed []*Machine
	for _, address := range addresses[:min(len(addresses), mostAddresses)] {
		direct = append(direct, &Machine{Address: address, config: c})
		if c.HasEndpoints() {
			relayed = append(relayed, &Machine{Address: address, config: c, relayed: true})
		}
	}
	return c.firstToAnswer(ctx, direct, relayed)
}

// HasEndpoints says whether the talosconfig names any but the in-cluster Service.
func (c *Config) HasEndpoints() bool { return len(c.endpoints) > 0 }

// ReachEndpoint returns the first endpoint to answer for itself.
func (c *Config) ReachEndpoint(ctx context.Context) (*Machine, error) {
	return c.firstToAnswer(ctx, []*Machine{{config: c}}, nil)
}

func (c *Config) firstToAnswer(ctx context.Context, preferred, fallbacks []*Machine) (*Machine, error) {
	// The machines check the certificate by the real time, whatever our clock says.
	if expiry := c.certificate.Leaf.NotAfter; time.Now().After(expiry) {
		return nil, fmt.Errorf("the talosconfig's certificate expired at %s", text.Time(expiry))
	}
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	ahead, endHeadStart := context.WithTimeout(ctx, headStart)
	defer endHeadStart()
	var first atomic.Pointer[Machine]
	var failed atomic.Int32
	all := slices.Concat(preferred, fallbacks)
	errs, started := make([]error, len(all)), time.Now()
	connect.InParallel(all, len(all), func(i int, machine *Machine) {
		if i >= len(preferred) {
			if <-ahead.Done(); first.Load() != nil {
				return
			}
		}
		switch errs[i] = machine.greet(ctx); {
		case errs[i] != nil && int(failed.Add(1)) == len(preferred):
			endHeadStart()
		case errs[i] != nil:
		case first.CompareAndSwap(nil, machine):
			cancel()
		default:
			machine.Close()
		}
	})
	var err error
	if first.Load() == nil {
		// A fallback's error is that of the path which the user has set up.
		err = errs[len(preferred)%len(all)]
	}
	c.env.Record(outcomeOf(err), time.Since(started))
	return first.Load(), err
}

func (m *Machine) greet(ctx context.Context) (err error) {
	sockets := m.config.endpoints
	if m.Address.IsValid() && !m.relayed {
		sockets = []string{Socket(m.Address)}
	}
	if m.client, err = m.config.newClient(sockets); err != nil {
		return err
	}
	if m.NodeID, err = m.identity(m.own(ctx)); err != nil {
		m.Close()
	}
	return err
}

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
	addresses := Addresses(node)
	var answered atomic.Bool
	connect.InParallel(addresses[:min(len(addresses), mostAddresses)], mostAddresses, func(_ int, address netip.Addr) {
		if nodeID, _ := m.identity(client.WithNode(ctx, address.String())); node.MachineID != "" && MachineID(nodeID) == node.MachineID {
			answered.Store(true)
		}
	})
	return answered.Load()
}

// own makes a call go to this machine.
func (m *Machine) own(ctx context.Context) context.Context {
	if m.relayed {
		return client.WithNode(ctx, m.Address.String())
	}
	return ctx
}

// Call makes one call to the machine.
func (m *Machine) Call(ctx context.Context, request Request) error {
	return m.call(m.own(ctx), request)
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
