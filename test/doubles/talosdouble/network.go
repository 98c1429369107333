package talosdouble

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

// answerer is the machine that a call ends up at.
type answerer struct {
	Member
	fault Fault
}

// Dial stands in for the cluster's network: a member's address with port 50000
// leads to that member. Any other port is dialled as it is, on loopback only.
func (d *Double) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := netip.ParseAddrPort(address)
	if err != nil || socket.Port() != constants.ApidPort {
		return loopback.Dial(ctx, network, address)
	}
	if _, err := d.machineAt(socket.Addr()); err != nil {
		return nil, err
	}
	conn, err := loopback.Dial(ctx, network, d.endpoint)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dialled[conn.LocalAddr().String()] = socket.Addr()
	return &dialledConn{Conn: conn, double: d}, nil
}

type dialledConn struct {
	net.Conn
	double *Double
}

func (c *dialledConn) Close() error {
	c.double.mu.Lock()
	defer c.double.mu.Unlock()
	delete(c.double.dialled, c.LocalAddr().String())
	return c.Conn.Close()
}

func (d *Double) dialledBy(client net.Addr) (netip.Addr, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	address, ok := d.dialled[client.String()]
	return address, ok
}

// machineAt returns the machine at an address, or the error that dialling it would give.
func (d *Double) machineAt(address netip.Addr) (answerer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	failure := "no route to host"
	for _, member := range d.members {
		if member.Address != address || member.KubernetesOnly {
			continue
		}
		switch fault := cmp.Or(d.faults[member.Name], d.faults[Everyone]); fault {
		case Unreachable:
		case Refusing:
			failure = "connection refused"
		default:
			return answerer{member, fault}, nil
		}
	}
	return answerer{}, fmt.Errorf("dial tcp %s: connect: %s", netip.AddrPortFrom(address, constants.ApidPort), failure)
}

// route does what apid does: it finds the machine that a call is for, and checks the caller's role.
func (d *Double) route(ctx context.Context, allowed ...role.Role) (answerer, error) {
	d.mu.Lock()
	d.calls++
	d.mu.Unlock()

	address, err := d.targetOf(ctx)
	if err != nil {
		return answerer{}, err
	}
	machine, err := d.machineAt(address)
	switch {
	case err != nil:
		return answerer{}, status.Errorf(codes.Unavailable, "connection error: desc = %q", "transport: Error while dialing: "+err.Error())
	case machine.fault == Hanging:
		<-ctx.Done()
		return answerer{}, status.FromContextError(ctx.Err()).Err()
	case !hasRole(ctx, allowed...):
		return answerer{}, errNotAuthorized
	}
	return machine, nil
}

func (d *Double) targetOf(ctx context.Context) (netip.Addr, error) {
	caller, _ := peer.FromContext(ctx)
	local, direct := d.dialledBy(caller.Addr)
	named := slices.Concat(metadata.ValueFromIncomingContext(ctx, "node"), metadata.ValueFromIncomingContext(ctx, "nodes"))
	switch {
	case len(named) > 1:
		return netip.Addr{}, status.Error(codes.InvalidArgument, "the double answers for one node at a time")
	case len(named) == 0 && direct:
		return local, nil
	case len(named) == 0:
		return d.firstControlPlane(), nil
	}
	target, err := netip.ParseAddr(named[0])
	if err != nil {
		return netip.Addr{}, status.Errorf(codes.Internal, "invalid target %q", named[0])
	}
	if proxy, err := d.machineAt(local); direct && err == nil && !proxy.ControlPlane && target != local {
		return netip.Addr{}, status.Error(codes.PermissionDenied, "no request forwarding")
	}
	return target, nil
}

func (d *Double) firstControlPlane() netip.Addr {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, member := range d.members {
		if member.ControlPlane && d.faults[member.Name] != Unreachable {
			return member.Address
		}
	}
	return netip.Addr{}
}

var (
	errNotAuthorized = status.Error(codes.PermissionDenied, "not authorized")
	readers          = []role.Role{role.Reader, role.Operator, role.Admin}
)

func hasRole(ctx context.Context, allowed ...role.Role) bool {
	caller, _ := peer.FromContext(ctx)
	granted := caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.Organization
	return slices.ContainsFunc(allowed, func(r role.Role) bool { return slices.Contains(granted, string(r)) })
}
