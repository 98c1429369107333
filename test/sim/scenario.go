// Package sim runs the engine through seeded disasters on a virtual clock, and judges it against a ground truth of machines.
//
// A seed gives a scenario, which holds all that is random. A world plays it: the machines and their Nodes
// are the truth, the sources show a part of it, and the audit checks each of the engine's writes.
package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// idStyle is how the cloud names its machines.
type idStyle string

const (
	// uniqueIDs are never reused, and a destroyed machine stays listed for a while.
	uniqueIDs idStyle = "unique ids"
	// recycledIDs pass to new machines, which only the UUID tells apart.
	recycledIDs idStyle = "recycled ids"
	// namesAsIDs make a machine that is created again look like the old one.
	namesAsIDs idStyle = "names as ids"
)

// sourceSet is what a policy asks.
type sourceSet string

const (
	oneCloud        sourceSet = "cloud"
	twoProjects     sourceSet = "cloud in two projects"
	cloudAndMembers sourceSet = "cloud and members"
	membersOnly     sourceSet = "members"
	leaseOnly       sourceSet = "lease"
)

func (s sourceSet) hasCloud() bool   { return s != membersOnly && s != leaseOnly }
func (s sourceSet) hasMembers() bool { return s == membersOnly || s == cloudAndMembers }

// settings are one pool's policy. With matchBy, the pool's Nodes have no providerID, and with talosIDs a talos:// one.
type settings struct {
	sources                        sourceSet
	matchBy                        []v1alpha1.MatchKey
	mode                           v1alpha1.Mode
	notReadyFor, window, settleFor time.Duration
	confirmations, perHour         int
	optionalWitness, offIsGone     bool
	// failover gives way to offIsGone.
	failover, fastTrack                bool
	deleteControlPlanes, deleteManaged bool
	restores, paused, removed          bool
	talosIDs                           bool
}

// keysFor returns the keys by which the cloud is asked about a Node that has no native id.
func (s settings) keysFor(n *node) []v1alpha1.MatchKey {
	if strings.HasPrefix(n.ProviderID, talosPrefix) {
		return append([]v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress}, s.matchBy...)
	}
	return s.matchBy
}

// trait is what sets a machine or its Node apart.
type trait uint8

const (
	controlPlane trait = 1 << iota
	managed
	attachedVolume
	localVolume
	strictBudget
	secondZone
	secondProject
)

// slot is a place in a pool. Its machine can be replaced.
type slot struct {
	pool   int
	traits trait
}

// event is one fault. It strikes count slots from target on, and lasts for span. variant picks among its forms.
type event struct {
	at, span               time.Duration
	kind                   kind
	target, count, variant int
}

// stagger is the time between the recoveries of a group's members.
func (e event) stagger() time.Duration { return time.Duration(e.variant%3) * 20 * time.Second }

func (e event) end() time.Duration { return e.at + e.span + time.Duration(e.count)*e.stagger() }

func (e event) String() string {
	return fmt.Sprintf("%9s %s: slot %d, count %d, variant %d, span %s", e.at, e.kind, e.target, max(e.count, 1), e.variant, e.span)
}

type scenario struct {
	ids    idStyle
	pools  []settings
	slots  []slot
	events []event
}

func (s scenario) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "a cloud with %s, and %d slots\n", s.ids, len(s.slots))
	for i, pool := range s.pools {
		fmt.Fprintf(&b, "policy %d: %s\n", i, pool)
	}
	for _, e := range s.events {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}

