// Package vsphere asks VMware vCenter whether VMs exist.
package vsphere

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const scheme = "vsphere://"

var (
	errNeverFound = errors.New("no such VM is listed, but it was never found either, and vCenter leaves out those that the account may not see; " +
		"if no permission hides any, set seesEveryVM: true on the source")
	errOtherVCenter = errors.New("no such VM is listed, but it was found in a vCenter that the Secret no longer names")
)

// Traits describes vSphere.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "vsphere",
		IDPrefixes:    []string{scheme},
		TalosPlatform: "vmware",
		Keys:          infra.ByName | infra.ByAddress | infra.ByUUID,
		UUIDIsID:      true,
	}
}

type provider struct {
	vCenters    []*vCenter
	seesEveryVM bool
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.VSphereSource, env *connect.Env) (infra.Provider, error) {
	configs, err := readConfig(env.Secret)
	if err != nil {
		return nil, err
	}
	p := &provider{vCenters: make([]*vCenter, len(configs)), seesEveryVM: spec.SeesEveryVM}
	for i, c := range configs {
		if p.vCenters[i], err = newVCenter(c, env); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Parse implements infra.Provider.
func (*provider) Parse(providerID string) (infra.ID, error) {
	uuid, ours := strings.CutPrefix(providerID, scheme)
	switch {
	case !ours:
		return infra.ID{}, infra.ErrNotMine
	case !infra.IsUUID(uuid) || infra.IsUnsetUUID(uuid):
		return infra.ID{}, errors.New("expected vsphere://<BIOS UUID>")
	}
	return infra.ID{Key: strings.ToLower(providerID)}, nil
}

// readAll returns each vCenter's inventory, and all of them as one.
func (p *provider) readAll(ctx context.Context, keys infra.Keys) (each []inventory, all inventory) {
	each = make([]inventory, len(p.vCenters))
	connect.InParallel(p.vCenters, len(p.vCenters), func(i int, v *vCenter) { each[i] = v.read(ctx, keys) })
	if !p.seesEveryVM {
		all.mayHide = errNeverFound
	}
	for _, one := range each {
		all.machines = append(all.machines, one.machines...)
		all.mayHide = cmp.Or(all.mayHide, one.mayHide)
		all.err = cmp.Or(all.err, one.err)
	}
	return each, all
}

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	_, all := p.readAll(ctx, keys)
	gaps := map[infra.Keys]error{infra.ByName: all.err, infra.ByAddress: all.err, infra.ByUUID: all.err}
	return infra.Inventory{Machines: all.machines, Gaps: gaps, MayHide: all.mayHide}, nil
}

// Get implements infra.Provider. It goes by the list, as vCenter's search by UUID misses inaccessible VMs.
func (p *provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	each, all := p.readAll(ctx, 0)
	lookups := infra.PickLiveliest(all.machines, ids, all.err)
	byHandle := make(map[string]infra.Machine, len(all.machines))
	for _, machine := range all.machines {
		byHandle[machine.Handle] = machine
	}
	for i, id := range ids {
		if !seemsGoneOrOff(lookups[i]) {
			continue
		}
		// What was found may be a copy with the same UUID, so the remembered VM, which the Handle names, has the last word.
		found := lookups[i].Machine
		if remembered, listed := byHandle[id.Handle]; listed {
			if found == nil || found.ID != remembered.ID {
				lookups[i].Machine = withLostUUID(remembered, id)
			}
			continue
		}
		if id.Handle == "" {
			// No VM is remembered, so vCenter cannot be asked whether it hides this one.
			if found == nil {
				lookups[i].Err = all.mayHide
			}
			continue
		}
		if err := p.confirmRemoved(ctx, each, id.Handle); err != nil {
			lookups[i] = infra.Lookup{Err: err}
		}
	}
	return lookups
}

// RehearseMiss implements infra.MissRehearser. A miss takes an answer from every vCenter, and a remembered VM or a list that hides none.
func (p *provider) RehearseMiss(ctx context.Context, id infra.ID) error {
	_, all := p.readAll(ctx, 0)
	if all.err != nil || id.Handle != "" {
		return all.err
	}
	return all.mayHide
}

func seemsGoneOrOff(lookup infra.Lookup) bool {
	if lookup.Err != nil {
		return false
	}
	return lookup.Machine == nil || lookup.Machine.State == infra.StateOff
}

// withLostUUID returns the answer for a remembered VM that is still listed, but no longer under the UUID that was asked for.
func withLostUUID(remembered infra.Machine, id infra.ID) *infra.Machine {
	remembered.ID = id.Key
	remembered.State = infra.StateOther
	remembered.RawState += ", with its UUID changed or unreadable"
	return &remembered
}

// confirmRemoved asks the vCenter in which a VM was once found whether the VM is gone. each holds the vCenters' inventories, in their order.
func (p *provider) confirmRemoved(ctx context.Context, each []inventory, handle string) error {
	instance, reference, _ := strings.Cut(handle, "/")
	i := slices.IndexFunc(each, func(one inventory) bool { return one.instance == instance })
	if i < 0 {
		return errOtherVCenter
	}
	return p.vCenters[i].confirmRemoved(ctx, reference)
}
