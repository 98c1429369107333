package talos

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

const (
	// notReadyTimeout is all the time that a control plane gets which may well be gone.
	notReadyTimeout = 3 * time.Second
	// kubernetesRegistry starts the IDs of entries that Talos made from Node
	// objects. A stale Node would vouch for itself through them for ever.
	kubernetesRegistry = "k8s/"
)

// member is a machine as the discovery service describes it.
type member struct {
	machineID, name, hostname string
	addresses                 []netip.Addr
}

// view is what one control plane knows. After an error it holds what came before it.
type view struct {
	asked *nodes.Node
	// self is the machine that answered, or nil if none did.
	self   *member
	others []member
	err    error
}

func askAll(ctx context.Context, config *talosapi.Config, controlPlanes []*nodes.Node) []view {
	views := make([]view, len(controlPlanes))
	connect.InParallel(controlPlanes, len(controlPlanes), func(i int, node *nodes.Node) {
		views[i].asked = node
		views[i].err = views[i].fill(ctx, config)
	})
	return views
}

// fill reads the Affiliates that Talos makes its Members from. Unlike Members, they
// say which registry vouches for them, and keep two machines of one name apart.
func (v *view) fill(ctx context.Context, config *talosapi.Config) error {
	if !v.asked.IsReady() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, notReadyTimeout)
		defer cancel()
	}
	machine, err := config.Reach(ctx, v.asked)
	if err != nil {
		return err
	}
	defer machine.Close()

	v.self = &member{machineID: talosapi.MachineID(machine.NodeID), addresses: []netip.Addr{machine.Address}}
	err = machine.Call(ctx, func(ctx context.Context, talos *client.Client) error {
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
	return machine.Call(ctx, func(ctx context.Context, talos *client.Client) error {
		list, err := talos.COSI.List(ctx, resource.NewMetadata(cluster.RawNamespaceName, cluster.AffiliateType, "", resource.VersionUndefined))
		for _, item := range list.Items {
			affiliate, ok := item.(*cluster.Affiliate)
			if !ok {
				return fmt.Errorf("the list of members holds a %s", item.Metadata().Type())
			}
			if id := affiliate.TypedSpec().NodeID; id != "" && id != machine.NodeID && !strings.HasPrefix(item.Metadata().ID(), kubernetesRegistry) {
				v.others = append(v.others, memberOf(affiliate))
			}
		}
		return err
	})
}

func memberOf(affiliate *cluster.Affiliate) member {
	spec := affiliate.TypedSpec()
	return member{machineID: talosapi.MachineID(spec.NodeID), name: spec.Nodename, hostname: talosapi.NodeName(spec.Hostname), addresses: spec.Addresses}
}
