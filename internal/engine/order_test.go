package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func hasVolumes(node *nodes.Node) { node.HasVolumes = true }

// The reply to the write that keeps the Lease is a reading of it.
func TestADrainIsRecordedFirstAndTheLeaseIsReadLast(t *testing.T) {
	r := newRig(t)
	r.add("dead", nodes.Silent, hasVolumes)
	r.run(time.Hour)
	requests := strings.Join(r.requests, ", ")
	for _, want := range []string{"record Draining, cordon, evict", "read Node, read Lease, taint", "keep Lease, delete"} {
		if !strings.Contains(requests, want) {
			t.Errorf("%q is missing from: %s", want, requests)
		}
	}
}

func TestARenewalDuringAnyRequestOfTheDrainKeepsTheNode(t *testing.T) {
	undisturbed := newRig(t)
	undisturbed.add("dead", nodes.Silent)
	undisturbed.run(time.Hour)
	for i, request := range undisturbed.requests[:slices.Index(undisturbed.requests, "delete")] {
		r := newRig(t)
		key := r.add("back", nodes.Silent)
		r.before = func(string) { r.renewing["back"] = len(r.requests) >= i }
		if r.run(time.Hour); r.Node("back") == nil || r.Node("back").Marks.Cordon || r.Record(key).Status.Phase != v1alpha1.PhaseWatching {
			t.Errorf("after a renewal during request %d (%s): %v", i, request, r.requests)
		}
	}
}

func TestANodeIsFreedAndItsVerdictRefutedBeforeTheRecordSaysSo(t *testing.T) {
	r := newRig(t)
	r.add("back", nodes.Silent, hasVolumes)
	r.run(2*interval + time.Minute)
	r.requests, r.renewing["back"] = nil, true
	r.run(10 * time.Second)
	if got, want := strings.Join(r.requests, ", "), "unmark, save memory, record Watching"; !strings.Contains(got, want) {
		t.Errorf("%q is missing from: %s", want, got)
	}
}

// One write dates the first start, and one holds the machines.
func TestAHealthyClusterCostsTwoWritesToRememberIt(t *testing.T) {
	r := newRig(t)
	if r.run(24 * time.Hour); !slices.Equal(r.requests, []string{"save memory", "save memory"}) || len(r.cloud.Gets) != 25 {
		t.Errorf("made the requests %v, and %d calls for the first and the hourly surveys", r.requests, len(r.cloud.Gets))
	}
}

// An earlier release recorded no count of attachments.
func TestADrainThatAnEarlierReleaseRecordedStillReleasesItsVolumes(t *testing.T) {
	r := newRig(t)
	key := r.add("dead", nodes.Silent, hasVolumes)
	r.fails["taint"] = errors.New("the operator is replaced")
	r.run(2 * interval)
	r.Record(key).Status.Drain.Attachments, r.fails = nil, nil
	if r.run(time.Hour); r.Node("dead") != nil || r.requests[slices.Index(r.requests, "delete")-1] != "keep Lease" || r.count("taint") < 2 {
		t.Errorf("got %v", r.requests)
	}
}
