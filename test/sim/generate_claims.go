package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// This file adds StatefulSets with local claims to a scenario, from a random stream of their own.
//
// Claims add writes and calls, which would move the write that a mishap breaks, and so the figures about Nodes.
// So one seed in replayEvery is played a second time with claims, and that play only counts towards the figures about claims.

const (
	// withClaims, added to a seed of another mix, gives the same scenario with claims.
	withClaims  = 10_000_000_000
	replayEvery = 8
	// The seeds from firstClaimsSeed on have their faults crowded around the deletion of claims.
	firstClaimsSeed = 20_000_000_000
)

func isReplayedWithClaims(seed uint64) bool { return seed < withClaims && seed%replayEvery == 0 }

func generateWithClaims(seed uint64) scenario {
	const claimsStream = 21
	r := rand.New(rand.NewPCG(seed, claimsStream))
	s := generate(seed % withClaims)
	if seed >= firstClaimsSeed {
		s.favourClaims(r)
	}
	for i := range s.pools {
		s.pools[i].deletesClaims = !oneIn(r, 12)
	}
	s.addSets(r)
	if seed >= firstClaimsSeed {
		for range 2 {
			s.loseReplica(r)
		}
	} else {
		e := s.eventBesideAnother(r)
		e.kind = pick(r, remakeClaim, scaleSet, deleteSet, breakClaimWrite, breakClaimWrite, failStorageReads)
		s.events = append(s.events, e)
	}
	slices.SortStableFunc(s.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	return s
}

// addSets puts one replica of each set in a slot that a fault strikes.
func (s *scenario) addSets(r *rand.Rand) {
	for i := range 3 {
		set := setPlan{
			name:    "set" + strconv.Itoa(i),
			rebuild: pick(r, time.Minute, time.Minute, 8*time.Minute, 8*time.Minute, 25*time.Minute, neverRebuilt),
			ordered: oneIn(r, 2),
			foreign: oneIn(r, 16),
			claims:  []claimPlan{randomClaim(r, "data")},
		}
		if oneIn(r, 2) {
			set.claims = append(set.claims, randomClaim(r, "log"))
		}
		size := min(pick(r, 1, 2, 3, 3, 3, 4), len(s.slots))
		set.homes = r.Perm(len(s.slots))[:size]
		struck := pick(r, s.events...).target
		if !slices.Contains(set.homes, struck) {
			set.homes[r.IntN(size)] = struck
		}
		s.sets = append(s.sets, set)
	}
}

func randomClaim(r *rand.Rand, name string) claimPlan {
	plan := claimPlan{name: name, class: listedClass, pin: oneHost, retained: oneIn(r, 4)}
	const plainOdds = 20
	switch r.IntN(plainOdds) {
	case 0:
		plan.class = unlistedClass
	case 1:
		plan.handMade = true
	case 2:
		plan.pin = twoHosts
	case 3:
		plan.pin = pick(r, hostAndSpare, oneRack)
	}
	return plan
}

// favourClaims thins the usual faults out and lifts the tightest rate limit, so that more Nodes get as far as their claims.
func (s *scenario) favourClaims(r *rand.Rand) {
	kept := s.events[:1]
	for _, e := range s.events[1:] {
		if oneIn(r, 5) {
			kept = append(kept, e)
		}
	}
	s.events = kept
	for i := range s.pools {
		s.pools[i].perHour = 50
	}
}

// loseReplica takes a replica's Node away, and adds faults for the time between the Node's deletion and that of its claims.
func (s *scenario) loseReplica(r *rand.Rand) {
	set := pick(r, s.sets...)
	target := pick(r, set.homes...)
	pool := s.pools[s.slots[target].pool]
	lostAt := randomDuration(r, 30*time.Minute)
	deletedAt := lostAt + monitorGrace + pool.notReadyFor + pool.window
	// fault strikes at some time in the grace window.
	fault := func(k kind) event {
		e := randomEvent(r, 0, target, len(s.slots))
		e.kind = k
		e.at = deletedAt + randomDuration(r, pool.window)
		e.count = 1
		return e
	}

	loss := fault(pick(r, destroy, destroy, destroy, destroy, replace, stop, reinstall, partition, partition))
	graceWindowAt := loss.at
	loss.at = lostAt
	loss.span = pick(r, graceWindowAt-lostAt, 2*time.Hour)
	s.events = append(s.events, loss)
	if loss.kind == partition {
		s.hideDuring(r, loss)
	}
	if oneIn(r, 6) {
		s.events = append(s.events, event{kind: retire, target: target, at: deletedAt - pool.window/2})
	}

	if oneIn(r, 2) {
		ambush := fault(breakClaimWrite)
		ambush.span = time.Hour
		s.events = append(s.events, ambush)
	}
	for range r.IntN(3) {
		e := fault(pick(r, faultsInGraceWindow...))
		if e.kind == destroy || e.kind == partition {
			// These strike another replica, or many Nodes, and may come with the loss itself.
			e.target = pick(r, set.homes...)
			e.count = pick(r, 1, 1, 1+len(s.slots)/2)
			e.at = pick(r, e.at, lostAt)
		}
		s.events = append(s.events, e)
	}
}

var faultsInGraceWindow = []kind{
	destroy, destroy, partition, partition, remakeClaim, remakeClaim, scaleSet, deleteSet, failStorageReads,
	failCalls, wrongProject, wrongProject, answerLate, showOldStates, editPolicy, restart, lagWatch, restoreEtcd,
}

// hideDuring has the cloud deny a machine that is cut off, up to the grace window or for long. The kubelet may get through for only a moment.
func (s *scenario) hideDuring(r *rand.Rand, cutOff event) {
	const long = 2 * time.Hour
	s.events = append(s.events, event{kind: hide, target: cutOff.target, at: cutOff.at, span: pick(r, cutOff.span, long)})
	if oneIn(r, 2) {
		s.events = append(s.events, event{kind: partition, target: cutOff.target, at: cutOff.end() + 5*time.Second, span: time.Hour})
	}
}
