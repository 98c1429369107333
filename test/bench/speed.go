package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// sweep is what it took to delete all of the NotReady Nodes.
type sweep struct {
	took time.Duration
	footprint
}

func (r *rig) awaitDeletes(ctx context.Context, requests func() (tally, error)) (sum tally, err error) {
	err = poll(ctx, time.Second, func() (bool, error) {
		sum, err = requests()
		return sum.nodeDeletes >= len(r.suspects), err
	})
	return sum, err
}

// oursSweep is timed from the end of the first Node's window to the delete of the last Node.
func (r *rig) oursSweep(ctx context.Context) (result sweep, err error) {
	// Long enough for the records of one check to be written before the next.
	window := max(20*time.Second, time.Duration(r.size)*2*time.Millisecond)
	if err := r.reset(ctx, doubles.Running); err != nil {
		return result, err
	}
	requests := r.audit.follow()
	ours, err := r.startOurs(ctx, r.cloud.Secret(), v1alpha1.Duration(window.String()))
	if err != nil {
		return result, err
	}
	defer ours.Kill()
	go ours.profileCPU(ctx, fmt.Sprint("sweep-", r.size))
	if err := r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return s.Verdict == v1alpha1.VerdictRunning }); err != nil {
		return result, err
	}
	r.setSuspects(doubles.Terminated)
	sum, err := r.awaitDeletes(ctx, requests)
	if err != nil {
		return result, err
	}
	if err := r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return s.DeletedAt != nil }); err != nil {
		return result, err
	}
	records, err := r.records(ctx)
	if err != nil {
		return result, err
	}
	for _, record := range records {
		result.took = max(result.took, sum.lastDelete.Sub(record.Status.FirstGoneAt.Add(window)))
	}
	result.footprint, err = ours.footprint(ctx, fmt.Sprint("sweep-", r.size))
	return result, err
}

// peerSweep is timed from the peer's first call to the cloud.
func (r *rig) peerSweep(ctx context.Context, flags ...string) (result sweep, err error) {
	if err := r.reset(ctx, doubles.Terminated); err != nil {
		return result, err
	}
	calls, requests := r.fleet.Calls(), r.audit.follow()
	peer, err := r.startPeer(ctx, r.cloud.Secret(), flags...)
	if err != nil {
		return result, err
	}
	defer peer.Kill()
	if err := poll(ctx, 5*time.Millisecond, func() (bool, error) { return r.fleet.Calls() > calls, nil }); err != nil {
		return result, err
	}
	started := time.Now()
	sum, err := r.awaitDeletes(ctx, requests)
	if err != nil {
		return result, err
	}
	result.took = sum.lastDelete.Sub(started)
	result.footprint, err = peer.footprint(ctx, "peer-sweep")
	return result, err
}

// bareWrites times all the writes that the operator makes for each Node after its window, with no reads and no
// cloud: two to the record, the cordon, the delete and its event. It needs the records that oursSweep leaves.
func (r *rig) bareWrites(ctx context.Context) (time.Duration, error) {
	list, err := r.records(ctx)
	if err := errors.Join(err, r.createNodes(ctx, r.suspects, false)); err != nil {
		return 0, err
	}
	records := map[string]*v1alpha1.NodeCleanup{}
	for i, record := range list {
		records[record.Spec.NodeName] = &list[i]
	}
	started, nodes := time.Now(), r.Clientset.CoreV1().Nodes()
	err = each(ctx, r.suspects, func(ctx context.Context, machine doubles.Machine) error {
		step := func(phase v1alpha1.Phase) error {
			record := records[machine.Name]
			record.Status.Phase, record.ManagedFields = phase, nil
			if err := r.Client.Status().Update(ctx, record); err != nil || phase == v1alpha1.PhaseDraining {
				return err
			}
			return r.Client.Create(ctx, &eventsv1.Event{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "bench"}, EventTime: metav1.NowMicro(),
				Regarding: corev1.ObjectReference{Kind: "Node", Name: machine.Name}, Type: corev1.EventTypeNormal,
				Reason: string(phase), Action: string(phase), Note: record.Status.Message, ReportingController: "bench", ReportingInstance: "bench",
			})
		}
		draining := step(v1alpha1.PhaseDraining)
		_, cordon := nodes.Patch(ctx, machine.Name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
		return errors.Join(draining, cordon, nodes.Delete(ctx, machine.Name, metav1.DeleteOptions{}), step(v1alpha1.PhaseDeleted))
	})
	return time.Since(started), err
}

// medianOfThree returns the median of each figure.
func medianOfThree(run func() (sweep, error)) (sweep, error) {
	var runs [3]sweep
	for i := range runs {
		var err error
		if runs[i], err = run(); err != nil {
			return sweep{}, err
		}
	}
	a, b, c := runs[0], runs[1], runs[2]
	return sweep{median(a.took, b.took, c.took), footprint{median(a.heap, b.heap, c.heap), median(a.peakRSS, b.peakRSS, c.peakRSS), median(a.cpu, b.cpu, c.cpu)}}, nil
}

func median[T cmp.Ordered](values ...T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func (r *rig) speed(ctx context.Context, out *report) error {
	ours, err := medianOfThree(func() (sweep, error) { return r.oursSweep(ctx) })
	if err != nil {
		return err
	}
	floor, err := r.bareWrites(ctx)
	if err != nil {
		return err
	}
	peer, err := r.peerSweep(ctx)
	if err != nil {
		return err
	}
	tunedPeer, err := medianOfThree(func() (sweep, error) { return r.peerSweep(ctx, tuned...) })
	if err != nil {
		return err
	}
	out.sweep = &ours
	out.compare("Window's end to the last delete", "%.1f s", ours.took.Seconds(), peer.took.Seconds(), 0.25)
	out.compare("The same, peer tuned to 16 workers and 500 QPS", "%.1f s", ours.took.Seconds(), tunedPeer.took.Seconds(), 4)
	out.note("The API server's own time for our writes", seconds(floor), "")
	out.note("CPU time from start to the last delete, peer tuned", seconds(ours.cpu), seconds(tunedPeer.cpu))
	out.compare("Peak RSS while deleting", "%.0f MiB", ours.peakRSS, peer.peakRSS, 0.7)
	return nil
}

func (r *rig) scale(ctx context.Context, out *report) error {
	large, err := r.oursSweep(ctx)
	if err != nil {
		return err
	}
	peer, err := r.peerSweep(ctx, tuned...)
	small, at := out.sweep, fmt.Sprintf("At %d Nodes, peer tuned: ", r.size)
	out.growth(at+"window's end to the last delete", "%.1f s", large.took.Seconds(), peer.took.Seconds(), small.took.Seconds())
	out.growth(at+"CPU time from start to the last delete", "%.1f s", large.cpu.Seconds(), peer.cpu.Seconds(), small.cpu.Seconds())
	out.growth(at+"live heap after the deletes", "%.1f MiB", large.heap, peer.heap, small.heap)
	out.growth(at+"peak RSS", "%.0f MiB", large.peakRSS, peer.peakRSS, small.peakRSS)
	return err
}
