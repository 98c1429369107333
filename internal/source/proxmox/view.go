package proxmox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// parallelReads is the number of API workers that a host has by default.
const parallelReads = 3

// member is an entry of the cluster's status: a host, or the cluster itself.
type member struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Online  flag   `json:"online"`
	Quorate flag   `json:"quorate"`
}

// view is one round's picture of a cluster.
type view struct {
	api     *api
	offline map[string]bool
	guests  map[int]*guest
}

// openView fails unless the host that answers has quorum: one that is cut off goes on serving its old list.
func openView(ctx context.Context, a *api) (*view, error) {
	members, err := a.members(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{api: a, offline: map[string]bool{}}
	// A host that is in no cluster lists only itself, and needs no quorum.
	quorate := len(members) == 1 && members[0].Type == "node"
	for _, m := range members {
		if m.Type == "cluster" {
			quorate = bool(m.Quorate)
		} else {
			v.offline[m.Name] = !bool(m.Online)
		}
	}
	if !quorate {
		return nil, errors.New("the host that answers has no quorum, so its list of VMs may be out of date")
	}
	v.guests, err = listGuests(ctx, a)
	return v, err
}

func listGuests(ctx context.Context, a *api) (map[int]*guest, error) {
	listed, err := get[[]guest](ctx, a, "/cluster/resources?type=vm")
	if err != nil {
		return nil, err
	}
	if len(listed) == 0 {
		// An empty list is also the reply of a host that fails to read its list, and then every VMID looks free.
		return nil, errors.New("no VM at all is visible; the credential needs VM.Audit on /vms, and an empty cluster is best left out of regions")
	}
	guests := make(map[int]*guest, len(listed))
	for i, g := range listed {
		if g.VMID == 0 || g.Host == "" {
			return nil, errUnexpectedReply
		}
		guests[g.VMID] = &listed[i]
	}
	return guests, nil
}

// sorted keeps messages the same from call to call.
func (v *view) sorted() []*guest {
	return slices.SortedFunc(maps.Values(v.guests), func(a, b *guest) int { return a.VMID - b.VMID })
}

// readUUIDs reads the UUID of each wanted VM that this round has not read yet.
func (v *view) readUUIDs(ctx context.Context, wanted func(*guest) bool) {
	var unread []*guest
	for _, g := range v.sorted() {
		if !g.read && wanted(g) {
			unread = append(unread, g)
		}
	}
	v.readEach(ctx, unread)

	// A host gives the same 500 for a VM that was just destroyed and for one that just migrated away. A new list tells them apart.
	var failed []*guest
	for _, g := range unread {
		if errors.Is(g.uuidErr, statusError(http.StatusInternalServerError)) {
			failed = append(failed, g)
		}
	}
	if len(failed) == 0 {
		return
	}
	latest, err := listGuests(ctx, v.api)
	if err != nil {
		return
	}
	for _, g := range failed {
		if latest[g.VMID] == nil {
			delete(v.guests, g.VMID)
		}
	}
	moved := v.takeMoved(latest)
	moved = slices.DeleteFunc(moved, func(g *guest) bool { return !wanted(g) })
	v.readEach(ctx, moved)
}

// takeMoved updates the view with the VMs that a later list shows in a new place, and returns them.
func (v *view) takeMoved(latest map[int]*guest) []*guest {
	var moved []*guest
	for vmid, g := range latest {
		old := v.guests[vmid]
		// A destroyed VM may have come back under a new VMID.
		isNew := old == nil
		hasMigrated := !isNew && old.uuidErr != nil && old.Host != g.Host
		if isNew || hasMigrated {
			v.guests[vmid] = g
			moved = append(moved, g)
		}
	}
	return moved
}

func (v *view) readEach(ctx context.Context, guests []*guest) {
	connect.InParallel(guests, parallelReads, func(_ int, g *guest) {
		g.uuid, g.uuidErr = v.readUUID(ctx, g)
		g.read = true
	})
}

func (v *view) readUUID(ctx context.Context, g *guest) (string, error) {
	switch {
	case g.Type == "lxc":
		return "", nil
	case v.offline[g.Host]:
		return "", fmt.Errorf("its host %s is offline", g.Host)
	}
	// Without current=1 the reply shows pending edits, which the guest has not seen.
	config, err := get[vmConfig](ctx, v.api, fmt.Sprintf("/nodes/%s/qemu/%d/config?current=1", url.PathEscape(g.Host), g.VMID))
	if err != nil {
		return "", fmt.Errorf("host %s: %w", g.Host, err)
	}
	return config.uuid()
}

// confirmOff asks the host of each wanted guest that is listed as off. The list has only the
// hosts' last reports, which can be five minutes old while a host's pvestatd hangs.
func (v *view) confirmOff(ctx context.Context, wanted func(*guest) bool) {
	listedOff := slices.DeleteFunc(v.sorted(), func(g *guest) bool { return g.state() != infra.StateOff || !wanted(g) })
	connect.InParallel(listedOff, parallelReads, func(_ int, g *guest) {
		path := fmt.Sprintf("/nodes/%s/%s/%d/status/current", url.PathEscape(g.Host), url.PathEscape(g.Type), g.VMID)
		current, err := get[struct{ Status, Lock string }](ctx, v.api, path)
		if err != nil {
			g.Status = fmt.Sprintf("listed as stopped, which host %s does not confirm: %v", g.Host, err)
			return
		}
		g.Status = current.Status
		g.Lock = current.Lock
	})
}

// uuidGap says why a UUID that no VM was seen to have may yet belong to one.
func (v *view) uuidGap() error {
	for _, g := range v.sorted() {
		if g.uuidErr != nil {
			return fmt.Errorf("the UUID of VM %d cannot be read: %w", g.VMID, g.uuidErr)
		}
	}
	return nil
}

// nameGap says why a name that no VM was seen to have may yet belong to one.
func (v *view) nameGap() error {
	for _, g := range v.sorted() {
		if g.Name == "" || g.Lock == "create" {
			return fmt.Errorf("the name of VM %d is not known: its host %s is down, or the VM is new", g.VMID, g.Host)
		}
	}
	return nil
}
