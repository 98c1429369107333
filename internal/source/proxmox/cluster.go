package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// cluster answers for one Proxmox cluster.
type cluster struct {
	*api
	// lastUUIDs holds the UUID that each VMID had when it was last read. It
	// says where to look first. No answer is taken from it, as VMIDs are reused.
	lastUUIDs map[int]string
}

// round is the work of one Get or List in one cluster.
type round struct {
	*cluster
	view *view
	// err is why there is no view.
	err error
}

// named puts the cluster's name before an error.
func (c *cluster) named(err error) error {
	if err == nil || c.region == "" {
		return err
	}
	return fmt.Errorf("region %s: %w", c.region, err)
}

func (c *cluster) open(ctx context.Context) *round {
	v, err := openView(ctx, c.api)
	return &round{cluster: c, view: v, err: c.named(err)}
}

func (r *round) byVMID(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	if r.err != nil {
		return infra.FailAll(ids, r.err)
	}
	wanted := make(map[int]bool, len(ids))
	for _, id := range ids {
		_, vmid := splitID(id.Key)
		wanted[vmid] = true
	}
	isWanted := func(g *guest) bool { return wanted[g.VMID] }
	r.view.readUUIDs(ctx, isWanted)
	if direct {
		r.view.confirmOff(ctx, isWanted)
	}
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		_, vmid := splitID(id.Key)
		if g := r.view.guests[vmid]; g != nil {
			return new(g.machine(r.region)), nil
		}
		return nil, r.named(r.view.confirmFree(ctx, vmid))
	})
}

// readLikely reads the VMs that are new to us, and those that had one of the wanted UUIDs.
func (r *round) readLikely(ctx context.Context, ids []infra.ID) {
	if r.err != nil {
		return
	}
	wanted := uuidsOf(ids)
	r.view.readUUIDs(ctx, func(g *guest) bool {
		uuid, known := r.lastUUIDs[g.VMID]
		return !known || wanted[uuid]
	})
	r.remember()
}

// confirmOffByUUID asks the hosts about each VM that has one of the wanted UUIDs, and is listed as off.
func (r *round) confirmOffByUUID(ctx context.Context, ids []infra.ID) {
	if r.err != nil {
		return
	}
	wanted := uuidsOf(ids)
	r.view.confirmOff(ctx, func(g *guest) bool { return wanted[g.uuid] })
}

// uuidsOf returns the ids' UUIDs, in both byte orders.
func uuidsOf(ids []infra.ID) map[string]bool {
	uuids := make(map[string]bool, 2*len(ids))
	for _, id := range ids {
		uuid := strings.TrimPrefix(id.Key, scheme)
		uuids[uuid] = true
		uuids[swapped(uuid)] = true
	}
	return uuids
}

// remember updates lastUUIDs. A VM that this round could not read keeps its entry, and one that is gone loses it.
func (r *round) remember() {
	last := r.lastUUIDs
	r.lastUUIDs = make(map[int]string, len(r.view.guests))
	for vmid, g := range r.view.guests {
		if g.read && g.uuidErr == nil {
			r.lastUUIDs[vmid] = g.uuid
		} else if uuid, known := last[vmid]; known {
			r.lastUUIDs[vmid] = uuid
		}
	}
}

func (r *round) machines() []infra.Machine {
	if r.err != nil {
		return nil
	}
	machines := make([]infra.Machine, 0, len(r.view.guests))
	for _, g := range r.view.sorted() {
		machines = append(machines, g.machine(r.region))
	}
	return machines
}

// gaps reads what those keys need, and says why a miss by name or by UUID would prove nothing.
func (r *round) gaps(ctx context.Context, keys infra.Keys) (byName, byUUID error) {
	if r.err != nil {
		return r.err, r.err
	}
	if keys.Has(infra.ByUUID) {
		r.view.readUUIDs(ctx, func(*guest) bool { return true })
		r.remember()
	}
	hidden := r.view.confirmNoneHidden(ctx)
	byName = cmp.Or(r.view.nameGap(), hidden)
	byUUID = cmp.Or(r.view.uuidGap(), hidden)
	return r.named(byName), r.named(byUUID)
}
