package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ClaimTally counts what happened to local claims.
type ClaimTally struct {
	// Worlds counts the plays that had claims.
	Worlds int
	// Deleted counts the claims that the operator deleted, by the truth about their machine.
	Deleted map[string]int
	// FailedWrites counts the failures of the writes by which claims go, by write.
	FailedWrites map[string]int
}

func (t *ClaimTally) merge(other ClaimTally) {
	t.Worlds += other.Worlds
	addAll(&t.Deleted, other.Deleted)
	addAll(&t.FailedWrites, other.FailedWrites)
}

func (t ClaimTally) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Local claims deleted, in the %d clusters that were played with claims: %d\n", t.Worlds, sum(t.Deleted))
	for _, truth := range []string{claimOfDestroyed, claimOfRetired, claimOfHidden} {
		fmt.Fprintf(&b, "%8d  %s\n", t.Deleted[truth], truth)
	}
	fmt.Fprintf(&b, "Writes to storage that were made to fail: %d\n", sum(t.FailedWrites))
	for _, request := range slices.Sorted(maps.Keys(t.FailedWrites)) {
		fmt.Fprintf(&b, "%8d  %s\n", t.FailedWrites[request], request)
	}
	return b.String()
}
