package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// slowPods are a Node's pods behind a webhook that is so slow that each batch holds one of them.
type slowPods struct {
	rig  *rig
	left []metav1.ObjectMeta
	// takes is how long one eviction takes. That of a pod that hangs gets no answer.
	takes time.Duration
	hangs func(name string) bool
}

func (r *rig) addSlowPods(count int, takes time.Duration) *slowPods {
	pods := &slowPods{rig: r, takes: takes, hangs: func(string) bool { return false }}
	for i := range count {
		pods.left = append(pods.left, metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("app-%03d", i)})
	}
	r.slowPods = pods
	return pods
}

func (s *slowPods) evict(ctx context.Context, pods []metav1.ObjectMeta) error {
	unfinished := &lifecycle.UnfinishedError{Unasked: pods[1:]}
	if s.hangs(pods[0].Name) {
		deadline, isBounded := ctx.Deadline()
		if !isBounded {
			s.rig.t.Fatal("an eviction that hangs is never given up")
		}
		s.rig.lag += time.Until(deadline).Round(time.Second)
		unfinished.Unanswered = pods[:1]
		return unfinished
	}
	s.rig.lag += s.takes
	s.left = slices.DeleteFunc(s.left, func(pod metav1.ObjectMeta) bool { return pod.Name == pods[0].Name })
	if len(pods) == 1 {
		return nil
	}
	return unfinished
}

func TestTheNodeAndItsLeaseAreReadBetweenBatchesOfEvictions(t *testing.T) {
	r := newRig(t)
	r.add("dead", nodes.Silent)
	pods := r.addSlowPods(3, time.Second)
	r.run(time.Hour)
	const want = "cordon, evict, read Node, read Lease, evict, read Node, read Lease, evict"
	if got := strings.Join(r.requests, ", "); !strings.Contains(got, want) || len(pods.left) > 0 || r.Node("dead") != nil {
		t.Errorf("%q is missing from: %s", want, got)
	}
}

func TestARenewalBetweenBatchesSparesTheOtherPods(t *testing.T) {
	r := newRig(t)
	r.add("back", nodes.Silent)
	pods := r.addSlowPods(20, time.Second)
	r.before = func(string) { r.renewing["back"] = len(pods.left) <= 18 }
	r.run(time.Hour)
	if len(pods.left) != 18 || r.Node("back") == nil || r.Node("back").Cordoned {
		t.Errorf("%d pods are left after %v", len(pods.left), r.requests)
	}
}

func TestHundredsOfBatchesAreSpreadOverPasses(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.Drain.Timeout = "1h"
	key := r.add("dead", nodes.Silent)
	pods := r.addSlowPods(300, time.Second)
	r.run(time.Hour)
	status := r.Record(key).Status
	if len(pods.left) > 0 || r.count("evict") != 300 || status.Phase != v1alpha1.PhaseDeleted || len(status.LeftBehind) > 0 {
		t.Errorf("%d pods are left after %d evictions: %s", len(pods.left), r.count("evict"), status.Message)
	}
}

func TestTheDrainTimeoutHoldsWhileEveryEvictionHangs(t *testing.T) {
	for _, count := range []int{1, 15, 110} {
		r := newRig(t)
		key := r.add("dead", nodes.Silent)
		r.addSlowPods(count, 0).hangs = func(string) bool { return true }
		r.run(time.Hour)
		status := r.Record(key).Status
		if status.Phase != v1alpha1.PhaseDeleted || !strings.Contains(status.Message, "no answer") {
			t.Fatalf("with %d pods the record says: %s", count, status.Message)
		}
		took := status.Drain.EvictedAt.Sub(status.Drain.StartedAt.Time)
		if took < time.Minute || took > 75*time.Second {
			t.Errorf("the evictions of %d pods ended after %s", count, took)
		}
	}
}

func TestACheckThatFallsDueDoesNotCutTheLastRoundShort(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.GraceWindow = "4s"
	r.policy.Spec.Drain.Timeout = "1s"
	key := r.add("dead", nodes.Silent)
	pods := r.addSlowPods(3, time.Second)
	r.run(time.Hour)
	if len(pods.left) > 0 || r.Node("dead") != nil {
		t.Errorf("%d pods are left: %s", len(pods.left), r.Record(key).Status.Message)
	}
}

func TestPodsWhoseEvictionsHangDoNotStarveThoseBehindThem(t *testing.T) {
	for timeout, hanging := range map[v1alpha1.Duration]int{"1m": 10, "30m": 40} {
		r := newRig(t)
		r.policy.Spec.Drain.Timeout = timeout
		r.add("dead", nodes.Silent)
		pods := r.addSlowPods(hanging+5, 0)
		firstFree := pods.left[hanging].Name
		pods.hangs = func(name string) bool { return name < firstFree }
		r.run(time.Hour)
		if len(pods.left) != hanging || r.Node("dead") != nil {
			t.Errorf("within %s, %d of the 5 pods behind %d that hang were left", timeout, len(pods.left)-hanging, hanging)
		}
	}
}
