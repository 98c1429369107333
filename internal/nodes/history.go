package nodes

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// History is what the operator has seen and done that neither the Nodes nor their records show after a restart. It is stored as JSON.
type History struct {
	// WatchedFrom is the operator's first start. What failed before then is a backlog, and no loss that it saw.
	WatchedFrom time.Time `json:"watchedFrom"`
	// Dates holds the NotReady Nodes whose stamp was not believed.
	Dates map[types.UID]Date `json:"dates,omitempty"`
	// MassFailures holds the NotReady Nodes that failed in one, each with its end. That is zero while it lasts.
	MassFailures map[types.UID]time.Time `json:"massFailures,omitempty"`
	// Removals are the recent deletions and failovers, the oldest first.
	Removals []Removal `json:"removals,omitempty"`
}

// Removal is one deletion or failover by the operator.
type Removal struct {
	UID      types.UID `json:"uid"`
	Policy   string    `json:"policy"`
	At       time.Time `json:"at"`
	Failover bool      `json:"failover,omitempty"`
	// A deleted Node counts as Ready from Created until FailedAt. FailedAt is zero if it never reported, or was removed on purpose.
	Created  time.Time `json:"created,omitzero"`
	FailedAt time.Time `json:"failedAt,omitzero"`
}

// Equal says whether two histories tell the same.
func (h History) Equal(other History) bool {
	sameDate := func(a, b Date) bool { return a.Transition.Equal(b.Transition) && a.Since.Equal(b.Since) }
	return h.WatchedFrom.Equal(other.WatchedFrom) &&
		maps.EqualFunc(h.Dates, other.Dates, sameDate) &&
		maps.EqualFunc(h.MassFailures, other.MassFailures, time.Time.Equal) &&
		slices.EqualFunc(h.Removals, other.Removals, Removal.equal)
}

func (r Removal) equal(other Removal) bool {
	sameStep := r.UID == other.UID && r.Failover == other.Failover && r.At.Equal(other.At)
	return sameStep && r.Policy == other.Policy && r.FailedAt.Equal(other.FailedAt)
}
