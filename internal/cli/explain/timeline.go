package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// maxMoments bounds the timeline of a name that has been used many times.
const maxMoments = 20

// Moment is one entry of a timeline.
type Moment struct {
	At   time.Time `json:"at"`
	What string    `json:"what"`
}

// timeline tells the story of all Nodes of the name.
func timeline(f Facts) []Moment {
	var moments []Moment
	for i := range f.History {
		record := &f.History[i]
		moments = append(moments, statusMoments(&record.Status)...)
		for _, approval := range record.Spec.Approvals {
			moments = append(moments, Moment{At: approval.At.Time, What: lifecycle.DescribeApproval(approval)})
		}
		moments = append(moments, retirementMoments(record)...)
	}
	if f.Node != nil {
		moments = append(moments, nodeMoments(f.Node, kube.RecordOf(f.Node, f.History))...)
	}
	moments = append(moments, eventMoments(f.Events)...)

	// Kubernetes's own times are whole seconds.
	for i := range moments {
		moments[i].At = moments[i].At.UTC().Truncate(time.Second)
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	if len(moments) > maxMoments {
		return moments[len(moments)-maxMoments:]
	}
	return moments
}

func retirementMoments(record *v1alpha1.NodeCleanup) []Moment {
	retirement := record.Spec.Retirement
	if retirement == nil {
		return nil
	}
	what := lifecycle.DescribeRetirement(retirement)
	if record.Status.VoidRetirement.Equal(&retirement.At) {
		what += "; a sign of life has voided that"
	}
	return []Moment{{At: retirement.At.Time, What: what}}
}

// nodeMoments returns what the Node itself shows, and its record does not. The record may be nil.
func nodeMoments(node *nodes.Node, record *v1alpha1.NodeCleanup) []Moment {
	moments := []Moment{{At: node.Created, What: "the Node was created"}}
	if node.IsReady() {
		return append(moments, Moment{At: node.Since, What: "it became Ready"})
	}
	if record == nil || record.Status.NotReadySince == nil {
		return append(moments, Moment{At: node.Since, What: "it became NotReady"})
	}
	return moments
}

// eventMoments returns the events of which no record keeps a trace.
func eventMoments(events []corev1.Event) []Moment {
	unrecorded := []string{"Recovered", "Uncordoned", "DeletingNode", string(v1alpha1.ReasonMachineReplaced), string(v1alpha1.ReasonStaleProviderID)}
	var moments []Moment
	for _, event := range events {
		if !slices.Contains(unrecorded, event.Reason) {
			continue
		}
		// The old and the new events API each set a time of their own.
		at := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
		moments = append(moments, Moment{At: at, What: event.Reason + ": " + event.Message})
	}
	return moments
}

// statusMoments returns the times that a record's status holds.
func statusMoments(status *v1alpha1.NodeCleanupStatus) []Moment {
	var moments []Moment
	add := func(at *metav1.MicroTime, what string) {
		if at != nil {
			moments = append(moments, Moment{At: at.Time, What: what})
		}
	}
	add(status.NotReadySince, "it became NotReady")
	if status.Confirmations == 0 {
		add(status.VerdictSince, fmt.Sprintf("the sources first gave their present answer (%s)", lifecycle.MachineOf(status)))
	}
	add(status.FirstGoneAt, fmt.Sprintf("the first check of the count (%s)", lifecycle.MachineOf(status)))
	if status.Confirmations > 1 {
		add(status.LastGoneAt, "the latest check")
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
