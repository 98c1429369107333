// Package talosdouble imitates the API of a Talos cluster: one gRPC server on
// loopback, with mutual TLS and roles, that answers for every machine.
package talosdouble

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/jxskiss/base62"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// Member is a Talos machine.
type Member struct {
	// Name is the Node name that Talos computes. A kubelet with hostname-override registers another.
	Name string
	// Hostname defaults to Name.
	Hostname string
	// Address is dialled if it is a control plane's, so keep it on loopback. Give the Node the same one.
	Address netip.Addr
	// NodeID defaults to a random one.
	NodeID       string
	ControlPlane bool
	// KubernetesOnly makes it an entry that only the Kubernetes registry vouches for.
	KubernetesOnly bool
}

// MachineID is what the machine's kubelet reports in status.nodeInfo.machineID.
func (m Member) MachineID() string {
	return hex.EncodeToString(must(base62.DecodeString(m.NodeID))[:16])
}

// Fault is a way in which a machine's answers go wrong.
type Fault int

// The faults.
const (
	// None ends a fault.
	None Fault = iota
	// Empty lists no member, not even the machine itself, as when discovery is off.
	Empty
	// SelfOnly lists the machine alone, as when it has never reached the discovery service.
	SelfOnly
	// ControlPlanesOnly lists no worker, as while the discovery service fills up again.
	ControlPlanesOnly
	// CutShort ends each list with an error after the first half of it.
	CutShort
	// EndlessSmall and EndlessLarge send one entry of a list for ever: an ordinary one, or one with a hostname of 12 KiB.
	EndlessSmall
	EndlessLarge
	// Unreachable has no route to the machine.
	Unreachable
	// Refusing has a machine there, with nothing on the API's port.
	Refusing
	// Hanging takes calls and never answers them.
	Hanging
)

// Everyone stands for all machines in SetFault and Hide.
const Everyone = ""

// Double is a running imitation of a Talos cluster. It is safe for concurrent use.
type Double struct {
	endpoint  string
	server    *grpc.Server
	authority *authority

	mu      sync.Mutex
	members []Member
	faults  map[string]Fault
	hidden  map[string][]string
	// dialled holds, by the client's end, the address that each connection from Dial was meant for.
	dialled map[string]netip.Addr
	calls   int
	etcd    *Etcd
}

// Start serves a cluster of those members until Close.
func Start(members ...Member) (*Double, error) {
	listener, err := (&net.ListenConfig{}).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the Talos double: %w", err)
	}
	d := &Double{
		endpoint: listener.Addr().String(), authority: newAuthority(),
		faults: map[string]Fault{}, hidden: map[string][]string{}, dialled: map[string]netip.Addr{},
	}
	for _, member := range members {
		d.Add(member)
	}
	d.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(d.serverTLS())))
	cosiapi.RegisterStateServer(d.server, &resourceService{double: d})
	machineapi.RegisterMachineServiceServer(d.server, &machineService{double: d})
	go func() { _ = d.server.Serve(listener) }()
	return d, nil
}

// Close stops the server, and any etcd behind it.
func (d *Double) Close() {
	d.server.Stop()
	if etcd := d.currentEtcd(); etcd != nil {
		etcd.Close()
	}
}

// Endpoint is the server's address and port.
func (d *Double) Endpoint() string { return d.endpoint }

// Add starts a machine, in place of any of that name, and returns it with its defaults filled in.
func (d *Double) Add(member Member) Member {
	member.Hostname = cmp.Or(member.Hostname, member.Name)
	if member.NodeID == "" {
		identity := make([]byte, 32)
		must(rand.Read(identity))
		member.NodeID = base62.EncodeToString(identity)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members = append(d.without(member.Name), member)
	return member
}

// Remove destroys a machine and lets its discovery entry expire. For the half hour
// between the two, make it Unreachable first. Its etcd member stays: see Etcd.Kill.
func (d *Double) Remove(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members = d.without(name)
	delete(d.faults, name)
}

func (d *Double) without(name string) []Member {
	return slices.DeleteFunc(d.members, func(m Member) bool { return m.Name == name })
}

// SetFault gives one machine a fault, or Everyone that has none of its own.
func (d *Double) SetFault(name string, fault Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults[name] = fault
}

// Hide sets which members are missing from one machine's view, or from Everyone's.
func (d *Double) Hide(from string, names ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hidden[from] = slices.Clone(names)
}

// Calls counts the calls that have reached the server.
func (d *Double) Calls() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls
}

// view returns the other members that a machine knows of.
func (d *Double) view(viewer answerer) []Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	if viewer.fault == Empty || viewer.fault == SelfOnly {
		return nil
	}
	hidden := slices.Concat(d.hidden[Everyone], d.hidden[viewer.Name], []string{viewer.Name})
	return slices.DeleteFunc(slices.Clone(d.members), func(m Member) bool {
		return slices.Contains(hidden, m.Name) || viewer.fault == ControlPlanesOnly && !m.ControlPlane
	})
}

// must is for steps that fail only if the double itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
