package lifecycle

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// rateWindow is the hour of deletionsPerHour.
const rateWindow = time.Hour

// exhausted says whether other Nodes have used up the policy's limit, and the soonest that a place comes free, if that is known.
func (d *Deletions) exhausted(policyName string, uid types.UID, limit int, now time.Time) (bool, time.Time) {
	recent := d.removals[policyName]
	recent = recent[firstAfter(recent, now.Add(-rateWindow)):]
	used := len(recent) + len(d.draining[policyName])
	if d.places[uid] == policyName {
		used--
	}
	over := used - limit
	switch {
	case over < 0:
		return false, time.Time{}
	case over < len(recent):
		return true, recent[over].At.Add(rateWindow)
	case limit == 0:
		return true, time.Time{}
	}

	// Drains have taken the places. None of them ends in a delete before it began.
	var frees time.Time
	for _, began := range d.draining[policyName] {
		frees = existence.Earliest(frees, began.Add(rateWindow))
	}
	if !frees.After(now) {
		return true, time.Time{}
	}
	return true, frees
}

// Turns returns when the policy's rate limit lets Nodes go that fall due at those times, which must be in order.
// Which Node gets which turn is not known beforehand.
func (d *Deletions) Turns(p *policy.Policy, due []time.Time) []time.Time {
	taken := slices.Collect(maps.Values(d.draining[p.Name]))
	for _, past := range d.removals[p.Name] {
		taken = append(taken, past.At)
	}
	slices.SortFunc(taken, time.Time.Compare)

	limit := int(*p.Spec.Limits.DeletionsPerHour)
	for _, at := range due {
		if limit > 0 && len(taken) >= limit {
			at = latest(at, taken[len(taken)-limit].Add(rateWindow))
		}
		taken = append(taken, at)
	}
	return taken[len(taken)-len(due):]
}
