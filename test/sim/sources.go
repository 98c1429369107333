package sim

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	idPrefix    = "sim://"
	talosPrefix = "talos://" + kindCloud + "/"
	// tombstonesLast is how long a cloud with unique ids lists a destroyed machine.
	tombstonesLast = 12 * time.Minute
	// stateLag is how far behind a lagging cloud is.
	stateLag = 8 * time.Minute
	// memberLag is how long a silent machine stays a member.
	memberLag = 3 * time.Minute
	absentFor = 10 * time.Minute
	silentFor = 20 * time.Minute
	slowCall  = 100 * time.Second
)

var (
	errUnavailable = errors.New("503 Service Unavailable")
	errZoneDown    = errors.New("zone b is unreachable")
)

// outlook counts the faults of the sources that are in force.
type outlook struct {
	failing, partial, slow, lagging int
	wrongProject                    []int
}

func (o *outlook) hasFault(pool int) bool {
	return o.failing+o.partial+o.lagging+o.wrongProject[pool] > 0
}

// zoneDown says whether a partial answer leaves out that id.
func (o *outlook) zoneDown(id string) bool {
	return o.partial > 0 && strings.HasPrefix(id, idPrefix+"b")
}

// shownState is the state that the cloud has on file, if it has the machine at all.
func (w *world) shownState(m *machine) (infra.State, bool) {
	lags := w.outlook.lagging > 0
	switch {
	case lags && w.Now().Sub(m.created) < stateLag:
		return 0, false
	case lags && w.Now().Sub(m.changed) < stateLag:
		return m.formerly, true
	}
	hasTombstone := w.ids == uniqueIDs && w.Now().Sub(m.changed) < tombstonesLast
	return m.state, m.exists() || hasTombstone
}

// provider is one credential's view of the cloud.
type provider struct {
	*world
	pool int
	// projects is true if the pool is split in two, and second if this is the view of the second.
	projects, second bool
}

func (w *world) cloudTraits() infra.Traits {
	keys := infra.ByName | infra.ByAddress | choose(w.knowsUUIDs(), infra.ByUUID, 0)
	return infra.Traits{Kind: kindCloud, TalosPlatform: kindCloud, Keys: keys, ReusesIDs: w.ids == recycledIDs}
}

// knowsUUIDs is true only where the scenario needs it, as most clouds do not.
func (w *world) knowsUUIDs() bool {
	return w.ids == recycledIDs || slices.ContainsFunc(w.pools, func(s settings) bool { return slices.Contains(s.matchBy, v1alpha1.MatchBySystemUUID) })
}

func (p provider) Parse(providerID string) (infra.ID, error) {
	rest, ok := strings.CutPrefix(providerID, idPrefix)
	if !ok {
		return infra.ID{}, infra.ErrNotMine
	}
	return infra.ID{Key: providerID, Scope: rest[:1], NamesScope: p.ids == namesAsIDs}, nil
}

func (p provider) show(m *machine) (infra.Machine, bool) {
	state, onFile := p.shownState(m)
	inOtherProject := p.projects && m.has(secondProject) != p.second
	if !onFile || inOtherProject || p.outlook.wrongProject[p.pool] > 0 {
		return infra.Machine{}, false
	}
	p.noteShown(m, state)
	listing := m.listing
	listing.State = state
	listing.RawState = [...]string{"error", "running", "paused", "off", "terminated"}[state]
	if m.renamed > 0 {
		listing.Names = []string{"renamed-" + m.name}
	}
	return listing, true
}

// file fills in what never changes in a machine's listing.
func (m *machine) file() {
	m.listing = infra.Machine{ID: m.id, Names: []string{m.name}, Addresses: []netip.Prefix{netip.PrefixFrom(m.address, 32)}, UUID: m.uuid, Created: m.created}
}

func (p provider) Get(_ context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	p.traceGet(ids, direct)
	if p.outlook.failing > 0 {
		return infra.FailAll(ids, errUnavailable)
	}
	lookups := make([]infra.Lookup, len(ids))
	for i, id := range ids {
		if p.outlook.zoneDown(id.Key) {
			lookups[i].Err = errZoneDown
			continue
		}
		for _, m := range p.machines {
			if m.id == id.Key && m.noGet == 0 {
				if listing, ok := p.show(m); ok {
					lookups[i].Machine = new(listing)
				}
			}
		}
	}
	return lookups
}

func (p provider) List(_ context.Context, keys infra.Keys) (infra.Inventory, error) {
	p.traceList(keys)
	if p.outlook.failing > 0 {
		return infra.Inventory{}, errUnavailable
	}
	inventory := infra.Inventory{Machines: make([]infra.Machine, 0, len(p.machines))}
	for _, m := range p.machines {
		if m.noList > 0 || p.outlook.zoneDown(m.id) {
			continue
		}
		if listing, ok := p.show(m); ok {
			inventory.Machines = append(inventory.Machines, listing)
		}
	}
	inventory.Machines = append(inventory.Machines, p.twinMachines()...)
	if p.outlook.partial > 0 {
		inventory.Gaps = map[infra.Keys]error{infra.ByName: errZoneDown, infra.ByAddress: errZoneDown, infra.ByUUID: errZoneDown}
	}
	return inventory, nil
}

// members is a source that knows only who is there now, as Talos's member list does.
type members struct{ *world }

func (members) Info() existence.Info {
	return existence.Info{AbsentFor: absentFor, SightingLag: memberLag}
}

func (members) Claim(n *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: n.Name, By: infra.ByName, Proof: infra.ByName}, true
}

func (w *world) isMember(nodeName string) bool {
	return find(w.machines, func(m *machine) bool {
		justStopped := m.formerly == infra.StateRunning && w.Now().Sub(m.changed) < memberLag
		up := m.state == infra.StateRunning || justStopped
		return up && m.noMember == 0 && m.nodeName == nodeName
	}) != nil
}

func (s members) Observe(_ context.Context, request existence.Request) []existence.Observation {
	s.traceMembers(request.Subjects)
	observations := make([]existence.Observation, len(request.Subjects))
	for i, subject := range request.Subjects {
		switch {
		case s.outlook.failing > 0:
			observations[i] = existence.CannotTell(errUnavailable.Error())
		case s.isMember(subject.Node.Name):
			observations[i] = existence.Observation{State: existence.StateRunning, Detail: "it is a member", Cached: true}
		default:
			observations[i] = existence.Observation{State: existence.StateMissing, Detail: "it is no member"}
		}
	}
	return observations
}
