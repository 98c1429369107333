// Package openstack asks OpenStack Nova whether servers exist.
package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// mostSingleReads is the number of ids above which a page of the list is the cheaper way to find them.
	mostSingleReads = 20
	parallelReads   = 4
	// listFor bounds the search for ids in the list, which covers the whole project. The rest are read singly.
	listFor = time.Minute
	// mostFailedReads end a round's single reads.
	mostFailedReads = 20
	// softDeleteAge is how far back soft-deleted servers are looked for. A busy project changes very many.
	softDeleteAge = 24 * time.Hour
)

// Traits describes OpenStack.
func Traits() infra.Traits {
	return infra.Traits{
		Kind: "openstack", IDPrefixes: []string{scheme}, TalosPlatform: "openstack",
		Keys: infra.ByName | infra.ByAddress | infra.ByUUID, UUIDIsID: true,
	}
}

type provider struct {
	keystone *keystone
	now      func() time.Time
	// regions are searched when an id names none. Empty means all of the catalogue's.
	regions []string
	// onlyRegions leaves the ids of other regions to other sources.
	onlyRegions bool
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.OpenStackSource, env *connect.Env) (infra.Provider, error) {
	s, err := readSettings(env.Secret, spec.Cloud)
	if err != nil {
		return nil, err
	}
	env.Conceal(s.get("password"), s.get("trustee-password"), s.get("application-credential-secret"))
	k := &keystone{env: env, projectID: spec.ProjectID, cutShort: s.get(cutShort)}
	k.Now, k.SignIn = env.Now, k.login
	if k.url, err = s.identityURL(); err != nil {
		return nil, err
	}
	if k.auth, err = s.authOptions(); err != nil {
		return nil, err
	}
	if k.endpointInterface, err = s.endpointInterface(); err != nil {
		return nil, err
	}
	if k.client, err = env.HTTPClient(s.httpOptions(env.Secret)); err != nil {
		return nil, err
	}
	p := &provider{keystone: k, now: env.Now, regions: slices.Sorted(slices.Values(spec.Regions)), onlyRegions: len(spec.Regions) > 0}
	if region := s.get("region"); region != "" && !p.onlyRegions {
		p.regions = []string{region}
	}
	return p, nil
}

func (p *provider) searched(s *session) []string {
	if len(p.regions) > 0 {
		return p.regions
	}
	return s.regionNames()
}

// Get implements infra.Provider. Every miss rests on a direct read, whether or not that is asked for.
func (p *provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	var lookups []infra.Lookup
	if err := p.keystone.Use(ctx, func(s *session) { lookups = p.getAll(ctx, s, ids) }); err != nil {
		return infra.FailAll(ids, err)
	}
	return lookups
}

func (p *provider) getAll(ctx context.Context, s *session, ids []infra.ID) []infra.Lookup {
	type batch struct {
		at      []int
		ids     []infra.ID
		lookups []infra.Lookup
	}
	batches, searched := map[string]*batch{}, p.searched(s)
	var regions []string
	for i, id := range ids {
		candidates := searched
		if region, _ := splitID(id.Key); region != "" {
			candidates = []string{region}
		}
		for _, region := range candidates {
			if batches[region] == nil {
				batches[region], regions = &batch{}, append(regions, region)
			}
			b := batches[region]
			b.at, b.ids = append(b.at, i), append(b.ids, id)
		}
	}
	apis := map[string]*nova{}
	for region, b := range batches {
		api, err := s.nova(region)
		if apis[region] = api; err != nil {
			b.lookups = infra.FailAll(b.ids, err)
		}
	}
	connect.InParallel(regions, len(regions), func(_ int, region string) {
		if b := batches[region]; b.lookups == nil {
			b.lookups = getIn(ctx, apis[region], b.ids)
		}
	})

	lookups := make([]infra.Lookup, len(ids))
	for _, region := range regions {
		for i, lookup := range batches[region].lookups {
			if best := &lookups[batches[region].at[i]]; weight(lookup) > weight(*best) {
				*best = lookup
			}
		}
	}
	return lookups
}

// weight ranks the regions' answers for one id: a miss counts only if every region has one.
func weight(lookup infra.Lookup) int {
	switch {
	case lookup.Machine != nil:
		return 2
	case lookup.Err != nil:
		return 1
	}
	return 0
}

func getIn(ctx context.Context, api *nova, ids []infra.ID) []infra.Lookup {
	var all listing
	if len(ids) > mostSingleReads {
		bounded, cancel := context.WithTimeout(ctx, listFor)
		defer cancel()
		// It only saves reads, so it may fail or stop short.
		all, _ = api.list(bounded, url.Values{}, len(ids)/mostSingleReads)
	}
	listed := byID(all.servers)
	var failures atomic.Int32
	var lastFailure atomic.Pointer[error]
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		_, uuid := splitID(id.Key)
		found := listed[uuid]
		if found == nil {
			if failures.Load() >= mostFailedReads {
				return nil, *lastFailure.Load()
			}
			var err error
			if found, err = api.server(ctx, uuid); err != nil {
				lastFailure.Store(&err)
				failures.Add(1)
				return nil, err
			}
		}
		switch {
		case found == nil || found.isDeleted():
			return nil, nil
		case found.inDownCell():
			return nil, api.problem("the Nova cell that holds the server is down")
		}
		return new(found.machine(api)), nil
	})
}

func byID(servers []server) map[string]*server {
	index := make(map[string]*server, len(servers))
	for i := range servers {
		index[strings.ToLower(servers[i].ID)] = &servers[i]
	}
	return index
}

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	var machines [][]infra.Machine
	var gaps []error
	err := p.keystone.Use(ctx, func(s *session) {
		regions := p.searched(s)
		machines, gaps = make([][]infra.Machine, len(regions)), make([]error, len(regions))
		connect.InParallel(regions, len(regions), func(i int, region string) { machines[i], gaps[i] = p.listIn(ctx, s, region) })
	})
	if err != nil {
		return infra.Inventory{}, err
	}
	gap := cmp.Or(gaps...)
	return infra.Inventory{
		Machines: slices.Concat(machines...),
		Gaps:     map[infra.Keys]error{infra.ByName: gap, infra.ByAddress: gap, infra.ByUUID: gap},
	}, nil
}

// listIn returns the machines that it could read, and why there may be more.
func (p *provider) listIn(ctx context.Context, s *session, region string) ([]infra.Machine, error) {
	api, err := s.nova(region)
	if err != nil {
		return nil, err
	}
	all, gap := api.list(ctx, url.Values{}, mostPages)
	if doubt := all.doubt(); gap == nil && doubt != "" {
		gap = api.problem(doubt)
	}
	var changed []server
	if gap == nil {
		changed, gap = api.changedSince(ctx, p.now().Add(-softDeleteAge))
	}
	var machines []infra.Machine
	seen := map[string]bool{}
	// The later reply comes first, as it is the newer.
	for _, found := range slices.Concat(changed, all.servers) {
		if !seen[found.ID] && !found.inDownCell() && !found.isDeleted() {
			machines = append(machines, found.machine(api))
		}
		seen[found.ID] = true
	}
	return machines, gap
}
