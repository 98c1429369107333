package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// maxRestores of one name within restoreWindow end a fight with a controller that keeps deleting the Node.
	maxRestores   = 3
	restoreWindow = 24 * time.Hour
	// lostWithin is how soon after a restore another's delete shows that the next restore would fare no better.
	lostWithin = 10 * time.Minute
	// ShieldAdvice says how to stop a cloud controller's deletes.
	ShieldAdvice = "To refuse a cloud controller's deletes, turn on the shield: " +
		"the kustomize component config/components/shield-cloud-controllers, or the chart value shield.cloudControllers."
	reregister = "restart the kubelet on the machine, and it registers a new Node"
)

// Refusal is an error that says why a Node must not be restored, and what to do instead.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse returns a Refusal.
func Refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// IsRefusal says whether the error is a Refusal.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[Refusal](err)
	return ok
}

// LastDeleted returns the newest of a name's records that is about a deleted Node, or nil.
func LastDeleted(history []v1alpha1.NodeCleanup) *v1alpha1.NodeCleanup {
	var last *v1alpha1.NodeCleanup
	for i, record := range history {
		deletedAt := record.Status.DeletedAt
		if deletedAt == nil {
			continue
		}
		if last == nil || last.Status.DeletedAt.Before(deletedAt) {
			last = &history[i]
		}
	}
	return last
}

// RefuseUnreadable returns a Refusal if one of a name's records cannot be read, as that one may be the latest.
func RefuseUnreadable(history []v1alpha1.NodeCleanup) error {
	if messages := policy.UnreadableAmong(history, ""); len(messages) > 0 {
		return Refusal(messages[0])
	}
	return nil
}

// Successor returns the record of a later Node that had the same name, and is deleted too. It is nil if there is none.
func Successor(record *v1alpha1.NodeCleanup, history []v1alpha1.NodeCleanup) *v1alpha1.NodeCleanup {
	latest := LastDeleted(history)
	if latest == nil || !record.Status.DeletedAt.Before(latest.Status.DeletedAt) {
		return nil
	}
	return latest
}

// Restoration is a request to create a deleted Node again.
type Restoration struct {
	Record *v1alpha1.NodeCleanup
	// History holds all records of that name, and Cluster every Node.
	History []v1alpha1.NodeCleanup
	Cluster []*nodes.Node
	Now     time.Time
	// Force passes the daily limit, which only a person may.
	Force bool
}

// Node returns the Node to create, or a Refusal.
func (r Restoration) Node() (*corev1.Node, error) {
	record := r.Record
	if err := RefuseUnreadable(r.History); err != nil {
		return nil, err
	}
	if later := Successor(record, r.History); later != nil {
		return nil, Refuse("the record %s is about a later Node of that name", later.Name)
	}
	name := record.Spec.NodeName
	if restores := recentRestores(r.History, r.Now); restores >= maxRestores && !r.Force {
		return nil, Refuse("%s was restored %d times within a day; find the controller that deletes it and switch that off. %s "+
			"Then run: kubectl node-cleanup restore --force %[1]s", name, restores, ShieldAdvice)
	}
	was, err := RecordedNode(record)
	if err != nil {
		return nil, err
	}
	if err := refuseClash(was, r.Cluster); err != nil {
		return nil, err
	}

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: was.Labels, Annotations: was.Annotations}, Spec: was.Spec}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationRestoredFrom, record.Name)
	// The kubelet overwrites the addresses and the UUID. Until it does, they are how the machine is found.
	node.Status.Addresses = was.Status.Addresses
	node.Status.NodeInfo = was.Status.NodeInfo
	if record.Status.Reason == v1alpha1.ReasonDeletedByOther && record.Status.ReturnedAt != nil {
		node.Status.Conditions = []corev1.NodeCondition{readyByItsLease(r.Now)}
	}
	return node, nil
}

// readyByItsLease stands in for the kubelet's word, which comes within ten seconds.
// A cloud controller looks every five, and would delete the Node again if that were not Ready.
// No pod is scheduled meanwhile, as the Node has no capacity until its kubelet reports.
func readyByItsLease(now time.Time) corev1.NodeCondition {
	return corev1.NodeCondition{
		Type:               corev1.NodeReady,
		Status:             corev1.ConditionTrue,
		Reason:             "LeaseRenewing",
		Message:            "node-cleanup has created the Node again, as its kubelet renews its Lease. The kubelet has yet to post a status.",
		LastHeartbeatTime:  metav1.NewTime(now),
		LastTransitionTime: metav1.NewTime(now),
	}
}

