// Package openstack asks OpenStack Nova whether servers exist.
package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// softDeleteAge is how far back soft-deleted servers are looked for. A busy project changes very many.
const softDeleteAge = 24 * time.Hour

// Traits describes OpenStack.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "openstack",
		IDPrefixes:    []string{scheme},
		TalosPlatform: "openstack",
		Keys:          infra.ByName | infra.ByAddress | infra.ByUUID,
		UUIDIsID:      true,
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
	k.Now = env.Now
	k.SignIn = k.login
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
	p := &provider{
		keystone:    k,
		now:         env.Now,
		regions:     slices.Sorted(slices.Values(spec.Regions)),
		onlyRegions: len(spec.Regions) > 0,
	}
	region := s.get("region")
	if region != "" && !p.onlyRegions {
		p.regions = []string{region}
	}
	return p, nil
}

func (p *provider) regionsToSearch(s *session) []string {
	if len(p.regions) > 0 {
		return p.regions
	}
	return s.regionNames()
}

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	var machines [][]infra.Machine
	var gaps []error
	err := p.keystone.Use(ctx, func(s *session) {
		regions := p.regionsToSearch(s)
		machines = make([][]infra.Machine, len(regions))
		gaps = make([]error, len(regions))
		connect.InParallel(regions, len(regions), func(i int, region string) {
			machines[i], gaps[i] = p.listIn(ctx, s, region)
		})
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
	all, gap := api.list(ctx, url.Values{}, maxPages)
	doubt := all.doubt()
	if gap == nil && doubt != "" {
		gap = api.problem(doubt)
	}
	var changed []server
	if gap == nil {
		changed, gap = api.changedSince(ctx, p.now().Add(-softDeleteAge))
	}
	var machines []infra.Machine
	seen := map[string]bool{}
	// A server can be in both lists. The list of changes was read later, so its entry counts.
	for _, found := range slices.Concat(changed, all.servers) {
		if seen[found.ID] {
			continue
		}
		seen[found.ID] = true
		if found.inDownCell() || found.isDeleted() {
			continue
		}
		machines = append(machines, found.machine(api))
	}
	return machines, gap
}
