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

// Traits describes Proxmox VE. Addresses are no key, as Proxmox knows them only through the guest agent, which a dead VM lacks.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:       "proxmox",
		IDPrefixes: []string{scheme},
		Keys:       infra.ByName | infra.ByUUID,
		UUIDIsID:   true,
		ReusesIDs:  true,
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
		a.Now = env.Now
		a.SignIn = a.login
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
	uuids, vmidsByRegion := groupIDs(ids)
	rounds := make([]*round, len(p.clusters))
	p.inEach(func(i int, c *cluster) {
		vmids := vmidsByRegion[c.region]
		if len(vmids.ids) == 0 && len(uuids.ids) == 0 {
			return
		}
		rounds[i] = c.open(ctx)
		vmids.copyAnswers(lookups, rounds[i].byVMID(ctx, vmids.ids, direct))
		if len(uuids.ids) > 0 {
			rounds[i].readLikely(ctx, uuids.ids)
		}
	})
	if len(uuids.ids) == 0 {
		return lookups
	}

	// A restored copy has its original's UUID. So a UUID is absent, or its VM off, only once this round has read every VM of every cluster.
	found := infra.PickLiveliest(machinesOf(rounds), uuids.ids, nil)
	if direct || slices.ContainsFunc(found, mayBeGone) {
		gap := p.readAllUUIDs(ctx, rounds)
		if direct {
			p.inEach(func(i int, _ *cluster) { rounds[i].confirmOffByUUID(ctx, uuids.ids) })
		}
		found = infra.PickLiveliest(machinesOf(rounds), uuids.ids, gap)
	}
	uuids.copyAnswers(lookups, found)
	return lookups
}

// RehearseMiss implements infra.MissRehearser. A missed VMID must be free, and a missed UUID that of no VM, hidden or not.
func (p *provider) RehearseMiss(ctx context.Context, id infra.ID) error {
	region, vmid := splitID(id.Key)
	failures := make([]error, len(p.clusters))
	p.inEach(func(i int, c *cluster) {
		if vmid == 0 {
			_, failures[i] = c.open(ctx).gaps(ctx, infra.ByUUID)
			return
		}
		if c.region != region {
			return
		}
		// This VMID is in use, so the call works if it says that.
		if _, err := isFree(ctx, c.api, vmid); err != nil {
			failures[i] = c.named(err)
		}
	})
	return cmp.Or(failures...)
}

// idGroup holds some of the ids that Get was given.
type idGroup struct {
	ids []infra.ID
	// indexes holds each id's place among all of them.
	indexes []int
}

// groupIDs separates the UUIDs, which any cluster may have, from the VMIDs of each region.
func groupIDs(ids []infra.ID) (uuids idGroup, vmidsByRegion map[string]idGroup) {
	vmidsByRegion = map[string]idGroup{}
	for i, id := range ids {
		region, vmid := splitID(id.Key)
		if vmid == 0 {
			uuids = uuids.with(i, id)
		} else {
			vmidsByRegion[region] = vmidsByRegion[region].with(i, id)
		}
	}
	return uuids, vmidsByRegion
}

func (g idGroup) with(index int, id infra.ID) idGroup {
	g.ids = append(g.ids, id)
	g.indexes = append(g.indexes, index)
	return g
}

// copyAnswers puts the answer for each of the group's ids in that id's place among all.
func (g idGroup) copyAnswers(all, answers []infra.Lookup) {
	for i, answer := range answers {
		all[g.indexes[i]] = answer
	}
}

func mayBeGone(lookup infra.Lookup) bool {
	return lookup.Machine == nil || lookup.Machine.State == infra.StateOff
}

// readAllUUIDs reads every VM of every cluster, and says why a UUID may have been missed even so.
func (p *provider) readAllUUIDs(ctx context.Context, rounds []*round) (gap error) {
	gaps := make([]error, len(rounds))
	p.inEach(func(i int, _ *cluster) {
		_, gaps[i] = rounds[i].gaps(ctx, infra.ByUUID)
	})
	return cmp.Or(gaps...)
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
	byName := make([]error, len(rounds))
	byUUID := make([]error, len(rounds))
	p.inEach(func(i int, c *cluster) {
		rounds[i] = c.open(ctx)
		byName[i], byUUID[i] = rounds[i].gaps(ctx, keys)
	})
	return infra.Inventory{
		Machines: machinesOf(rounds),
		Gaps:     map[infra.Keys]error{infra.ByName: cmp.Or(byName...), infra.ByUUID: cmp.Or(byUUID...)},
	}, nil
}
