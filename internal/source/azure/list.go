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
	sets, err := p.client.listScaleSets(ctx, group)
	failure := cmp.Or(vmsErr, err)
	for _, set := range sets {
		switch {
		case set.flexible:
			// Its members are among the group's VMs.
		case !isName(set.name):
			failure = cmp.Or(failure, errIncomplete)
		default:
			in := collection{group.subscription, group.group, set.name}
			members, err := p.client.list(ctx, in)
			vms = append(vms, members...)
			if !isSetGone(in, err) {
				failure = cmp.Or(failure, err)
			}
		}
	}
	return vms, failure
}

// addPowerStates fills in what a group's list lacks. A VM whose state stays unknown still exists, so errors change nothing.
func (p *provider) addPowerStates(ctx context.Context, vms []vm) {
	lacking := map[string]map[resource]*vm{}
	for i, v := range vms {
		if v.power == "" && v.set == "" && v.name != "" {
			if lacking[v.subscription] == nil {
				lacking[v.subscription] = map[resource]*vm{}
			}
			lacking[v.subscription][v.resource] = &vms[i]
		}
	}
	for subscription, wanted := range lacking {
		if len(wanted) > fewVMs {
			statuses, _ := p.client.listStatuses(ctx, subscription)
			for _, status := range statuses {
				if v := wanted[status.resource]; v != nil && status.power != "" {
					v.power, v.hibernated = status.power, status.hibernated
					delete(wanted, status.resource)
				}
			}
		}
		if len(wanted) > fewVMs {
			continue
		}
		for r, v := range wanted {
			fresh, err := p.client.read(ctx, r)
			if err == nil {
				*v = fresh
			} else if !isMiss(r, err) {
				break
			}
		}
	}
}
