package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Tally counts what happened in one or more worlds.
type Tally struct {
	Worlds, Lifetimes int
	// Troubled counts the Nodes that were NotReady at some time.
	Troubled         int
	Passes, Restarts int
	// DeadDeleted counts the deleted Nodes of destroyed machines.
	DeadDeleted int
	// Exceptions counts the existing machines that lost their Node, by the exception that allows that.
	Exceptions map[string]int
	// Kept counts the dead Nodes that stay, by reason.
	Kept map[string]int
	// FailedOver counts the failovers, by the truth about the machine.
	FailedOver map[string]int
	// Permitted counts, by group, the dead Nodes that their policy lets go, and Cleaned those of them that went with no approval.
	Permitted, Cleaned map[string]int
	// KeptPermitted counts the permitted Nodes that stay, by sources and reason.
	KeptPermitted map[string]int
}

func count(counts *map[string]int, key string) { add(counts, key, 1) }

func add(counts *map[string]int, key string, n int) {
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[key] += n
}

func addAll(counts *map[string]int, more map[string]int) {
	for key, n := range more {
		add(counts, key, n)
	}
}

func sum(counts map[string]int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}

// merge adds the tally of one world.
func (t *Tally) merge(other Tally) {
	t.Worlds++
	t.Lifetimes += other.Lifetimes
	t.Troubled += other.Troubled
	t.Passes += other.Passes
	t.Restarts += other.Restarts
	t.DeadDeleted += other.DeadDeleted
	addAll(&t.Exceptions, other.Exceptions)
	addAll(&t.Kept, other.Kept)
	addAll(&t.FailedOver, other.FailedOver)
	addAll(&t.Permitted, other.Permitted)
	addAll(&t.Cleaned, other.Cleaned)
	addAll(&t.KeptPermitted, other.KeptPermitted)
}

// share is the percentage of a group of dead Nodes that went with no approval.
func (t Tally) share(group string) float64 {
	return 100 * float64(t.Cleaned[group]) / float64(t.Permitted[group])
}

// lostPerThousand is how many Nodes of existing machines were lost, superseded ones aside, for each 1,000 Nodes of destroyed ones.
func (t Tally) lostPerThousand() float64 {
	lost := sum(t.Exceptions) - t.Exceptions[superseded]
	return 1000 * float64(lost) / float64(t.DeadDeleted)
}

func (t Tally) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d Node lifetimes in %d clusters; %d went NotReady; %d passes; %d operator restarts\n",
		t.Lifetimes, t.Worlds, t.Troubled, t.Passes, t.Restarts)
	fmt.Fprintf(&b, "Nodes of destroyed machines deleted: %d\n", t.DeadDeleted)
	table := func(title string, counts map[string]int) {
		fmt.Fprintf(&b, "%s: %d\n", title, sum(counts))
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
