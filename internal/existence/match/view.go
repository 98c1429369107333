package match

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// manyIDs is where a survey takes the list, if that holds every id, since others can then use it too.
const manyIDs = 100

// View is a provider, and what it last showed. All sources with the same settings and credential share one, and take turns.
// Only a subject with a ListedSince is answered from it, so no verdict that counts towards a delete is.
type View struct {
	infra.Provider
	turn sync.Mutex

	// inventory is the last list that had no gap, by those keys.
	inventory infra.Inventory
	keys      infra.Keys
	listedAt  time.Time
	// listed is the inventory by id, once that was needed.
	listed map[string]*infra.Machine
	// surveyed is what one policy's survey has found for all that share the view.
	surveyed   map[string]*infra.Machine
	surveyedAt time.Time
}

// NewView returns a View that has seen nothing.
func NewView(provider infra.Provider) *View { return &View{Provider: provider} }

func notBefore(at, since time.Time) bool { return !since.IsZero() && !at.Before(since) }

func (v *View) forgetBefore(limit time.Time) {
	if v.listedAt.Before(limit) {
		v.inventory, v.listedAt, v.listed = infra.Inventory{}, time.Time{}, nil
	}
	if v.surveyedAt.Before(limit) {
		v.surveyed, v.surveyedAt = nil, time.Time{}
	}
}

// list returns the last list if that may serve every subject, and otherwise makes one.
func (v *View) list(ctx context.Context, query existence.Query, keys infra.Keys) (infra.Inventory, error) {
	if keys&^v.keys == 0 && !slices.ContainsFunc(query.Subjects, func(s existence.Subject) bool { return !notBefore(v.listedAt, s.ListedSince) }) {
		return v.inventory, nil
	}
	inventory, err := v.List(ctx, keys)
	// A caller may append to it.
	inventory.Machines = slices.Clip(inventory.Machines)
	if err == nil && cmp.Or(inventory.Gaps[infra.ByName], inventory.Gaps[infra.ByAddress], inventory.Gaps[infra.ByUUID]) == nil {
		v.inventory, v.keys, v.listedAt, v.listed = inventory, keys, query.At, nil
	}
	return inventory, err
}

// sighting returns the machine of that id, if a list has shown it since then.
func (v *View) sighting(id infra.ID, since time.Time) *infra.Machine {
	if !notBefore(v.listedAt, since) {
		return nil
	}
	if v.listed == nil {
		v.listed = byID(v.inventory.Machines)
	}
	return v.listed[id.Key]
}

// read returns a Lookup for each id, and asks the provider for those that the view cannot answer. subjects holds the subject of each.
func (m *matching) read(ctx context.Context, ids []infra.ID, subjects []existence.Subject) []infra.Lookup {
	view := m.source.view
	if m.Survey && !notBefore(view.surveyedAt, subjects[0].ListedSince) {
		if lookups := m.surveyForAll(ctx, ids, subjects[0].ListedSince); lookups != nil {
			return lookups
		}
	}
	lookups := make([]infra.Lookup, len(ids))
	var unseen []infra.ID
	var places []int
	for i, id := range ids {
		// A survey tests the very reads that verdicts rest on, so any list will not do for it.
		missing := false
		if since := subjects[i].ListedSince; m.Survey {
			lookups[i].Machine = view.surveyed[id.Key]
		} else {
			lookups[i].Machine, missing = view.sighting(id, since), m.source.view.listsEveryID() && notBefore(view.listedAt, since)
		}
		if lookups[i].Machine == nil && !missing {
			unseen, places = append(unseen, id), append(places, i)
		}
	}
	if len(unseen) > 0 {
		for i, lookup := range view.Get(ctx, unseen, m.Direct) {
			lookups[places[i]] = lookup
		}
	}
	return lookups
}

// surveyForAll has one policy's survey find the machines of all that share the view. It returns nil if it leaves its own to be taken from there.
func (m *matching) surveyForAll(ctx context.Context, own []infra.ID, since time.Time) []infra.Lookup {
	view, ids := m.source.view, slices.Clip(own)
	for _, node := range m.Cluster {
		if node.IsReady() && m.Shares(node) {
			if id, err := view.Parse(node.ProviderID); err == nil {
				ids = append(ids, id)
			}
		}
	}
	if m.source.view.listsEveryID() && len(ids) >= manyIDs {
		inventory, err := view.list(ctx, m.Query, m.source.traits.Keys)
		if err != nil {
			return infra.FailAll(own, err)
		}
		view.surveyed, view.surveyedAt = byID(inventory.Machines), m.At
		if notBefore(view.listedAt, since) {
			view.surveyedAt = view.listedAt
		}
		return nil
	}
	lookups := view.Get(ctx, ids, false)
	if len(ids) > len(own) {
		view.surveyed, view.surveyedAt = make(map[string]*infra.Machine, len(ids)), m.At
		for i, lookup := range lookups {
			view.surveyed[ids[i].Key] = lookup.Machine
		}
	}
	return lookups[:len(own)]
}

func (v *View) listsEveryID() bool {
	_, ok := v.Provider.(infra.FullLister)
	return ok
}

func (v *View) listsRentals() bool {
	_, ok := v.Provider.(infra.RentalLister)
	return ok
}

// whyMissProvesNothing is empty for a provider whose "not found" can be believed.
func (v *View) whyMissProvesNothing() string {
	if concealer, ok := v.Provider.(infra.Concealer); ok {
		return concealer.WhyMissProvesNothing()
	}
	return ""
}
