// Package proxmox asks Proxmox VE whether VMs exist.
package proxmox

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Traits describes Proxmox VE. It knows a VM's addresses only through the guest agent, which a dead VM lacks.
func Traits() existence.Traits {
	return existence.Traits{
		Kind: "proxmox", IDPrefixes: []string{scheme},
		Keys: existence.ByName | existence.ByUUID, UUIDIsID: true, ReusesIDs: true,
	}
}

type provider struct {
	clusters []*cluster
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.ProxmoxSource, env *connect.Env) (existence.Provider, error) {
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

// Get implements existence.Provider.
func (p *provider) Get(ctx context.Context, ids []existence.ID, direct bool) []existence.Lookup {
	lookups := make([]existence.Lookup, len(ids))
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

func pick(ids []existence.ID, wanted func(region string, vmid int) bool) (at []int, picked []existence.ID) {
	for i, id := range ids {
		if wanted(splitID(id.Key)) {
			at, picked = append(at, i), append(picked, id)
		}
	}
	return at, picked
}

// byUUID calls a UUID absent, or its VM off, only once every VM of every cluster has been read in this round.
func (p *provider) byUUID(ctx context.Context, rounds []*round, ids []existence.ID, direct bool) []existence.Lookup {
	// A restored copy has its original's UUID.
	lookups := existence.PickLiveliest(machinesOf(rounds), ids, nil)
	mayBeGone := func(l existence.Lookup) bool { return l.Machine == nil || l.Machine.State == existence.StateOff }
	if !direct && !slices.ContainsFunc(lookups, mayBeGone) {
		return lookups
	}
	gaps := make([]error, len(rounds))
	p.inEach(func(i int, _ *cluster) { _, gaps[i] = rounds[i].gaps(ctx, existence.ByUUID) })
	return existence.PickLiveliest(machinesOf(rounds), ids, cmp.Or(gaps...))
}

func machinesOf(rounds []*round) []existence.Machine {
	var machines []existence.Machine
	for _, r := range rounds {
		machines = append(machines, r.machines()...)
	}
	return machines
}

// List implements existence.Provider.
func (p *provider) List(ctx context.Context, keys existence.Keys) (existence.Inventory, error) {
	rounds := make([]*round, len(p.clusters))
	byName, byUUID := make([]error, len(rounds)), make([]error, len(rounds))
	p.inEach(func(i int, c *cluster) {
		rounds[i] = c.open(ctx)
		byName[i], byUUID[i] = rounds[i].gaps(ctx, keys)
	})
	return existence.Inventory{
		Machines: machinesOf(rounds),
		Gaps:     map[existence.Keys]error{existence.ByName: cmp.Or(byName...), existence.ByUUID: cmp.Or(byUUID...)},
	}, nil
}
