package etcd

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

// probe is the outcome of asking one address for its etcd status, through a control plane.
type probe struct {
	address netip.Addr
	// delivered is true if the question got as far as that control plane.
	delivered bool
	status    *machineapi.EtcdMemberStatus
	err       error
}

func ask(ctx context.Context, through *talosapi.Machine, address netip.Addr) probe {
	p := probe{address: address}
	var relay peer.Peer
	p.err = through.Relay(ctx, address, func(ctx context.Context, talos *talosapi.Client) error {
		reply, err := talos.EtcdStatus(ctx, grpc.Peer(&relay))
		if messages := reply.GetMessages(); len(messages) == 1 {
			p.status = messages[0].GetMemberStatus()
		}
		return err
	})
	p.delivered = relay.Addr != nil
	return p
}

type reading int

const (
	unclear reading = iota
	silent
	alive
	// unroutable is an address that the control plane has no route for at all, as is common with IPv6.
	unroutable
)

// read takes only one thing for silence: the control plane's own report that it dialled that
// address and nothing came back. Our time-out is not that, as a live machine with a stuck etcd causes one.
func (p probe) read() reading {
	if p.err == nil {
		return alive
	}
	failure := status.Convert(p.err)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(failure.Message(), phrase) })
	}
	switch code := failure.Code(); {
	case !p.delivered, code == codes.DeadlineExceeded, code == codes.Canceled, code == codes.Internal:
		return unclear
	case code != codes.Unavailable:
		return alive
	case says("authentication handshake failed", "server preface"):
		return alive
	case !says("dial tcp " + talosapi.Socket(p.address) + ": "):
		return unclear
	case says("connection refused", "connection reset"):
		return alive
	case says("no route to host", "i/o timeout", "connection timed out", "host is down"):
		return silent
	case says("network is unreachable"):
		return unroutable
	}
	return unclear
}

// signOfLife asks from every control plane, as a partition may hide the machine from some.
func (s *session) signOfLife(ctx context.Context, m member, addresses []netip.Addr) (blocked string, err error) {
	if len(addresses) > mostAddresses {
		return fmt.Sprintf("The etcd member %s has too many addresses to check. %s", m, m.byHand()), nil
	}
	probes := make([]probe, len(addresses)*len(s.vantages))
	connect.InParallel(probes, len(probes), func(i int, _ probe) {
		probes[i] = ask(ctx, s.vantages[i%len(s.vantages)], addresses[i/len(s.vantages)])
	})
	return weighProbes(m, probes)
}

// weighProbes passes over a spare address with no route, as etcd cannot have used it, so long as some other was silent.
func weighProbes(m member, probes []probe) (blocked string, err error) {
	anySilent := slices.ContainsFunc(probes, func(p probe) bool { return p.read() == silent })
	for _, p := range probes {
		switch reading := p.read(); {
		case reading == alive:
			return fmt.Sprintf("A machine answers at %s, an address of the etcd member %s. Reset that machine if it is the member's. %s", p.address, m, m.byHand()), nil
		case reading == silent, reading == unroutable && anySilent && !slices.Contains(m.peers, p.address):
		case err == nil:
			err = fmt.Errorf("cannot tell whether the etcd member %s answers at %s: %w", m, p.address, p.err)
		}
	}
	return "", err
}

func (s *session) quorumAtRisk(ctx context.Context, leaving member) (blocked string, err error) {
	bounded, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	needed := quorum(s.members)
	var healthy atomic.Int32
	connect.InParallel(s.members, len(s.members), func(i int, _ member) {
		m := s.members[i]
		if m.id == leaving.id || m.learner || !s.isHealthy(bounded, m) {
			return
		}
		// Another dead member is not waited for.
		if int(healthy.Add(1)) == needed {
			cancel()
		}
	})
	if int(healthy.Load()) >= needed {
		return "", nil
	}
	if err := ctx.Err(); err != nil {
		return "", fmt.Errorf("checking the other etcd members: %w", err)
	}
	return fmt.Sprintf("Removing the etcd member %s needs %d healthy voting members besides it, and fewer answer. Repair the others first; see: talosctl etcd status", leaving, needed), nil
}

func (s *session) isHealthy(ctx context.Context, m member) bool {
	return slices.ContainsFunc(m.peers[:min(len(m.peers), mostAddresses)], func(address netip.Addr) bool {
		p := ask(ctx, s.guide, address)
		return p.err == nil && p.status.GetMemberId() == m.id && p.status.GetLeader() != 0 && len(p.status.GetErrors()) == 0
	})
}
