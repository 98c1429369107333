package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// This file turns a seed into a scenario. Any change to the order of the random draws gives every seed another scenario.

// The seeds from firstOptInSeed on have Failover and the fast track, with these times.
const (
	firstOptInSeed  = 1_000_000_000
	fastNotReadyFor = 5 * time.Second
	fastWindow      = 20 * time.Second
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func oneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }

func generate(seed uint64) scenario {
	if seed >= withClaims {
		return generateWithClaims(seed)
	}
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{ids: pick(r, uniqueIDs, uniqueIDs, recycledIDs, namesAsIDs)}
	s.addPools(r)
	s.addFaults(r)
	s.giveTalosIDs(r)
	if hasOptIns(seed) {
		s.optIn(r)
	}
	if seed >= firstRareSeed {
		s.addRareFaults(r)
	}

	// What bears on undoing a delete has a stream of its own, and leaves the draws above as they are.
	undo := rand.New(rand.NewPCG(seed, 1))
	s.chooseDisksAndDeleters(undo)
	if seed >= firstRareSeed {
		s.addRareUndoFaults(undo)
	}
	s.addBareMetal(rand.New(rand.NewPCG(seed, metalStream)))
	s.addRetirement(rand.New(rand.NewPCG(seed, retirementStream)))
	slices.SortStableFunc(s.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	return s
}

func hasOptIns(seed uint64) bool {
	if seed >= firstRareSeed {
		// Every other seed with rare faults has the opt-ins too.
		return seed%2 == 0
	}
	return seed >= firstOptInSeed
}

func (s *scenario) addPools(r *rand.Rand) {
	pools := pick(r, 1, 1, 2)
	for pool := range pools {
		s.pools = append(s.pools, randomSettings(r))
		size := pick(r, 2, 5, 10, 16, 20)
		for range size {
			s.slots = append(s.slots, slot{pool: pool, traits: randomTraits(r)})
		}
	}
}

// addFaults crowds the faults around a few moments and slots, as it takes several at once to do harm.
func (s *scenario) addFaults(r *rand.Rand) {
	crowds := 1 + r.IntN(4)
	for range crowds {
		moment := time.Duration(r.IntN(60)) * time.Minute
		focus := r.IntN(len(s.slots))
		faults := 2 + r.IntN(8)
		for range faults {
			anySlot := r.IntN(len(s.slots))
			target := pick(r, focus, focus, anySlot)
			s.events = append(s.events, randomEvent(r, moment, target, len(s.slots)))
		}
	}
}

func (s *scenario) chooseDisksAndDeleters(r *rand.Rand) {
	for i := range s.events {
		e := &s.events[i]
		switch e.kind {
		case stop, reboot:
			e.disk = pick(r, usualDisk, usualDisk, wipedDisk)
		case replace:
			e.disk = pick(r, usualDisk, usualDisk, clonedDisk)
		case deleteNode:
			e.deleter = pick(r, person, carefulPerson, cloudController)
		}
	}
}

// giveTalosIDs gives a talos:// id to half of the pools that match by name and address, since such an id stands for those two keys.
func (s *scenario) giveTalosIDs(r *rand.Rand) {
	nameAndAddress := []v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress}
	for i := range s.pools {
		pool := &s.pools[i]
		if slices.Equal(pool.matchBy, nameAndAddress) && oneIn(r, 2) {
			pool.talosIDs = true
			pool.matchBy = nil
		}
	}
}

// optIn gives each pool the fast track, Failover or both, and stops more machines.
func (s *scenario) optIn(r *rand.Rand) {
	choices := []settings{
		{fastTrack: true},
		{failover: true},
		{fastTrack: true, failover: true},
	}
	for i := range s.pools {
		choice := pick(r, choices...)
		s.pools[i].failover = choice.failover
		s.pools[i].fastTrack = choice.fastTrack
	}
	for range 3 {
		e := s.eventBesideAnother(r)
		e.kind = stop
		s.events = append(s.events, e)
	}
}

// eventBesideAnother returns a random event that strikes the same slot as one of the scenario's, at about the same time.
func (s *scenario) eventBesideAnother(r *rand.Rand) event {
	other := pick(r, s.events...)
	moment := max(0, other.at-10*time.Minute)
	return randomEvent(r, moment, other.target, len(s.slots))
}

func randomSettings(r *rand.Rand) settings {
	const (
		name    = v1alpha1.MatchByName
		address = v1alpha1.MatchByAddress
		uuid    = v1alpha1.MatchBySystemUUID
	)
	keys := [][]v1alpha1.MatchKey{nil, nil, nil, nil, nil, {name}, {address}, {name, address}, {name, uuid}}
	s := settings{
		sources:             pick(r, oneCloud, oneCloud, oneCloud, oneCloud, twoProjects, cloudAndMembers, membersOnly, leaseOnly),
		matchBy:             pick(r, keys...),
		mode:                v1alpha1.ModeAutomatic,
		notReadyFor:         pick(r, time.Minute, 5*time.Minute, 5*time.Minute),
		window:              pick(r, 2*time.Minute, 5*time.Minute, 5*time.Minute, 15*time.Minute),
		settleFor:           pick(r, 20*time.Minute, time.Hour),
		confirmations:       pick(r, 2, 3, 3, 4),
		perHour:             pick(r, 2, 50, 50, 50),
		optionalWitness:     oneIn(r, 8),
		offIsGone:           oneIn(r, 8),
		deleteControlPlanes: !oneIn(r, 8),
		deleteManaged:       !oneIn(r, 8),
		manualRestore:       oneIn(r, 8),
	}
	if oneIn(r, 16) {
		s.mode = v1alpha1.ModeManual
	}
	return s
}

var traitOdds = []struct {
	trait trait
	oneIn int
}{
	{controlPlane, 8},
	{managed, 16},
	{attachedVolume, 5},
	{localVolume, 16},
	{strictBudget, 8},
	{secondZone, 4},
	{secondProject, 3},
}

func randomTraits(r *rand.Rand) trait {
	var traits trait
	for _, odds := range traitOdds {
		if oneIn(r, odds.oneIn) {
			traits |= odds.trait
		}
	}
	return traits
}

// randomEvent returns a fault that strikes the target soon after that moment, and seldom some of the next slots too.
func randomEvent(r *rand.Rand, moment time.Duration, target, slots int) event {
	e := event{target: target}
	e.kind = pick(r, weightedKinds...)
	e.variant = r.IntN(64)
	maxDelay := pick(r, time.Minute, 12*time.Minute, 30*time.Minute)
	e.at = moment + randomDuration(r, maxDelay)
	maxSpan := pick(r, time.Minute, 8*time.Minute, 40*time.Minute, 90*time.Minute)
	e.span = randomDuration(r, maxSpan)
	anyCount := 1 + r.IntN(slots)
	e.count = pick(r, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, anyCount)
	return e
}

// randomDuration returns whole seconds, from one up to the limit.
func randomDuration(r *rand.Rand, limit time.Duration) time.Duration {
	seconds := 1 + r.Int64N(int64(limit/time.Second))
	return time.Duration(seconds) * time.Second
}
