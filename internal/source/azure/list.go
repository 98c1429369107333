package azure

import (
	"cmp"
	"context"
	"fmt"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	if p.noGroups != nil {
		return infra.Inventory{}, infra.CannotList(p.noGroups.Error())
	}
	if err := p.client.signIn(ctx); err != nil {
		return infra.Inventory{}, err
	}
	var vms []vm
	var gap, uuidGap error
	for _, group := range p.groups {
		listed, err := p.listGroup(ctx, group)
		vms = append(vms, listed...)
		if err != nil && gap == nil {
			gap = fmt.Errorf("listing the resource group %s: %w", group.group, err)
		}
	}
	p.addPowerStates(ctx, vms)

	machines := make([]infra.Machine, 0, len(vms))
	for _, v := range vms {
		if v.name == "" {
			gap = cmp.Or(gap, fmt.Errorf("listing VMs: %w", errIncomplete))
			continue
		}
		if v.vmID == "" && uuidGap == nil {
			uuidGap = fmt.Errorf("%s: %w", v.providerID(), errNoVMID)
		}
		machines = append(machines, v.machine())
	}
	return infra.Inventory{
		Machines: machines,
		Gaps:     map[infra.Keys]error{infra.ByName: gap, infra.ByUUID: cmp.Or(gap, uuidGap)},
	}, nil
}

// listGroup returns every VM of the group that could be read, and the first error.
func (p *provider) listGroup(ctx context.Context, group collection) ([]vm, error) {
	vms, vmsErr := p.client.list(ctx, group)
	sets, setsErr := p.client.listScaleSets(ctx, group)
	failure := cmp.Or(vmsErr, setsErr)
	for _, set := range sets {
		if set.flexible {
			// The members of a Flexible set are among the group's VMs.
			continue
		}
		if !isName(set.name) {
			failure = cmp.Or(failure, errIncomplete)
			continue
		}
		in := group.withSet(set.name)
		members, err := p.client.list(ctx, in)
		vms = append(vms, members...)
		// A set that was deleted since the group was listed has no members to miss.
		if !isSetGone(in, err) {
			failure = cmp.Or(failure, err)
		}
	}
	return vms, failure
}
