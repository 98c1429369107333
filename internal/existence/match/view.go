package match

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// View is a provider, and what it last showed. All sources with the same settings and credential share one, and take turns.
// Only a subject with a ListedSince is answered from it, so no verdict that counts towards a delete is.
type View struct {
	infra.Provider
	// quirks is asked for the optional interfaces. It is the Provider itself, except in a rehearsal.
	quirks infra.Provider
	turn   sync.Mutex

	// inventory is the last list that had no gap, by those keys.
	inventory infra.Inventory
	keys      infra.Keys
	listedAt  time.Time
	// listed is the inventory by id, once that was needed.
	listed map[string]*infra.Machine
	// surveyed is what one policy's survey has found for all that share the view.
	surveyed   map[string]*infra.Machine
	surveyedAt time.Time
	// otherScopes holds a view for each scope that the provider's own list does not cover. They go by this view's turn.
	otherScopes map[string]*View
}

// NewView returns a View that has seen nothing.
func NewView(provider infra.Provider) *View { return &View{Provider: provider, quirks: provider} }

// isRecent says whether something from that time may serve a subject that accepts answers since then. A zero since accepts none.
func isRecent(at, since time.Time) bool { return !since.IsZero() && !at.Before(since) }

func (v *View) forgetBefore(limit time.Time) {
	if v.listedAt.Before(limit) {
		v.inventory = infra.Inventory{}
		v.listed = nil
		v.listedAt = time.Time{}
	}
	if v.surveyedAt.Before(limit) {
		v.surveyed = nil
		v.surveyedAt = time.Time{}
	}
	maps.DeleteFunc(v.otherScopes, func(_ string, other *View) bool { return other.listedAt.Before(limit) })
}

// covering returns the view whose list holds the machines of that scope.
func (v *View) covering(ctx context.Context, scope string) *View {
	scoped, ok := v.quirks.(infra.ScopeLister)
	if !ok || scope == "" {
		return v
	}
	lister, isOther := scoped.ListerFor(ctx, scope)
	if !isOther {
		return v
	}
	if v.otherScopes == nil {
		v.otherScopes = map[string]*View{}
	}
	if v.otherScopes[scope] == nil {
		v.otherScopes[scope] = NewView(lister)
	}
	return v.otherScopes[scope]
}

// list returns the last list if that may serve every subject, and otherwise makes one.
func (v *View) list(ctx context.Context, request existence.Request, keys infra.Keys) (infra.Inventory, error) {
	if v.lastListServes(request.Subjects, keys) {
		return v.inventory, nil
	}
	inventory, err := v.List(ctx, keys)
	if err != nil {
		return infra.Inventory{}, err
	}
	// A caller may append to the machines, which must not write into the list that is kept.
	inventory.Machines = slices.Clip(inventory.Machines)
	if firstGap(inventory.Gaps, infra.ByName|infra.ByAddress|infra.ByUUID) == nil {
		v.inventory = inventory
		v.keys = keys
		v.listedAt = request.At
		v.listed = nil
	}
	return inventory, nil
}

func (v *View) lastListServes(subjects []existence.Subject, keys infra.Keys) bool {
	if keys&^v.keys != 0 {
		return false
	}
	for _, subject := range subjects {
		if !isRecent(v.listedAt, subject.ListedSince) {
			return false
		}
	}
	return true
}

// sighting returns the machine of that id, if a list has shown it since then.
func (v *View) sighting(id string, since time.Time) *infra.Machine {
	if !isRecent(v.listedAt, since) {
		return nil
	}
	if v.listed == nil {
		v.listed = byID(v.inventory.Machines)
	}
	return v.listed[id]
}

func (v *View) listsEveryID() bool {
	_, ok := v.quirks.(infra.FullLister)
	return ok
}

func (v *View) listsRentals() bool {
	_, ok := v.quirks.(infra.RentalLister)
	return ok
}

// whyMissProvesNothing is empty for a provider whose "not found" can be believed.
func (v *View) whyMissProvesNothing() string {
	if concealer, ok := v.quirks.(infra.Concealer); ok {
		return concealer.WhyMissProvesNothing()
	}
	return ""
}