func (s settings) String() string {
	return fmt.Sprintf("%s, talos ids %t, matchBy %v, %s, notReadyFor %s, %d checks in %s, settleFor %s, %d an hour, optional witness %t, off is gone %t, failover %t, fast track %t, paused %t, removed %t",
		s.sources, s.talosIDs, s.matchBy, s.mode, s.notReadyFor, s.confirmations, s.window, s.settleFor, s.perHour, s.optionalWitness, s.offIsGone, s.failover, s.fastTrack, s.paused, s.removed)
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func generate(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{ids: pick(r, uniqueIDs, uniqueIDs, recycledIDs, namesAsIDs)}
	for pool := range pick(r, 1, 1, 2) {
		s.pools = append(s.pools, randomSettings(r))
		for range pick(r, 2, 5, 10, 16, 20) {
			s.slots = append(s.slots, slot{pool: pool, traits: randomTraits(r)})
		}
	}
	// Faults crowd around a few moments and slots, as it takes several at once to do harm.
	for range 1 + r.IntN(4) {
		moment, focus := time.Duration(r.IntN(60))*time.Minute, r.IntN(len(s.slots))
		for range 2 + r.IntN(8) {
			s.events = append(s.events, randomEvent(r, moment, pick(r, focus, focus, r.IntN(len(s.slots))), len(s.slots)))
		}
	}
	// A talos:// id stands for a name and an address, so half of the pools that match by those get one.
	for i, pool := range s.pools {
		if slices.Equal(pool.matchBy, []v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress}) && r.IntN(2) == 0 {
			s.pools[i].talosIDs, s.pools[i].matchBy = true, nil
		}
	}
	// Every other seed with rare faults has the opt-ins too.
	rare := seed >= firstRareSeed
	if seed >= firstOptInSeed && (!rare || seed%2 == 0) {
		s.optIn(r)
	}
	if rare {
		s.addRareFaults(r)
	}
	slices.SortStableFunc(s.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	return s
}

// The seeds from firstOptInSeed on have Failover and the fast track, with these times.
const (
	firstOptInSeed  = 1_000_000_000
	fastNotReadyFor = 5 * time.Second
	fastWindow      = 20 * time.Second
)

func (s *scenario) optIn(r *rand.Rand) {
	for i := range s.pools {
		choice := r.IntN(3)
		s.pools[i].failover, s.pools[i].fastTrack = choice != 0, choice != 1
	}
	// More machines stop, beside the faults that there are.
	for range 3 {
		beside := pick(r, s.events...)
		e := randomEvent(r, max(0, beside.at-10*time.Minute), beside.target, len(s.slots))
		e.kind = stop
		s.events = append(s.events, e)
	}
}

func (s settings) failsOver() bool { return s.failover && !s.offIsGone }

func randomSettings(r *rand.Rand) settings {
	const name, address, uuid = v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID
	seldom := func() bool { return r.IntN(8) == 0 }
	s := settings{
		sources:         pick(r, oneCloud, oneCloud, oneCloud, oneCloud, twoProjects, cloudAndMembers, membersOnly, leaseOnly),
		matchBy:         pick(r, [][]v1alpha1.MatchKey{nil, nil, nil, nil, nil, {name}, {address}, {name, address}, {name, uuid}}...),
		mode:            v1alpha1.ModeAutomatic,
		notReadyFor:     pick(r, time.Minute, 5*time.Minute, 5*time.Minute),
		window:          pick(r, 2*time.Minute, 5*time.Minute, 5*time.Minute, 15*time.Minute),
		settleFor:       pick(r, 20*time.Minute, time.Hour),
		confirmations:   pick(r, 2, 3, 3, 4),
		perHour:         pick(r, 2, 50, 50, 50),
		optionalWitness: seldom(), offIsGone: seldom(), deleteControlPlanes: !seldom(), deleteManaged: !seldom(), restores: seldom(),
	}
	if r.IntN(16) == 0 {
		s.mode = v1alpha1.ModeManual
	}
	return s
}

func randomTraits(r *rand.Rand) (traits trait) {
	for i, oneIn := range []int{8, 16, 5, 16, 8, 4, 3} {
		if r.IntN(oneIn) == 0 {
			traits |= 1 << i
		}
	}
	return traits
}

func randomEvent(r *rand.Rand, moment time.Duration, target, slots int) event {
	within := func(limit time.Duration) time.Duration {
		return time.Duration(1+r.Int64N(int64(limit/time.Second))) * time.Second
	}
	return event{
		kind: pick(r, weightedKinds...), target: target, variant: r.IntN(64),
		at:    moment + within(pick(r, time.Minute, 12*time.Minute, 30*time.Minute)),
		span:  within(pick(r, time.Minute, 8*time.Minute, 40*time.Minute, 90*time.Minute)),
		count: pick(r, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 1+r.IntN(slots)),
	}
}
