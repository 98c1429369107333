package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// This file adds to a scenario what sets bare metal apart. It takes no fault away, and makes none shorter.

// metalStream numbers the random draws of this file, which leave all others as they are.
const metalStream = 21

func (s *scenario) addBareMetal(r *rand.Rand) {
	s.network = pick(r, openNetwork, openNetwork, openNetwork, openNetwork, openNetwork, openNetwork, dropsAll, rejectsAll)
	for i := range s.events {
		if s.events[i].kind == reinstall {
			s.events[i].rejoining = pick(r, afterBoot, afterBoot, afterBoot, afterBoot, afterBoot, afterBoot, atNewAddress, withNoBoot)
		}
	}
	for i := range s.pools {
		pool := &s.pools[i]
		if pool.sources == leaseOnly && oneIn(r, 2) {
			pool.sources = leaseAndBMC
			s.addFaultBesideAnother(r, i, loseBMC)
		}
		if !pool.sources.hasCloud() {
			s.addFaultBesideAnother(r, i, pick(r, lockOut, lockOut, crashKubelet, crashKubelet, cloneMachine, passAddress))
		}
	}
}

// addFaultBesideAnother strikes one machine of the pool, at about the time of another fault.
func (s *scenario) addFaultBesideAnother(r *rand.Rand, pool int, fault kind) {
	e := s.eventBesideAnother(r)
	if s.slots[e.target].pool != pool {
		e.target = slices.IndexFunc(s.slots, func(place slot) bool { return place.pool == pool })
	}
	e.kind = fault
	e.count = 1
	// A fault that ends before the time-out tests little.
	e.span += silentFor + 10*time.Minute
	s.events = append(s.events, e)
}
