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
	// maxSingleReads is the most ids of one zone that are read one by one. For more, a list is cheaper.
	maxSingleReads = 10
	// maxConfirmations spares the project's quota when a whole pool is gone. A direct round has no such limit.
	maxConfirmations = 50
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
	indexesByZone := map[location][]int{}
	for i, id := range ids {
		place, _, err := parseID(id.Key)
		if err != nil {
			lookups[i].Err = err
			continue
		}
		indexesByZone[place] = append(indexesByZone[place], i)
	}
	zones := slices.Collect(maps.Keys(indexesByZone))
	connect.InParallel(zones, parallelZones, func(_ int, place location) {
		indexes := indexesByZone[place]
		answers := p.askZone(ctx, place, idsAt(ids, indexes), direct)
		for i, answer := range answers {
			lookups[indexes[i]] = answer
		}
	})
	return lookups
}

// askZone reads a few ids one by one. For more, the zone is listed, and what the list lacks is confirmed by reads.
func (p *provider) askZone(ctx context.Context, place location, ids []infra.ID, direct bool) []infra.Lookup {
	if len(ids) <= maxSingleReads {
		return connect.GetEach(ctx, ids, parallelReads, p.read)
	}
	machines, err := p.listZone(ctx, place)
	lookups := infra.PickFrom(machines, ids)
	var missed []int
	for i := range lookups {
		if lookups[i].Machine == nil {
			missed = append(missed, i)
		}
	}
	if err != nil {
		// The list may be partial, so what it lacks is unknown.
		for _, index := range missed {
			lookups[index].Err = err
		}
		return lookups
	}
	if !direct && len(missed) > maxConfirmations {
		return lookups
	}
	confirmed := connect.GetEach(ctx, idsAt(ids, missed), parallelReads, p.read)
	for i, lookup := range confirmed {
		lookups[missed[i]] = lookup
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
	err = p.get(ctx, place.instances()+"/"+name, queryFor(instanceFields, ""), &instance)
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

func idsAt(ids []infra.ID, indexes []int) []infra.ID {
	picked := make([]infra.ID, len(indexes))
	for i, index := range indexes {
		picked[i] = ids[index]
	}
	return picked
}
