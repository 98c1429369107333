package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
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
	// Uncleaned counts the permitted Nodes that did not go by themselves, by what has become of the machine and by cause.
	Uncleaned map[string]int

	// Stranded counts the running kubelets that have no Node in the end, with no cause for that. LeftOut counts the others, by cause.
	Stranded int
	LeftOut  map[string]int
	// Waits holds one for each Node that was restored for a running kubelet.
	Waits []Wait
	// RestoredForStranger counts the restores for a new installation whose own Node had vanished without a trace.
	RestoredForStranger int
	// GivenBack counts the Nodes that registered again, and got what they had had.
	GivenBack int
	// FailedUndoWrites counts the failures of the writes that undo a delete, by write.
	FailedUndoWrites map[string]int

	Claims ClaimTally
}

// Wait is how long a running kubelet had no Node.
type Wait struct {
	InAll time.Duration
	// Unhindered is the part since the operator was last down, behind with a watch, refused a write or given other policies.
	Unhindered time.Duration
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
	addAll(&t.Uncleaned, other.Uncleaned)
	t.Stranded += other.Stranded
	addAll(&t.LeftOut, other.LeftOut)
	t.Waits = append(t.Waits, other.Waits...)
	t.RestoredForStranger += other.RestoredForStranger
	t.GivenBack += other.GivenBack
	addAll(&t.FailedUndoWrites, other.FailedUndoWrites)
	t.Claims.merge(other.Claims)
}

// describeWaits gives the median and the longest of one part of the waits.
func (t Tally) describeWaits(part func(Wait) time.Duration) string {
	if len(t.Waits) == 0 {
		return "none"
	}
	spans := make([]time.Duration, len(t.Waits))
	for i, wait := range t.Waits {
		spans[i] = part(wait).Round(time.Second)
	}
	slices.Sort(spans)
	return fmt.Sprintf("median %s, longest %s", spans[len(spans)/2], spans[len(spans)-1])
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
	fmt.Fprintf(&b, "  of which a person had retired: %.1f\n", 1000*float64(t.Exceptions[retiredByHand])/float64(t.DeadDeleted))
	fmt.Fprintf(&b, "Live machines left without a Node: %d\n", t.Stranded)
	table("Other live machines that have no Node, by cause", t.LeftOut)
	fmt.Fprintf(&b, "Nodes restored for a running kubelet: %d\n", len(t.Waits))
	fmt.Fprintf(&b, "  its wait: %s\n", t.describeWaits(func(w Wait) time.Duration { return w.InAll }))
	fmt.Fprintf(&b, "  its wait since the operator was last hindered: %s\n", t.describeWaits(func(w Wait) time.Duration { return w.Unhindered }))
	fmt.Fprintf(&b, "  for a new installation whose own Node had left no trace: %d\n", t.RestoredForStranger)
	fmt.Fprintf(&b, "Nodes that registered again, and were given back what they had: %d\n", t.GivenBack)
	table("Writes to undo a delete that were made to fail", t.FailedUndoWrites)
	b.WriteString(t.Claims.String())
	table("Nodes failed over", t.FailedOver)
	table("Dead Nodes kept, by reason", t.Kept)
	table("Of those, the ones that their policy permits to go, by sources and reason", t.KeptPermitted)
	table("Dead Nodes that their policy permits to go, and that stayed or needed a person, by cause", t.Uncleaned)
	fmt.Fprintln(&b, "Dead Nodes that their policy permits to go, and that were deleted with no approval:")
	for _, group := range slices.Sorted(maps.Keys(t.Permitted)) {
		fmt.Fprintf(&b, "%7.1f%%  %s (%d of %d)\n", t.share(group), group, t.Cleaned[group], t.Permitted[group])
	}
	return b.String()
}