// RecordedNode returns a record's manifest, or a Refusal.
func RecordedNode(record *v1alpha1.NodeCleanup) (*corev1.Node, error) {
	if record.Status.Manifest == nil {
		return nil, Refuse("the record %s holds no manifest; %s", record.Name, reregister)
	}
	was, err := nodes.ParseManifest(record.Status.Manifest.Raw)
	if err != nil {
		return nil, Refuse("%v; %s", err, reregister)
	}
	return was, nil
}

// refuseClash returns a Refusal if another Node has the name or a pod CIDR of the one to be restored.
func refuseClash(node *corev1.Node, cluster []*nodes.Node) error {
	if slices.ContainsFunc(cluster, func(other *nodes.Node) bool { return other.Name == node.Name }) {
		return RefuseTakenName(node.Name)
	}
	ours := nodes.PodCIDRsOf(node)
	for _, other := range cluster {
		if theirs, found := ours.Overlap(other.PodCIDRs); found {
			return Refuse("the Node %s now holds the pod CIDR %s; "+
				"reboot the machine, so that its pods give up their addresses and it registers a new Node", other.Name, theirs)
		}
	}
	return nil
}

// RefuseTakenName returns the Refusal for a name that a Node has.
func RefuseTakenName(name string) error {
	return Refuse("a Node named %s exists, and is never overwritten; to see where it stands, run: kubectl node-cleanup explain %[1]s", name)
}

func recentRestores(history []v1alpha1.NodeCleanup, now time.Time) int {
	restores := 0
	for _, record := range history {
		if at := record.Status.RestoredAt; at != nil && now.Sub(at.Time) < restoreWindow {
			restores++
		}
	}
	return restores
}

// losesFight says whether someone else has deleted the Node right after it was restored.
func (f *facts) losesFight() bool {
	if !f.Status.DeletedByOther || f.Departed == nil {
		return false
	}
	return f.Departed.RestoredFrom != "" && f.Status.DeletedAt.Sub(f.Departed.Created) < lostWithin
}

func deleterClause(deleter string) string {
	if deleter == "" {
		return "by someone whom only the API server's audit log names"
	}
	return fmt.Sprintf("by %q, as its event says", text.Clip(deleter, 100))
}

// MarkRestored records that the Node was created again.
func MarkRestored(status *v1alpha1.NodeCleanupStatus, now time.Time) {
	status.Phase = v1alpha1.PhaseRestored
	status.Reason = v1alpha1.ReasonRestored
	status.Undo = ""
	status.RestoredAt = stamp(now.Truncate(time.Microsecond))
	status.Message = "The Node was created again from this record. " + AfterRestore(status)
}

// AfterRestore says what it takes for a restored Node to be Ready.
func AfterRestore(status *v1alpha1.NodeCleanupStatus) string {
	if status.Drain != nil && status.Drain.EtcdMember != "" {
		return "That is not enough: its etcd member was removed with the Node. To rejoin, reset the machine's EPHEMERAL partition with talosctl."
	}
	distribution := etcdDistribution(status)
	if distribution == "" {
		return whetherItTurnsReady(status)
	}
	return fmt.Sprintf("That is not enough: %s removed its etcd member with the Node. To rejoin, stop %[1]s on the machine, "+
		"move /var/lib/rancher/%[1]s/server/db aside, and start it with server: set to another server's URL.", distribution)
}

// whetherItTurnsReady promises that only for a kubelet that has been seen to run.
func whetherItTurnsReady(status *v1alpha1.NodeCleanupStatus) string {
	const ifItRuns = "A running kubelet makes it Ready within seconds."
	if status.ReturnedAt != nil || !existence.Decisive(status.Sources).Outcome.IsGone() {
		return ifItRuns
	}
	const format = "Its machine was %s, and has shown no life since. If that is true, the Node stays NotReady and is cleaned up again. %s"
	return fmt.Sprintf(format, MachineOf(status), ifItRuns)
}

// etcdDistribution returns k3s or rke2 if the Node was an etcd member of that, and otherwise "".
func etcdDistribution(status *v1alpha1.NodeCleanupStatus) string {
	if status.Manifest == nil {
		return ""
	}
	was, err := nodes.ParseManifest(status.Manifest.Raw)
	if err != nil {
		return ""
	}
	for _, distribution := range []string{"k3s", "rke2"} {
		if was.Annotations["etcd."+distribution+".cattle.io/node-name"] != "" {
			return distribution
		}
	}
	return ""
}
