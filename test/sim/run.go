package sim

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Failure is a seed whose scenario breaks an invariant.
type Failure struct {
	Seed uint64
	violation
	disarmed rule
}

// run plays the seeds from first on, on all cores, until that many Nodes have lived or one seed fails.
// The outcome does not depend on the number of cores.
func run(first uint64, lifetimes int, disarmed rule, progress func(Tally)) (Tally, *Failure) {
	const lifetimesPerBatchSeed, maxBatchSize = 200, 256
	// A short run has small batches, as the seeds that its last batch plays too many are wasted.
	batchSize := min(1+lifetimes/lifetimesPerBatchSeed, maxBatchSize)
	var total Tally
	for total.Lifetimes < lifetimes {
		tallies := make([]Tally, batchSize)
		failures := make([]*Failure, batchSize)
		onAllCores(batchSize, func(i int) {
			tallies[i], failures[i] = playSeed(first+uint64(i), disarmed)
		})
		for i := 0; i < batchSize && total.Lifetimes < lifetimes; i++ {
			total.merge(tallies[i])
			if failures[i] != nil {
				return total, failures[i]
			}
		}
		first += uint64(batchSize)
		progress(total)
	}
	return total, nil
}

// playSeed plays a seed, and some seeds a second time for the figures about claims.
func playSeed(seed uint64, disarmed rule) (Tally, *Failure) {
	w := play(generate(seed), options{disarmed: disarmed})
	if w.violation != nil {
		return w.tally, &Failure{Seed: seed, violation: *w.violation, disarmed: disarmed}
	}
	if !isReplayedWithClaims(seed) {
		return w.tally, nil
	}
	replay, failure := playSeed(seed+withClaims, disarmed)
	w.tally.Claims = replay.Claims
	return w.tally, failure
}

// onAllCores calls do for each number from 0 to n-1, and waits for all of the calls.
func onAllCores(n int, do func(i int)) {
	cores := runtime.GOMAXPROCS(0)
	var workers sync.WaitGroup
	for worker := range cores {
		workers.Go(func() {
			for i := worker; i < n; i += cores {
				do(i)
			}
		})
	}
	workers.Wait()
}

// Report gives the fewest faults that still break the invariant, and what came of them.
func (f *Failure) Report() string {
	s := shrink(generate(f.Seed), f.disarmed, f.invariant)
	var history []string
	play(s, options{disarmed: f.disarmed, history: &history})
	const maxLines = 80
	if len(history) > maxLines {
		history = history[len(history)-maxLines:]
	}
	return fmt.Sprintf("seed %d breaks: %s\n%s\nReplay it with: make sim SEED=%d LIFETIMES=1\n\nShrunk to %s\nHistory:\n%s",
		f.Seed, f.invariant, f.detail, f.Seed, s, strings.Join(history, "\n"))
}

// shrink drops events, and narrows them, for as long as the same invariant breaks.
func shrink(s scenario, disarmed rule, broken invariant) scenario {
	stillBreaks := func(candidate scenario) bool {
		v := play(candidate, options{disarmed: disarmed}).violation
		return v != nil && v.invariant == broken
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for i := len(s.events) - 1; i >= 0; i-- {
			candidates := s.withMilderEvent(i)
			if found := slices.IndexFunc(candidates, stillBreaks); found >= 0 {
				s = candidates[found]
				shrunk = true
			}
		}
	}
	return s
}

// withMilderEvent returns the scenario without that event, and then, if the event strikes several slots, with one slot fewer.
func (s scenario) withMilderEvent(i int) []scenario {
	dropped := s
	dropped.events = slices.Delete(slices.Clone(s.events), i, i+1)
	if s.events[i].count <= 1 {
		return []scenario{dropped}
	}
	narrowed := s
	narrowed.events = slices.Clone(s.events)
	narrowed.events[i].count--
	return []scenario{dropped, narrowed}
}
