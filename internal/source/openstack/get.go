package openstack

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// maxSingleReads is the number of ids above which a page of the list is the cheaper way to find them.
	maxSingleReads = 20
	parallelReads  = 4
	// listTimeout bounds the search for ids in the list, which covers the whole project. The rest are read singly.
	listTimeout = time.Minute
	// maxFailedReads end a round's single reads.
	maxFailedReads = 20
)

// regionBatch holds the ids that are looked for in one region, and that region's answers.
type regionBatch struct {
	region string
	ids    []infra.ID
	// indexes holds each id's place among all that Get was given.
	indexes []int
	lookups []infra.Lookup
}

// Get implements infra.Provider. Every miss rests on a direct read, whether or not that is asked for.
func (p *provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	var lookups []infra.Lookup
	err := p.keystone.Use(ctx, func(s *session) { lookups = p.getAll(ctx, s, ids) })
	if err != nil {
		return infra.FailAll(ids, err)
	}
	return lookups
}

// RehearseMiss implements infra.MissRehearser. A miss takes an answer from each region where the server can be.
func (p *provider) RehearseMiss(ctx context.Context, id infra.ID) error {
	var failure error
	err := p.keystone.Use(ctx, func(s *session) {
		failure = nil
		for _, batch := range p.askRegions(ctx, s, []infra.ID{id}) {
			failure = cmp.Or(failure, batch.lookups[0].Err)
		}
	})
	return cmp.Or(err, failure)
}

func (p *provider) askRegions(ctx context.Context, s *session, ids []infra.ID) []*regionBatch {
	batches := batchByRegion(ids, p.regionsToSearch(s))
	connect.InParallel(batches, len(batches), func(_ int, batch *regionBatch) {
		api, err := s.nova(batch.region)
		if err != nil {
			batch.lookups = infra.FailAll(batch.ids, err)
			return
		}
		batch.lookups = getIn(ctx, api, batch.ids)
	})
	return batches
}

func (p *provider) getAll(ctx context.Context, s *session, ids []infra.ID) []infra.Lookup {
	lookups := make([]infra.Lookup, len(ids))
	for _, batch := range p.askRegions(ctx, s, ids) {
		for i, lookup := range batch.lookups {
			index := batch.indexes[i]
			lookups[index] = mergeLookups(lookups[index], lookup)
		}
	}
	return lookups
}

// batchByRegion puts each id in the batch of its region. An id that names no region goes into that of every default region.
func batchByRegion(ids []infra.ID, defaultRegions []string) []*regionBatch {
	var batches []*regionBatch
	byRegion := map[string]*regionBatch{}
	for i, id := range ids {
		regions := defaultRegions
		if region, _ := splitID(id.Key); region != "" {
			regions = []string{region}
		}
		for _, region := range regions {
			batch := byRegion[region]
			if batch == nil {
				batch = &regionBatch{region: region}
				byRegion[region] = batch
				batches = append(batches, batch)
			}
			batch.ids = append(batch.ids, id)
			batch.indexes = append(batch.indexes, i)
		}
	}
	return batches
}

// mergeLookups joins two regions' answers for one id. A server is absent only if both regions say so.
func mergeLookups(first, second infra.Lookup) infra.Lookup {
	switch {
	case first.Machine != nil:
		return first
	case second.Machine != nil:
		return second
	case first.Err != nil:
		return first
	default:
		return second
	}
}

func getIn(ctx context.Context, api *nova, ids []infra.ID) []infra.Lookup {
	reader := &serverReader{api: api}
	if len(ids) > maxSingleReads {
		bounded, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		// The list only saves single reads, so it may fail or stop short.
		all, _ := api.list(bounded, url.Values{}, len(ids)/maxSingleReads)
		reader.listed = byID(all.servers)
	}
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		_, uuid := splitID(id.Key)
		found, err := reader.read(ctx, uuid)
		switch {
		case err != nil:
			return nil, err
		case found == nil || found.isDeleted():
			return nil, nil
		case found.inDownCell():
			return nil, api.problem("the Nova cell that holds the server is down")
		}
		return new(found.machine(api)), nil
	})
}

// serverReader finds servers in one region for one round. It stops calling a Nova that keeps failing.
type serverReader struct {
	api         *nova
	listed      map[string]*server
	failures    atomic.Int32
	lastFailure atomic.Pointer[error]
}

// read returns nil if Nova has no such server.
func (r *serverReader) read(ctx context.Context, uuid string) (*server, error) {
	if found := r.listed[uuid]; found != nil {
		return found, nil
	}
	if r.failures.Load() >= maxFailedReads {
		return nil, *r.lastFailure.Load()
	}
	found, err := r.api.server(ctx, uuid)
	if err != nil {
		r.lastFailure.Store(&err)
		r.failures.Add(1)
		return nil, err
	}
	return found, nil
}

func byID(servers []server) map[string]*server {
	index := make(map[string]*server, len(servers))
	for i := range servers {
		index[strings.ToLower(servers[i].ID)] = &servers[i]
	}
	return index
}
