package api

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// greetingTimeout is how long a machine has to say who it is.
	greetingTimeout = 10 * time.Second
	// maxAddresses bounds the connections to one Node, whose kubelet may list any number of addresses.
	maxAddresses = 8
	// headStart is how long a Node's own addresses are tried before the endpoints are too.
	headStart = time.Second
)

// Reach tries all of the Node's addresses at once, and returns the first machine to answer. It then tries them through the
// endpoints, which may be those of the workstation that made the talosconfig, and out of a pod's reach.
func (c *Config) Reach(ctx context.Context, node *nodes.Node) (*Machine, error) {
	addresses := addressesToTry(node)
	if len(addresses) == 0 {
		return nil, errors.New("its Node has no address")
	}
	var direct, relayed []*Machine
	for _, address := range addresses {
		direct = append(direct, &Machine{Address: address, config: c})
		if c.HasEndpoints() {
			relayed = append(relayed, &Machine{Address: address, config: c, relayed: true})
		}
	}
	return c.firstToAnswer(ctx, direct, relayed)
}

func addressesToTry(node *nodes.Node) []netip.Addr {
	addresses := Addresses(node)
	return addresses[:min(len(addresses), maxAddresses)]
}

// HasEndpoints says whether the talosconfig names any but the in-cluster Service.
func (c *Config) HasEndpoints() bool { return len(c.endpoints) > 0 }

// ReachEndpoint returns the first endpoint to answer for itself.
func (c *Config) ReachEndpoint(ctx context.Context) (*Machine, error) {
	return c.firstToAnswer(ctx, []*Machine{{config: c}}, nil)
}

// firstToAnswer greets the preferred machines at once. The fallbacks follow after headStart, or as soon as all the preferred have failed.
func (c *Config) firstToAnswer(ctx context.Context, preferred, fallbacks []*Machine) (*Machine, error) {
	// The machines check the certificate by the real time, whatever our clock says.
	expiry := c.certificate.Leaf.NotAfter
	if time.Now().After(expiry) {
		return nil, fmt.Errorf("the talosconfig's certificate expired at %s", text.Time(expiry))
	}
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	headStartCtx, endHeadStart := context.WithTimeout(ctx, headStart)
	defer endHeadStart()

	var first atomic.Pointer[Machine]
	var failed atomic.Int32
	all := slices.Concat(preferred, fallbacks)
	errs := make([]error, len(all))
	started := time.Now()
	connect.InParallel(all, len(all), func(i int, machine *Machine) {
		isFallback := i >= len(preferred)
		if isFallback {
			<-headStartCtx.Done()
			if first.Load() != nil {
				return
			}
		}
		errs[i] = machine.greet(ctx)
		if errs[i] != nil {
			failures := int(failed.Add(1))
			if failures == len(preferred) {
				endHeadStart()
			}
			return
		}
		isFirst := first.CompareAndSwap(nil, machine)
		if isFirst {
			cancel()
		} else {
			machine.Close()
		}
	})

	if machine := first.Load(); machine != nil {
		c.env.Record(connect.OutcomeAnswered, time.Since(started))
		return machine, nil
	}
	err := errs[0]
	if len(fallbacks) > 0 {
		// The endpoints are the path that the user has set up, so their error is the one to act on.
		err = errs[len(preferred)]
	}
	c.env.Record(outcomeOf(err), time.Since(started))
	return nil, err
}

// greet connects to the machine, and asks who it is.
func (m *Machine) greet(ctx context.Context) (err error) {
	sockets := m.config.endpoints
	if m.Address.IsValid() && !m.relayed {
		sockets = []string{Socket(m.Address)}
	}
	m.client, err = m.config.newClient(sockets)
	if err != nil {
		return err
	}
	m.NodeID, err = m.identity(m.routeToSelf(ctx))
	if err != nil {
		m.Close()
		return err
	}
	return nil
}
