package gce

import (
	"context"
	"errors"
	"maps"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// mostReads is the most ids of one zone that are read one by one. For more, a list is cheaper.
	mostReads = 10
	// mostConfirmations spares the project's quota when a whole pool is gone. A direct round has no such limit.
	mostConfirmations = 50
	// Zones are asked side by side, so that one that hangs delays no other.
	parallelZones = 8
	parallelReads = 4
)

// Get implements infra.Provider.
func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	if err := p.session.Open(ctx); err != nil {
		return infra.FailAll(ids, err)
	}
	lookups := make([]infra.Lookup, len(ids))
	byZone := map[location][]int{}
	for i, id := range ids {
		var place location
		if place, _, lookups[i].Err = parseID(id.Key); lookups[i].Err == nil {
			byZone[place] = append(byZone[place], i)
		}
	}
	connect.InParallel(slices.Collect(maps.Keys(byZone)), parallelZones, func(_ int, place location) {
		at := byZone[place]
		for i, lookup := range p.askZone(ctx, place, pick(ids, at), direct) {
			lookups[at[i]] = lookup
		}
	})
	return lookups
}

func (p *provider) askZone(ctx context.Context, place location, ids []infra.ID, direct bool) []infra.Lookup {
	if len(ids) <= mostReads {
		return connect.GetEach(ctx, ids, parallelReads, p.read)
	}
	machines, err := p.listZone(ctx, place)
	lookups := infra.PickFrom(machines, ids)
	var missed []int
	for i := range lookups {
		if lookups[i].Machine == nil {
			lookups[i].Err, missed = err, append(missed, i)
		}
	}
	if err == nil && (direct || len(missed) <= mostConfirmations) {
		for i, lookup := range connect.GetEach(ctx, pick(ids, missed), parallelReads, p.read) {
			lookups[missed[i]] = lookup
		}
	}
	return lookups
}

// read returns nil if Compute Engine says that this very instance does not exist.
func (p *provider) read(ctx context.Context, id infra.ID) (*infra.Machine, error) {
	place, name, err := parseID(id.Key)
	if err != nil {
		return nil, err
	}
	var instance *instance
	err = p.get(ctx, place.instances()+"/"+name, instanceFields, "", &instance)
	switch {
	case isInstanceNotFound(err, place, name):
		return nil, nil
	case err != nil:
		return nil, explain(place.String(), err)
	case instance == nil || instance.Name != name:
		return nil, explain(place.String(), errors.New("the reply is not the instance asked for; check the endpoint"))
	}
	return new(machineOf(place, instance, p.spec.Network)), nil
}

func pick(ids []infra.ID, at []int) []infra.ID {
	picked := make([]infra.ID, len(at))
	for i := range at {
		picked[i] = ids[at[i]]
	}
	return picked
}
