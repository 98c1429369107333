// Package proxmox asks Proxmox VE whether VMs exist.
package proxmox

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Traits describes Proxmox VE. It knows a VM's addresses only through the guest agent, which a dead VM lacks.
func Traits() infra.Traits {
	return infra.Traits{
		Kind: "proxmox", IDPrefixes: []string{scheme},
		Keys: infra.ByName | infra.ByUUID, UUIDIsID: true, ReusesIDs: true,
	}
}

type provider struct {
	clusters []*cluster
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.ProxmoxSource, env *connect.Env) (infra.Provider, error) {
	configs, err := readConfig(env.Secret, spec.Regions)
	if err != nil {
		return nil, err
	}
	p := &provider{}
	for _, config := range configs {
		env.Conceal(config.tokenSecret, config.password, url.QueryEscape(config.password))
		client, err := env.HTTPClient(connect.HTTPOptions{CA: env.Secret.CA(), Insecure: config.insecure})
		if err != nil {
			return nil, err
		}
		a := &api{clusterConfig: config, env: env, client: client}
		a.Now, a.SignIn = env.Now, a.login
		p.clusters = append(p.clusters, &cluster{api: a})
	}
	return p, nil
}

// inEach works on the clusters side by side, so that a slow one leaves the others their time.
func (p *provider) inEach(work func(i int, c *cluster)) {
	connect.InParallel(p.clusters, len(p.clusters), work)
}

// Get implements infra.Provider.
func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	lookups := make([]infra.Lookup, len(ids))
	uuidAt, uuids := pick(ids, func(_ string, vmid int) bool { return vmid == 0 })
	rounds := make([]*round, len(p.clusters))
	p.inEach(func(i int, c *cluster) {
		at, own := pick(ids, func(region string, vmid int) bool { return vmid != 0 && region == c.region })
		if len(own)+len(uuids) == 0 {
			return
		}
		rounds[i] = c.open(ctx)
		for j, lookup := range rounds[i].byVMID(ctx, own) {
			lookups[at[j]] = lookup
		}
		if len(uuids) > 0 {
			rounds[i].readLikely(ctx, uuids)
		}
	})
	if len(uuids) > 0 {
		for j, lookup := range p.byUUID(ctx, rounds, uuids, direct) {
			lookups[uuidAt[j]] = lookup
		}
	}
	return lookups
}

func pick(ids []infra.ID, wanted func(region string, vmid int) bool) (at []int, picked []infra.ID) {
	for i, id := range ids {
		if wanted(splitID(id.Key)) {
			at, picked = append(at, i), append(picked, id)
		}
	}
	return at, picked
}

// byUUID calls a UUID absent, or its VM off, only once every VM of every cluster has been read in this round.
func (p *provider) byUUID(ctx context.Context, rounds []*round, ids []infra.ID, direct bool) []infra.Lookup {
	// A restored copy has its original's UUID.
	lookups := infra.PickLiveliest(machinesOf(rounds), ids, nil)
	mayBeGone := func(l infra.Lookup) bool { return l.Machine == nil || l.Machine.State == infra.StateOff }
	if !direct && !slices.ContainsFunc(lookups, mayBeGone) {
		return lookups
	}
	gaps := make([]error, len(rounds))
	p.inEach(func(i int, _ *cluster) { _, gaps[i] = rounds[i].gaps(ctx, infra.ByUUID) })
	return infra.PickLiveliest(machinesOf(rounds), ids, cmp.Or(gaps...))
}

func machinesOf(rounds []*round) []infra.Machine {
	var machines []infra.Machine
	for _, r := range rounds {
		machines = append(machines, r.machines()...)
	}
	return machines
}

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	rounds := make([]*round, len(p.clusters))
	byName, byUUID := make([]error, len(rounds)), make([]error, len(rounds))
	p.inEach(func(i int, c *cluster) {
		rounds[i] = c.open(ctx)
		byName[i], byUUID[i] = rounds[i].gaps(ctx, keys)
	})
	return infra.Inventory{
		Machines: machinesOf(rounds),
		Gaps:     map[infra.Keys]error{infra.ByName: cmp.Or(byName...), infra.ByUUID: cmp.Or(byUUID...)},
	}, nil
}
