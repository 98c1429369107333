package etcd

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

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
		messages := reply.GetMessages()
		if len(messages) == 1 {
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
	if !p.delivered {
		return unclear
	}
	failure := status.Convert(p.err)
	switch failure.Code() {
	case codes.DeadlineExceeded, codes.Canceled, codes.Internal:
		return unclear
	case codes.Unavailable:
		return readUnavailable(failure.Message(), p.address)
	default:
		// Any other code comes from the machine itself.
		return alive
	}
}

// readUnavailable reads the control plane's account of why it could not pass the question on to the address.
func readUnavailable(message string, address netip.Addr) reading {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	switch {
	case says("authentication handshake failed", "server preface"):
		// The dial has succeeded, so something listens there.
		return alive
	case !says("dial tcp " + talosapi.Socket(address) + ": "):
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
	if len(addresses) > maxAddresses {
		return fmt.Sprintf("The etcd member %s has too many addresses to check. %s", m, m.byHand()), nil
	}
	type route struct {
		through *talosapi.Machine
		to      netip.Addr
	}
	var routes []route
	for _, address := range addresses {
		for _, vantage := range s.vantages {
			routes = append(routes, route{through: vantage, to: address})
		}
	}
	probes := make([]probe, len(routes))
	connect.InParallel(routes, len(routes), func(i int, r route) {
		probes[i] = ask(ctx, r.through, r.to)
	})
	return weighProbes(m, probes)
}

// weighProbes blocks the removal if any address answers, and fails if it cannot tell for one of them.
func weighProbes(m member, probes []probe) (blocked string, err error) {
	for _, p := range probes {
		if p.read() == alive {
			return fmt.Sprintf("A machine answers at %s, an address of the etcd member %s. Reset that machine if it is the member's. %s",
				p.address, m, m.byHand()), nil
		}
	}
	anySilent := slices.ContainsFunc(probes, func(p probe) bool { return p.read() == silent })
	for _, p := range probes {
		if p.read() == silent {
			continue
		}
		// etcd cannot have used a spare address that has no route. Such an address is skipped, so long as some other was silent.
		isSpare := !slices.Contains(m.peers, p.address)
		if p.read() == unroutable && isSpare && anySilent {
			continue
		}
		return "", fmt.Errorf("cannot tell whether the etcd member %s answers at %s: %w", m, p.address, p.err)
	}
	return "", nil
}
