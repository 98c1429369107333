package azure

import "context"

// addPowerStates fills in what a group's list lacks. A VM whose state stays unknown still exists, so errors change nothing.
func (p *provider) addPowerStates(ctx context.Context, vms []vm) {
	for subscription, lacking := range lackingPowerState(vms) {
		if len(lacking) > maxSingleReads {
			p.listPowerStates(ctx, subscription, lacking)
		}
		// The list may have left few enough to read one by one.
		if len(lacking) <= maxSingleReads {
			p.readPowerStates(ctx, lacking)
		}
	}
}

// lackingPowerState returns the VMs whose power state is yet to be asked for, by subscription.
func lackingPowerState(vms []vm) map[string]map[resource]*vm {
	lacking := map[string]map[resource]*vm{}
	for i, v := range vms {
		if v.power != "" {
			continue
		}
		// A scale set's list has asked already, and a VM with no readable id cannot be asked about.
		if v.set != "" || v.name == "" {
			continue
		}
		if lacking[v.subscription] == nil {
			lacking[v.subscription] = map[resource]*vm{}
		}
		lacking[v.subscription][v.resource] = &vms[i]
	}
	return lacking
}

// listPowerStates fills in the VMs that the subscription's list of statuses has, and removes them from lacking.
func (p *provider) listPowerStates(ctx context.Context, subscription string, lacking map[resource]*vm) {
	statuses, _ := p.client.listStatuses(ctx, subscription)
	for _, status := range statuses {
		v := lacking[status.resource]
		if v == nil || status.power == "" {
			continue
		}
		v.power = status.power
		v.hibernated = status.hibernated
		delete(lacking, status.resource)
	}
}

// readPowerStates reads each VM again, and stops at the first failure.
func (p *provider) readPowerStates(ctx context.Context, lacking map[resource]*vm) {
	for r, v := range lacking {
		fresh, err := p.client.read(ctx, r)
		if isMiss(r, err) {
			continue
		}
		if err != nil {
			return
		}
		*v = fresh
	}
}
