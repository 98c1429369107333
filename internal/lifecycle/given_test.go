package lifecycle_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	second, minute, hour = time.Second, time.Minute, time.Hour

	recordName = "worker-worker"
	attachment = "VolumeAttachment data"
	refusal    = "the budget db refuses to let db-0 go"
)

// What a source can say.
var (
	terminated = gone(v1alpha1.EvidenceTerminated, v1alpha1.ReasonMachineTerminated)
	absent     = gone(v1alpha1.EvidenceAbsent, v1alpha1.ReasonMachineAbsent)
	poweredOff = gone(v1alpha1.EvidenceAbsent, v1alpha1.ReasonMachinePoweredOff)
	superseded = gone(v1alpha1.EvidenceAbsent, v1alpha1.ReasonSuperseded)
	presumed   = gone(v1alpha1.EvidencePresumed, v1alpha1.ReasonMachinePresumedGone)
	running    = verdict(v1alpha1.VerdictRunning, v1alpha1.ReasonMachineRunning)
	stopped    = verdict(v1alpha1.VerdictStopped, v1alpha1.ReasonMachineStopped)
	unknown    = verdict(v1alpha1.VerdictUnknown, v1alpha1.ReasonSourceUnknown)
	timing     = verdict(v1alpha1.VerdictUnknown, v1alpha1.ReasonAwaitingTimeout)
	notMine    = v1alpha1.SourceVerdict{Source: "cloud", Verdict: v1alpha1.VerdictNotMine}

	blind         = doubted(absent, v1alpha1.ReasonSourceBlind)
	unwitnessed   = doubted(absent, v1alpha1.ReasonUnwitnessed)
	surveyPending = doubted(absent, v1alpha1.ReasonSurveyPending)
)

func verdict(v v1alpha1.Verdict, reason v1alpha1.Reason) v1alpha1.SourceVerdict {
	return v1alpha1.SourceVerdict{Source: "cloud", Verdict: v, Reason: reason, Message: "it says " + string(reason)}
}

func gone(evidence v1alpha1.Evidence, reason v1alpha1.Reason) v1alpha1.SourceVerdict {
	v := verdict(v1alpha1.VerdictGone, reason)
	v.Evidence, v.GoneKey = evidence, "machine-1"
	return v
}

func doubted(v v1alpha1.SourceVerdict, reason v1alpha1.Reason) v1alpha1.SourceVerdict {
	v.Doubts = []v1alpha1.Doubt{{Reason: reason, Message: "the doubt is " + string(reason)}}
	return v
}

// at returns the time that long after the Node fell silent.
func at(elapsed time.Duration) time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(elapsed)
}

func micro(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }

func newNode(name string, ready corev1.ConditionStatus, since time.Duration) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(at(-1000 * hour)),
			Labels: map[string]string{}, Annotations: map[string]string{},
		},
		Spec: corev1.NodeSpec{ProviderID: "cloud://" + name},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{BootID: "boot-1", SystemUUID: "uuid-" + name, MachineID: "disk-" + name},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(at(since))}},
		},
	}
}

func readyNodes(count int) []*corev1.Node {
	var ready []*corev1.Node
	for i := range count {
		ready = append(ready, newNode(fmt.Sprint("other-", i), corev1.ConditionTrue, -hour))
	}
	return ready
}

func setReady(node *corev1.Node, status corev1.ConditionStatus, since time.Time) {
	node.Status.Conditions[0].Status, node.Status.Conditions[0].LastTransitionTime = status, metav1.NewTime(since)
}

func makeControlPlane(node *corev1.Node) { node.Labels["node-role.kubernetes.io/control-plane"] = "" }

func taintForScaleDown(node *corev1.Node) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler"})
}

func summary(node *corev1.Node) *nodes.Node {
	if node == nil {
		return nil
	}
	return nodes.From(node)
}

func summaries(cluster []*corev1.Node) []*nodes.Node {
	var summarised []*nodes.Node
	for _, node := range cluster {
		summarised = append(summarised, nodes.From(node))
	}
	return summarised
}

