package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// mostMoments bounds the timeline of a name that has been used many times.
const mostMoments = 20

// Moment is one entry of a timeline.
type Moment struct {
	At   time.Time `json:"at"`
	What string    `json:"what"`
}

// timeline tells the story of all Nodes of the name.
func timeline(f facts) []Moment {
	var moments []Moment
	for i := range f.history {
		moments = append(moments, recorded(&f.history[i].Status)...)
		for _, approval := range f.history[i].Spec.Approvals {
			moments = append(moments, Moment{approval.At.Time, lifecycle.DescribeApproval(approval)})
		}
	}
	if node := f.node; node != nil {
		moments = append(moments, Moment{node.Created, "the Node was created"})
		if record := kube.RecordOf(node, f.history); node.IsReady() {
			moments = append(moments, Moment{node.Since, "it became Ready"})
		} else if record == nil || record.Status.NotReadySince == nil {
			moments = append(moments, Moment{node.Since, "it became NotReady"})
		}
	}
	// Of these no record keeps a trace.
	unrecorded := []string{"Recovered", "Uncordoned", "DeletingNode", string(v1alpha1.ReasonMachineReplaced), string(v1alpha1.ReasonStaleProviderID)}
	for _, event := range f.events {
		if slices.Contains(unrecorded, event.Reason) {
			moments = append(moments, Moment{cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time), event.Reason + ": " + event.Message})
		}
	}
	// Kubernetes's own times are whole seconds.
	for i := range moments {
		moments[i].At = moments[i].At.UTC().Truncate(time.Second)
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments[max(0, len(moments)-mostMoments):]
}

func recorded(status *v1alpha1.NodeCleanupStatus) []Moment {
	var moments []Moment
	add := func(at *metav1.MicroTime, what string) {
		if at != nil {
			moments = append(moments, Moment{at.Time, what})
		}
	}
	add(status.NotReadySince, "it became NotReady")
	if status.Confirmations == 0 {
		add(status.VerdictSince, fmt.Sprintf("the sources began to say %s", status.Verdict))
	}
	add(status.FirstGoneAt, "the first Gone of the count")
	if status.Confirmations > 1 {
		add(status.LastGoneAt, "the latest Gone")
	}
	if status.MassFailure != nil {
		add(status.MassFailure.EndedAt, "the mass failure ended")
	}
	if drain := status.Drain; drain != nil {
		add(&drain.StartedAt, "the drain began")
		add(drain.EvictedAt, "the evictions ended")
		add(drain.VolumesReleasedAt, "it was tainted out of service, to detach its volumes")
	}
	if failover := status.Failover; failover != nil {
		add(&failover.StartedAt, "it was tainted out of service, and its pods began to move")
		add(failover.ReturnedAt, "its machine ran again")
	}
	if status.DeletedByOther {
		add(status.DeletedAt, "someone else deleted it")
	} else {
		add(status.DeletedAt, "node-cleanup deleted it")
	}
	add(status.RestoredAt, "it was restored")
	return moments
}
