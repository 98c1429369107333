package talos

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

const (
	// notReadyTimeout is all the time that a machine gets which may well be gone.
	notReadyTimeout  = 3 * time.Second
	parallelSuspects = 256
	// kubernetesRegistry starts the IDs of entries that Talos made from Node
	// objects. A stale Node would vouch for itself through them for ever.
	kubernetesRegistry = "k8s/"
)

// member is a machine as the discovery service describes it.
type member struct {
	machineID, name, hostname string
	addresses                 []netip.Addr
	controlPlane              bool
}

// view is what one control plane knows. After an error it holds what came before it.
type view struct {
	asked *nodes.Node
	// self is the machine that answered, or nil if none did.
	self   *member
	others []member
	// answering are the suspects' machines that answered a call which it passed on.
	answering []member
	err       error
}

// theEndpoint stands in for the control planes of a cluster in which no Node has that role.
var theEndpoint = &nodes.Node{Name: "at the talosconfig's endpoint", Health: nodes.Ready}

func askAll(ctx context.Context, config *talosapi.Config, request existence.Request) []view {
	controlPlanes := talosapi.ControlPlanes(request.Cluster)
	if len(controlPlanes) == 0 && config.HasEndpoints() {
		controlPlanes = []*nodes.Node{theEndpoint}
	}
	views := make([]view, len(controlPlanes))
	// One Ready control plane passes on the calls to the suspects' own machines.
	relay := slices.IndexFunc(controlPlanes, (*nodes.Node).IsReady)
	connect.InParallel(controlPlanes, len(controlPlanes), func(i int, node *nodes.Node) {
		var subjects []existence.Subject
		if i == relay {
			subjects = request.Subjects
		}
		views[i].asked = node
		views[i].err = views[i].fill(ctx, config, subjects)
	})
	return views
}

// answering finds the machines that live, whatever the discovery service says. A Ready Node is left out, as it is there to test the lists.
func answering(ctx context.Context, through *talosapi.Machine, subjects []existence.Subject) []member {
	found := make([]member, len(subjects))
	connect.InParallel(subjects, parallelSuspects, func(i int, subject existence.Subject) {
		ctx, cancel := context.WithTimeout(ctx, notReadyTimeout)
		defer cancel()
		if !subject.Node.IsReady() && through.AnswersAs(ctx, subject.Node) {
			found[i].machineID = subject.Node.MachineID
		}
	})
	return slices.DeleteFunc(found, func(m member) bool { return m.machineID == "" })
}

// fill reads the Affiliates that Talos makes its Members from. Unlike Members, they
// say which registry vouches for them, and keep two machines of one name apart.
func (v *view) fill(ctx context.Context, config *talosapi.Config, subjects []existence.Subject) error {
	if !v.asked.IsReady() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, notReadyTimeout)
		defer cancel()
	}
	var machine *talosapi.Machine
	var err error
	if v.asked == theEndpoint {
		machine, err = config.ReachEndpoint(ctx)
	} else {
		machine, err = config.Reach(ctx, v.asked)
	}
	if err != nil {
		return err
	}
	defer machine.Close()

	v.self = &member{machineID: talosapi.MachineID(machine.NodeID), addresses: []netip.Addr{machine.Address}}
	err = machine.Call(ctx, func(ctx context.Context, talos *talosapi.Client) error {
		own, err := talos.COSI.Get(ctx, cluster.NewAffiliate(cluster.NamespaceName, machine.NodeID).Metadata())
		if affiliate, ok := own.(*cluster.Affiliate); ok {
			*v.self = memberOf(affiliate)
		}
		if state.IsNotFoundError(err) {
			return nil // Discovery is off, or has not started yet.
		}
		return err
	})
	if err != nil {
		return err
	}
	err = machine.Call(ctx, func(ctx context.Context, talos *talosapi.Client) error {
		return v.listOthers(ctx, talos, machine.NodeID)
	})
	v.answering = answering(ctx, machine, subjects)
	return err
}

func (v *view) listOthers(ctx context.Context, talos *talosapi.Client, ownNodeID string) error {
	var memory connect.Reservation
	defer memory.Release()
	err := talos.EachResource(ctx, cluster.RawNamespaceName, cluster.AffiliateType, func(item resource.Resource) error {
		affiliate, ok := item.(*cluster.Affiliate)
		if !ok {
			return fmt.Errorf("the list of members holds a %s", item.Metadata().Type())
		}
		id := affiliate.TypedSpec().NodeID
		if id == "" || id == ownNodeID || strings.HasPrefix(item.Metadata().ID(), kubernetesRegistry) {
			return nil
		}
		other := memberOf(affiliate)
		if err := memory.Grow(other.cost()); err != nil {
			return err
		}
		v.others = append(v.others, other)
		return nil
	})
	if errors.Is(err, connect.ErrTooLarge) || errors.Is(err, talosapi.ErrEndless) {
		// The memory goes back to the budget, so a refused list must not be kept.
		v.others = nil
	}
	return err
}

// cost is about how many bytes it takes to keep a member.
func (m member) cost() int {
	const (
		fixedSize   = 128
		addressSize = 24
		// Decoding leaves garbage, which the collector lets grow in step with what is kept.
		withGarbage = 4
	)
	return withGarbage * (fixedSize + len(m.name) + len(m.hostname) + addressSize*len(m.addresses))
}

func memberOf(affiliate *cluster.Affiliate) member {
	spec := affiliate.TypedSpec()
	return member{
		machineID:    talosapi.MachineID(spec.NodeID),
		name:         spec.Nodename,
		hostname:     talosapi.NodeName(spec.Hostname),
		addresses:    spec.Addresses,
		controlPlane: spec.MachineType.IsControlPlane(),
	}
}
