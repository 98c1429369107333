package sim

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Tally counts what happened in one or more worlds.
type Tally struct {
	Worlds, Lifetimes int
	// Troubled counts the Nodes that were NotReady at some time.
	Troubled         int
	Passes, Restarts int
	DeadDeleted      int
	// Exceptions counts the existing machines that lost their Node, and Kept the dead Nodes that stay, each by reason.
	Exceptions, Kept map[string]int
	// FailedOver counts the failovers, by the truth about the machine.
	FailedOver map[string]int
	// Permitted counts, by group, the dead Nodes that their policy lets go, and Cleaned those that went with no approval. KeptPermitted has the reasons of the rest.
	Permitted, Cleaned, KeptPermitted map[string]int
}

func count(counts *map[string]int, key string) { add(counts, key, 1) }

func add(counts *map[string]int, key string, n int) {
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[key] += n
}

func (t *Tally) merge(other Tally) {
	t.Worlds++
	t.Lifetimes += other.Lifetimes
	t.Troubled += other.Troubled
	t.Passes += other.Passes
	t.Restarts += other.Restarts
	t.DeadDeleted += other.DeadDeleted
	for total, counts := range map[*map[string]int]map[string]int{
		&t.FailedOver: other.FailedOver, &t.Exceptions: other.Exceptions, &t.Kept: other.Kept, &t.Permitted: other.Permitted, &t.Cleaned: other.Cleaned, &t.KeptPermitted: other.KeptPermitted,
	} {
		for key, n := range counts {
			add(total, key, n)
		}
	}
}

// share is the percentage of a group of dead Nodes that went with no approval.
func (t Tally) share(group string) float64 {
	return 100 * float64(t.Cleaned[group]) / float64(t.Permitted[group])
}

// lostPerThousand is how many Nodes of existing machines were lost, superseded ones aside, for each 1,000 Nodes of destroyed ones.
func (t Tally) lostPerThousand() float64 {
	lost := -t.Exceptions[superseded]
	for _, n := range t.Exceptions {
		lost += n
	}
	return 1000 * float64(lost) / float64(t.DeadDeleted)
}

func (t Tally) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d Node lifetimes in %d clusters; %d went NotReady; %d passes; %d operator restarts\n", t.Lifetimes, t.Worlds, t.Troubled, t.Passes, t.Restarts)
	fmt.Fprintf(&b, "Nodes of destroyed machines deleted: %d\n", t.DeadDeleted)
	table := func(title string, counts map[string]int) {
		total := 0
		for _, n := range counts {
			total += n
		}
		fmt.Fprintf(&b, "%s: %d\n", title, total)
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&b, "%8d  %s\n", counts[key], key)
		}
	}
	table("Nodes of existing machines deleted", t.Exceptions)
	fmt.Fprintf(&b, "Of those, superseded ones aside, for each 1,000 Nodes of destroyed machines: %.1f\n", t.lostPerThousand())
	table("Nodes failed over", t.FailedOver)
	table("Dead Nodes kept, by reason", t.Kept)
	table("Of those, the ones that their policy permits to go, by sources and reason", t.KeptPermitted)
	fmt.Fprintln(&b, "Dead Nodes that their policy permits to go, and that were deleted with no approval:")
	for _, group := range slices.Sorted(maps.Keys(t.Permitted)) {
		fmt.Fprintf(&b, "%7.1f%%  %s (%d of %d)\n", t.share(group), group, t.Cleaned[group], t.Permitted[group])
	}
	return b.String()
}

// Failure is a seed whose scenario breaks an invariant.
type Failure struct {
	Seed uint64
	violation
	disarmed rule
}

// run plays the seeds from first on, on all cores, until that many Nodes have lived or one seed fails.
// The outcome does not depend on the number of cores.
func run(first uint64, lifetimes int, disarmed rule, progress func(Tally)) (total Tally, _ *Failure) {
	for total.Lifetimes < lifetimes {
		tallies := make([]Tally, min(1+lifetimes/200, 256))
		violations := make([]*violation, len(tallies))
		onAllCores(len(tallies), func(i int) {
			w := play(generate(first+uint64(i)), options{disarmed: disarmed})
			tallies[i] = w.tally
			violations[i] = w.violation
		})
		for i := 0; i < len(tallies) && total.Lifetimes < lifetimes; i++ {
			if total.merge(tallies[i]); violations[i] != nil {
				return total, &Failure{first + uint64(i), *violations[i], disarmed}
			}
		}
		first += uint64(len(tallies))
		progress(total)
	}
	return total, nil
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
	const mostLines = 80
	return fmt.Sprintf("seed %d breaks: %s\n%s\nReplay it with: make sim SEED=%d LIFETIMES=1\n\nShrunk to %s\nHistory:\n%s",
		f.Seed, f.invariant, f.detail, f.Seed, s, strings.Join(history[max(0, len(history)-mostLines):], "\n"))
}

// shrink drops events, and narrows them, for as long as the same invariant breaks.
func shrink(s scenario, disarmed rule, broken invariant) scenario {
	try := func(events []event) bool {
		candidate := s
		candidate.events = events
		v := play(candidate, options{disarmed: disarmed}).violation
		if v == nil || v.invariant != broken {
			return false
		}
		s = candidate
		return true
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for i := len(s.events) - 1; i >= 0; i-- {
			narrower := slices.Clone(s.events)
			narrower[i].count--
			shrunk = try(slices.Delete(slices.Clone(s.events), i, i+1)) || narrower[i].count > 0 && try(narrower) || shrunk
		}
	}
	return s
}
