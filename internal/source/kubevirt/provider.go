// Package kubevirt asks a cluster that runs KubeVirt or Harvester whether VMs exist.
package kubevirt

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	kubevirtScheme  = "kubevirt://"
	harvesterScheme = "harvester://"
)

// Traits describes KubeVirt. A firmware UUID is no id, since a user can edit it, and older releases derive it from the VM's name.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:       "kubevirt",
		IDPrefixes: []string{kubevirtScheme, harvesterScheme},
		Keys:       infra.ByName | infra.ByAddress | infra.ByUUID,
	}
}

type provider struct{ host *hostCluster }

// New returns the provider. It makes no call.
func New(spec v1alpha1.KubeVirtSource, env *connect.Env) (infra.Provider, error) {
	host, err := newHostCluster(spec, env)
	if err != nil {
		return nil, err
	}
	return &provider{host: host}, nil
}

// Parse implements infra.Provider. Besides the cloud controllers' ids it reads kubevirt://<name>/<UID>, by which a VM is remembered.
func (*provider) Parse(providerID string) (infra.ID, error) {
	if uid, ours := strings.CutPrefix(providerID, harvesterScheme); ours {
		if !infra.IsUUID(uid) {
			return infra.ID{}, errors.New("expected harvester://<the VirtualMachine's UID>")
		}
		return infra.ID{Key: strings.ToLower(providerID)}, nil
	}
	rest, ours := strings.CutPrefix(providerID, kubevirtScheme)
	if !ours {
		return infra.ID{}, infra.ErrNotMine
	}
	name, uid, hasUID := strings.Cut(rest, "/")
	isName := len(validation.IsDNS1123Subdomain(name)) == 0
	if !isName || (hasUID && !infra.IsUUID(uid)) {
		return infra.ID{}, errors.New("expected kubevirt://<the VirtualMachine's name>")
	}
	return infra.ID{Key: strings.ToLower(providerID)}, nil
}

// ListsEveryID implements infra.FullLister.
func (*provider) ListsEveryID() {}

// Get implements infra.Provider. It goes by the list, since a UID cannot be read in another way, and every list is a consistent read.
func (p *provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	inventory, err := p.List(ctx, infra.ByID)
	if err != nil {
		return infra.FailAll(ids, err)
	}
	lookups := infra.PickFrom(inventory.Machines, ids)
	for i, id := range ids {
		if lookups[i].Machine == nil {
			lookups[i].Err = p.doubtAboutMiss(id, inventory)
		}
	}
	return lookups
}

// doubtAboutMiss returns nil if the list was of the right namespace, as far as that shows. The handle is the namespace in which the VM was found.
func (p *provider) doubtAboutMiss(id infra.ID, inventory infra.Inventory) error {
	switch id.Handle {
	case "":
		return inventory.MayHide
	case p.host.namespace:
		// The VM may have been the namespace's last.
		return nil
	default:
		return fmt.Errorf("the VM was found in the namespace %s, and the Secret now names %s; set the right one as the source's namespace",
			id.Handle, p.host.namespace)
	}
}

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	vms, err := list[virtualMachine](ctx, p.host, "VirtualMachine")
	if err != nil {
		return infra.Inventory{}, err
	}
	// The instances are read last, so that a VM which starts between the two lists does not count as off.
	instances, err := list[instance](ctx, p.host, "VirtualMachineInstance")
	if err != nil {
		return infra.Inventory{}, err
	}

	var inventory infra.Inventory
	for _, guest := range guestsOf(vms, instances) {
		machine := guest.machine()
		machine.Handle = p.host.namespace
		inventory.Machines = append(inventory.Machines, machine)
		if len(machine.Addresses) == 0 && inventory.Gaps == nil {
			gap := fmt.Errorf("the VM %s shows no address, as none does while it is stopped, so it may be the Node's; match by SystemUUID or Name alone", guest.name)
			inventory.Gaps = map[infra.Keys]error{infra.ByAddress: gap}
		}
	}
	if len(inventory.Machines) == 0 {
		// The API server answers for a namespace that does not exist with an empty list.
		inventory.MayHide = fmt.Errorf("the host cluster has no VM at all in the namespace %s; if that is the wrong one, set the source's namespace",
			p.host.namespace)
	}
	return inventory, nil
}
