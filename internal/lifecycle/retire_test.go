package lifecycle_test

import (
	"testing"
	"time"
)

func renewLeaseWithAWrongClock(f *fixture) {
	f.lease.RenewTime = f.now.Add(-9 * time.Hour)
	f.lease.Written = f.now
}

func TestARetirementWatchesALeaseThatWasRenewedSinceTheSilence(t *testing.T) {
	retired := all(says(notMine), after(2*minute, renewLeaseWithAWrongClock, retire))
	run(t, map[string]story{
		"it stands still": {given: retired, until: hour, record: "Deleted 1/1 Retired", writes: deletedAt(2*minute + 40*second)},
		"it is renewed again": {
			given: all(retired, after(2*minute+10*second, renewLeaseWithAWrongClock)), until: 3 * minute,
			record: "Watching 0/3 LeaseRenewing", message: "retirement is void",
		},
	})
}
