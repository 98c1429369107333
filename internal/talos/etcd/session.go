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
	maxMembers   = 32
	maxAddresses = 16
)

// session is one look at etcd, through the control planes that remain.
type session struct {
	// vantages are the other Ready control planes that answered.
	vantages []*talosapi.Machine
	// guide is the vantage whose etcd gave the members.
	guide   *talosapi.Machine
	members []member
}

func (c *Client) open(ctx context.Context, node *nodes.Node, cluster []*nodes.Node) (*session, error) {
	others := otherThan(node, talosapi.ControlPlanes(cluster))
	ready := slices.DeleteFunc(others, func(n *nodes.Node) bool { return !n.IsReady() })
	if len(ready) == 0 {
		return nil, errors.New("no other Talos control plane is Ready, so none can be asked for the etcd members")
	}
	machines := make([]*talosapi.Machine, len(ready))
	errs := make([]error, len(ready))
	connect.InParallel(ready, len(ready), func(i int, controlPlane *nodes.Node) {
		machines[i], errs[i] = c.config.Reach(ctx, controlPlane)
	})

	s := &session{}
	for i, machine := range machines {
		if machine == nil {
			continue
		}
		s.vantages = append(s.vantages, machine)
		if s.guide != nil {
			continue
		}
		s.members, errs[i] = listMembers(ctx, machine)
		if errs[i] == nil {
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
	m, doubt := identify(node, cluster, s.members)
	if m == nil {
		return Member{}, nil
	}
	id := hexID(m.id)
	if doubt != "" {
		return Member{ID: id, Blocked: doubt}, nil
	}
	blocked, err := s.signOfLife(ctx, *m, addressesToProbe(*m, node, cluster))
	if err != nil {
		return Member{}, err
	}
	if blocked != "" {
		return Member{ID: id, Blocked: blocked}, nil
	}
	// The quorum is checked last, and so also shows that the path which found silence carries answers.
	blocked, err = s.quorumAtRisk(ctx, *m)
	if err != nil {
		return Member{}, err
	}
	return Member{ID: id, Blocked: blocked}, nil
}

func listMembers(ctx context.Context, machine *talosapi.Machine) ([]member, error) {
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	var members []member
	err := machine.Call(ctx, func(ctx context.Context, talos *talosapi.Client) error {
		// Without QueryLocal, Talos may put the question to the dead member.
		reply, err := talos.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
		for _, message := range reply.GetMessages() {
			for _, m := range message.GetMembers() {
				members = append(members, member{
					id:      m.GetId(),
					name:    m.GetHostname(),
					learner: m.GetIsLearner(),
					peers:   addressesIn(m.GetPeerUrls()),
					clients: addressesIn(m.GetClientUrls()),
				})
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// An empty list must not pass for a member that has left.
	if len(members) == 0 || len(members) > maxMembers {
		return nil, fmt.Errorf("it lists %d members", len(members))
	}
	return members, nil
}

func addressesIn(urls []string) []netip.Addr {
	var addresses []netip.Addr
	for _, given := range urls {
		parsed, err := url.Parse(given)
		if err != nil {
			continue
		}
		address, err := netip.ParseAddr(parsed.Hostname())
		if err != nil {
			continue
		}
		addresses = append(addresses, address.Unmap())
	}
	return addresses
}
