package lifecycle_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// story is one case of a table: what happens, and what a user finds at the end of it.
type story struct {
	given change
	until time.Duration
	// record is the phase, the count and the reason, as kubectl shows them. It is empty if there is no record.
	record string
	// message is a part of the record's message.
	message string
	// writes is all that was done to the cluster.
	writes []string
	// also checks what else matters in this case.
	also func(*fixture)
}

func run(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, s.given)
			f.runUntil(s.until)
			f.wantRecord(s.record)
			f.wantMessage(s.message)
			f.wantWrites(s.writes...)
			if s.also != nil {
				s.also(f)
			}
		})
	}
}

const deletedAbsent = "Deleted 3/3 MachineAbsent"

// deletedAt is the writes for a Node with no pods and no volumes.
func deletedAt(elapsed time.Duration) []string {
	return []string{elapsed.String() + " cordon", elapsed.String() + " delete"}
}

func (f *fixture) elapsed() time.Duration { return f.now.Sub(at(0)) }

func (f *fixture) status() v1alpha1.NodeCleanupStatus {
	if f.record == nil {
		return v1alpha1.NodeCleanupStatus{}
	}
	return f.record.Status
}

func (f *fixture) wantRecord(want string) {
	f.Helper()
	status := f.status()
	if got := strings.Join(strings.Fields(string(status.Phase)+" "+status.Confirmed+" "+string(status.Reason)), " "); got != want {
		f.Errorf("at %s the record is %q, want %q: %s", f.elapsed(), got, want, status.Message)
	}
}

func (f *fixture) wantMessage(part string) {
	f.Helper()
	if got := f.status().Message; !strings.Contains(got, part) {
		f.Errorf("at %s the message is %q, want %q in it", f.elapsed(), got, part)
	}
}

func (f *fixture) wantWrites(want ...string) {
	f.Helper()
	wantList(f, "the writes", f.writes, want)
}

func (f *fixture) wantHolds(want ...v1alpha1.Hold) {
	f.Helper()
	wantList(f, "the holds", f.status().Holds, want)
	wantList(f, "the explained holds", v1alpha1.HoldNames(f.status().HoldDetails), want)
}

func wantList[T comparable](f *fixture, what string, got, want []T) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Errorf("at %s %s are %v, want %v", f.elapsed(), what, got, want)
	}
}

func askedAt(want ...time.Duration) func(*fixture) {
	return func(f *fixture) { wantList(f, "the times of the questions", f.askedAt, want) }
}

func refuted(want ...string) func(*fixture) {
	return func(f *fixture) { wantList(f, "the refuted ids", slices.Compact(f.refuted), want) }
}

func leftBehind(want ...string) func(*fixture) {
	return func(f *fixture) { wantList(f, "the things left behind", f.status().LeftBehind, want) }
}

// earliestDeletion wants that time in the record, or none if it is zero.
func earliestDeletion(want time.Duration) func(*fixture) {
	return func(f *fixture) {
		var got time.Duration
		if earliest := f.status().EarliestDeletion; earliest != nil {
			got = earliest.Sub(at(0))
		}
		if got != want {
			f.Errorf("at %s the earliest deletion is %s, want %s", f.elapsed(), got, want)
		}
	}
}
