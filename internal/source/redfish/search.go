package redfish

import (
	"context"
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// listingTTL is the greatest age of what is known of any BMC in a search. A twin's UUID shows within it.
const listingTTL = time.Hour

// query asks which systems have some UUIDs.
type query struct {
	uuids   map[string]bool
	cluster cluster
	wait    patience
	// since is the greatest age of what is said of those systems.
	since time.Time
	// strangersSince is that for the BMCs at which a UUID that is new to us may turn up.
	strangersSince time.Time
}

// found is the outcome of a search.
type found struct {
	byUUID map[string][]system
	// problems say which BMCs and entries could not be read.
	problems []string
}

// search reads as few BMCs as it can. One Node that reboots or joins must not cost a call to each.
func (s *source) search(ctx context.Context, q query) found {
	result := found{byUUID: map[string][]system{}}
	if len(q.uuids) == 0 {
		return result
	}
	listings := make([]listing, len(s.bmcs))
	for i, b := range s.bmcs {
		listings[i] = b.lastListing()
	}
	oldest := s.env.Now().Add(-listingTTL)
	anyIsNew := !q.allAreIn(listings)
	connect.InParallel(s.bmcs, bmcsAtOnce, func(i int, b *bmc) {
		since := oldest
		if q.wantsAnyOf(listings[i]) {
			since = q.since
		} else if anyIsNew && q.isStranger(listings[i]) {
			since = q.strangersSince
		}
		listings[i] = s.list(ctx, b, q.wait, since)
	})

	for i, listed := range listings {
		for _, system := range listed.systems {
			result.byUUID[system.uuid] = append(result.byUUID[system.uuid], system)
		}
		if err := listed.problem(); err != nil {
			result.problems = append(result.problems, fmt.Sprintf("%s: %v", s.bmcs[i].address, err))
		}
	}
	for _, err := range s.skipped {
		result.problems = append(result.problems, err.Error())
	}
	return result
}

func (q query) allAreIn(listings []listing) bool {
	seen := map[string]bool{}
	for _, listed := range listings {
		for _, system := range listed.systems {
			if q.uuids[system.uuid] {
				seen[system.uuid] = true
			}
		}
	}
	return len(seen) == len(q.uuids)
}

func (q query) wantsAnyOf(listed listing) bool {
	return slices.ContainsFunc(listed.systems, func(s system) bool { return q.uuids[s.uuid] })
}

// isStranger is false for a BMC whose systems all run Ready Nodes, and so cannot have got another UUID.
func (q query) isStranger(listed listing) bool {
	if len(listed.systems) == 0 {
		return true
	}
	return slices.ContainsFunc(listed.systems, func(s system) bool { return q.cluster.readyNode(s.uuid) == "" })
}

// whyNone explains a UUID that no system has.
func (f found) whyNone() string {
	const none = "no BMC has the Node's UUID"
	switch len(f.problems) {
	case 0:
		return none
	case 1:
		return none + ", and one cannot be read: " + f.problems[0]
	}
	return fmt.Sprintf("%s, and %d cannot be read, such as %s", none, len(f.problems), f.problems[0])
}

func whySeveral(systems []system) string {
	return fmt.Sprintf("%d systems have the Node's UUID, such as %s and %s", len(systems), systems[0].url(), systems[1].url())
}
