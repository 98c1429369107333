package nodes

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// History is what the operator has seen and done that neither the Nodes nor their records show after a restart. History is stored as JSON.
type History struct {
	// WatchedFrom is the operator's first start. Nodes that failed before then are a backlog, and no loss that the operator saw.
	WatchedFrom time.Time `json:"watchedFrom"`
	// Dates holds the NotReady Nodes whose stamp was not believed.
	Dates map[types.UID]Date `json:"dates,omitempty"`
	// MassFailures holds the NotReady Nodes that failed in a mass failure, each with that failure's end, or zero while the failure lasts.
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
	// A deleted Node counts as Ready from Created until FailedAt. FailedAt is zero if the Node never reported, or was removed on purpose.
	Created  time.Time `json:"created,omitzero"`
	FailedAt time.Time `json:"failedAt,omitzero"`
}

// Equal says whether two histories tell the same.
func (h History) Equal(other History) bool {
	if !h.WatchedFrom.Equal(other.WatchedFrom) {
		return false
	}
	if !maps.EqualFunc(h.Dates, other.Dates, Date.equal) {
		return false
	}
	if !maps.EqualFunc(h.MassFailures, other.MassFailures, time.Time.Equal) {
		return false
	}
	return slices.EqualFunc(h.Removals, other.Removals, Removal.equal)
}

func (r Removal) equal(other Removal) bool {
	if r.UID != other.UID || r.Policy != other.Policy || r.Failover != other.Failover {
		return false
	}
	return r.At.Equal(other.At) && r.FailedAt.Equal(other.FailedAt)
}