// change is something that happens to the cluster, the cloud or the policy.
type change func(*fixture)

func all(changes ...change) change {
	return func(f *fixture) {
		for _, c := range changes {
			if c != nil {
				c(f)
			}
		}
	}
}

// after lets the operator run until then, and makes the changes.
func after(elapsed time.Duration, changes ...change) change {
	return func(f *fixture) {
		f.runUntil(elapsed)
		all(changes...)(f)
	}
}

// justBefore makes the changes when the operator first comes to that step.
func justBefore(step string, changes ...change) change {
	return func(f *fixture) { f.before[step] = func() { all(changes...)(f) } }
}

func downUntil(elapsed time.Duration) change { return func(f *fixture) { f.restartAt(elapsed) } }

func says(verdicts ...v1alpha1.SourceVerdict) change {
	return func(f *fixture) { f.verdicts = verdicts }
}

func sourceHangs(f *fixture)   { f.sourceHangs = true }
func sourceAnswers(f *fixture) { f.sourceHangs = false }

func approve(holds ...v1alpha1.Hold) change {
	return func(f *fixture) { f.record.Spec.ApprovedHolds = holds }
}

func mode(m v1alpha1.Mode) change { return func(f *fixture) { f.policy.Spec.Mode = m } }

func manual(f *fixture)              { f.policy.Spec.Mode = v1alpha1.ModeManual }
func noPolicy(f *fixture)            { f.policy = nil }
func rivalPolicy(f *fixture)         { f.rivals = []string{"rival"} }
func deleteControlPlanes(f *fixture) { f.policy.Spec.ControlPlane = v1alpha1.Delete }

func pause(f *fixture) { f.policy.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"} }

func annotate(key, value string) change {
	return func(f *fixture) { f.node.Annotations[key] = value }
}

func optOut(f *fixture)        { f.node.Annotations[v1alpha1.AnnotationOptOut] = "true" }
func becomeReady(f *fixture)   { setReady(f.node, corev1.ConditionTrue, f.now) }
func reportUnready(f *fixture) { setReady(f.node, corev1.ConditionFalse, f.now) }
func renewLease(f *fixture)    { f.lease.RenewTime, f.lease.Written = f.now, f.now }
func cordonByHand(f *fixture)  { f.node.Spec.Unschedulable = true }
func finalizer(f *fixture)     { f.node.Finalizers = []string{"example.com/hold"} }
func pods(f *fixture)          { f.workload.Evictable = make([]metav1.ObjectMeta, 2) }
func budgetRefuses(f *fixture) {
	f.workload.Evictable, f.refusals = make([]metav1.ObjectMeta, 2), []string{refusal}
}
func budgetAllows(f *fixture) { f.refusals = nil }

func attachVolume(f *fixture) {
	f.workload.Attachments, f.node.Status.VolumesAttached = []string{attachment}, []corev1.AttachedVolume{{Name: "data"}}
}

func detachVolume(f *fixture) { f.workload.Attachments, f.node.Status.VolumesAttached = nil, nil }

// controlPlane makes the Node one of three control planes.
func controlPlane(f *fixture) {
	for _, node := range []*corev1.Node{f.node, f.others[0], f.others[1]} {
		makeControlPlane(node)
	}
}

// massFailure takes three more of the ten Nodes down with the Node.
func massFailure(f *fixture) {
	for _, node := range f.others[:3] {
		setReady(node, corev1.ConditionUnknown, at(0))
	}
}

func deleteNode(f *fixture) {
	if len(f.node.Finalizers) > 0 {
		f.node.DeletionTimestamp = new(metav1.NewTime(f.now))
		return
	}
	f.node, f.departed = nil, f.node
	if f.lease.KeptFor == "" {
		// The garbage collector takes a Lease that only the Node owns.
		f.lease = nodes.Lease{}
	}
}

func restoreNode(f *fixture) {
	f.namesake = newNode("worker", corev1.ConditionUnknown, f.elapsed())
	f.namesake.Annotations[v1alpha1.AnnotationRestoredFrom] = recordName
}
