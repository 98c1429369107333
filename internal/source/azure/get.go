package azure

import (
	"context"
	"fmt"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Get implements infra.Provider.
func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	if err := p.client.signIn(ctx); err != nil {
		return infra.FailAll(ids, err)
	}
	var settled map[string]infra.Lookup
	// A direct round uses no list, as a list may lag, and still show the VM that had a name before.
	if !direct {
		settled = p.settleByLists(ctx, ids)
	}
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		if lookup, ok := settled[id.Key]; ok {
			return lookup.Machine, lookup.Err
		}
		return p.readMachine(ctx, id)
	})
}

// readMachine returns nil and no error if Azure says that there is no such VM.
func (p *provider) readMachine(ctx context.Context, id infra.ID) (*infra.Machine, error) {
	r, err := parseProviderID(id.Key)
	if err != nil {
		return nil, err
	}
	found, err := p.client.read(ctx, r)
	if isMiss(r, err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the VM: %w", err)
	}
	return new(found.machine()), nil
}

// settleByLists lists each collection that holds many of the ids. A VM that
// a list leaves out stays unsettled, as Azure filters lists by permission.
func (p *provider) settleByLists(ctx context.Context, ids []infra.ID) map[string]infra.Lookup {
	settled := map[string]infra.Lookup{}
	var found []vm
	for in, wanted := range groupByCollection(ids) {
		if len(wanted) <= maxSingleReads {
			continue
		}
		listed, err := p.client.list(ctx, in)
		for _, v := range listed {
			if wanted[v.resource] {
				found = append(found, v)
			}
		}
		if err == nil {
			continue
		}
		// The VMs that were listed before the error get their own answers below.
		for r := range wanted {
			settled[r.providerID()] = lookupAfterFailedList(in, err)
		}
	}
	p.addPowerStates(ctx, found)
	for _, v := range found {
		settled[v.providerID()] = infra.Lookup{Machine: new(v.machine())}
	}
	return settled
}

// groupByCollection skips the ids that cannot be parsed.
func groupByCollection(ids []infra.ID) map[collection]map[resource]bool {
	grouped := map[collection]map[resource]bool{}
	for _, id := range ids {
		r, err := parseProviderID(id.Key)
		if err != nil {
			continue
		}
		if grouped[r.collection] == nil {
			grouped[r.collection] = map[resource]bool{}
		}
		grouped[r.collection][r] = true
	}
	return grouped
}

func lookupAfterFailedList(in collection, err error) infra.Lookup {
	if isSetGone(in, err) {
		// A scale set takes its members with it when it is deleted, so each of them is a miss.
		return infra.Lookup{}
	}
	return infra.Lookup{Err: fmt.Errorf("listing VMs: %w", err)}
}
