package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

const (
	// liveTimeout bounds a call to a member that should be healthy.
	liveTimeout = 10 * time.Second
	// These bound the calls that one reply can cause. etcd itself advises seven members at most.
	mostMembers   = 32
	mostAddresses = 16
)

// session is one look at etcd, through the control planes that remain.
type session struct {
	// vantages are the other Ready control planes that answered.
	vantages []*talosapi.Machine
	// guide is the one whose etcd gave the members.
	guide   *talosapi.Machine
	members []member
}

func (c *Client) open(ctx context.Context, node *nodes.Node, cluster []*nodes.Node) (*session, error) {
	ready := slices.DeleteFunc(otherThan(node, talosapi.ControlPlanes(cluster)), func(n *nodes.Node) bool { return !n.IsReady() })
	if len(ready) == 0 {
		return nil, errors.New("no other Talos control plane is Ready, so none can be asked for the etcd members")
	}
	machines, errs := make([]*talosapi.Machine, len(ready)), make([]error, len(ready))
	connect.InParallel(ready, len(ready), func(i int, node *nodes.Node) { machines[i], errs[i] = c.config.Reach(ctx, node) })

	s := &session{}
	for i, machine := range machines {
		if machine == nil {
			continue
		}
		s.vantages = append(s.vantages, machine)
		if s.guide != nil {
			continue
		}
		if s.members, errs[i] = list(ctx, machine); errs[i] == nil {
			s.guide = machine
		}
	}
	if s.guide == nil {
		s.close()
		return nil, fmt.Errorf("no control plane lists the etcd members; asking %s: %w", ready[0].Name, errs[0])
	}
	return s, nil
}

func (s *session) close() {
	for _, machine := range s.vantages {
		machine.Close()
	}
}

func (s *session) inspect(ctx context.Context, node *nodes.Node, cluster []*nodes.Node) (Member, error) {
	m, blocked := identify(node, cluster, s.members)
	if m == nil {
		return Member{}, nil
	}
	var err error
	if blocked == "" {
		blocked, err = s.signOfLife(ctx, *m, addressesToProbe(*m, node, cluster))
	}
	// This comes second, and so also shows that the path which found silence carries answers.
	if blocked == "" && err == nil {
		blocked, err = s.quorumAtRisk(ctx, *m)
	}
	if err != nil {
		return Member{}, err
	}
	return Member{ID: hexID(m.id), Blocked: blocked}, nil
}

func list(ctx context.Context, machine *talosapi.Machine) ([]member, error) {
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	var members []member
	err := machine.Call(ctx, func(ctx context.Context, talos *talosapi.Client) error {
		// Otherwise Talos may put the question to the dead member.
		reply, err := talos.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
		for _, message := range reply.GetMessages() {
			for _, m := range message.GetMembers() {
				members = append(members, member{
					id: m.GetId(), name: m.GetHostname(), learner: m.GetIsLearner(),
					peers: addressesIn(m.GetPeerUrls()), clients: addressesIn(m.GetClientUrls()),
				})
			}
		}
		return err
	})
	// An empty list must not pass for a member that has left.
	if err == nil && (len(members) == 0 || len(members) > mostMembers) {
		return nil, fmt.Errorf("it lists %d members", len(members))
	}
	return members, err
}

func addressesIn(urls []string) []netip.Addr {
	var addresses []netip.Addr
	for _, given := range urls {
		if parsed, err := url.Parse(given); err == nil {
			if address, err := netip.ParseAddr(parsed.Hostname()); err == nil {
				addresses = append(addresses, address.Unmap())
			}
		}
	}
	return addresses
}
