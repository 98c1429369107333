package lifecycle_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// fixture is a cluster around one Node, and a stand-in for the controller. No other file names the package under test.
//
// The Node falls silent at time zero, and its machine is absent. So unless a test changes
// something, the source is asked at 5m, 7m30s and 10m, and the Node is deleted at 10m.
type fixture struct {
	*testing.T
	now time.Time

	// node is nil once it is deleted.
	node, departed, namesake *corev1.Node
	others                   []*corev1.Node
	record                   *v1alpha1.NodeCleanup
	// policy is nil if none selects the Node.
	policy     *v1alpha1.NodeCleanupPolicy
	rivals     []string
	dryRunFlag bool
	// recordsFrom is the oldest deletion that --max-records leaves room for.
	recordsFrom time.Time
	// watchedFrom is the operator's first start. It takes effect at a restart.
	watchedFrom time.Time

	lease          nodes.Lease
	missingRights  []string
	workload       lifecycle.Workload
	refusals       []string
	etcd           lifecycle.EtcdMember
	restoreRefusal string
	events         lifecycle.NodeEvents

	// storage is nil unless the cluster has a StatefulSet.
	storage *storage

	// keptLeases is the watch of the Lease. kubeletRuns has the Lease renewed every ten seconds, if it exists.
	keptLeases                               nodes.KeptLeases
	kubeletRuns                              bool
	missingLeaseRights                       []string
	leaseRefused, leaseWatchFails, succeeded bool
	// wentUnseen is true if the Node was deleted while the operator was down.
	wentUnseen bool
	// leaseWrites holds what was done to the Lease, as in "10m0s keep".
	leaseWrites []string

	// verdicts, goneAt and machineReturned make up the sources' answer.
	verdicts        []v1alpha1.SourceVerdict
	goneAt          time.Time
	lingering       []string
	indirect        []string
	machineReturned bool
	passedOver      []v1alpha1.SourceVerdict
	unfindable      bool
	// sourceHangs leaves questions open. answerAge is how long an answer has waited to be used.
	sourceHangs bool
	answerAge   time.Duration
	// before holds what happens just before a step, such as "last check" or "read etcd".
	before map[string]func()

	// writes holds what was done to the cluster, as in "10m0s cordon".
	writes  []string
	askedAt []time.Duration
	refuted []string

	cluster    *lifecycle.ClusterState
	deletions  lifecycle.Deletions
	question   *existence.Question
	lastAnswer existence.Answer
	lastPolicy *v1alpha1.NodeCleanupPolicy
	wakeAt     time.Time
}

func newFixture(t *testing.T, changes ...change) *fixture {
	f := &fixture{
		T: t, now: at(0), node: newNode("worker", corev1.ConditionUnknown, 0), others: readyNodes(9),
		policy:   &v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "pool"}, Spec: v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeAutomatic}},
		lease:    nodes.Lease{Exists: true, RenewTime: at(-time.Minute), Written: at(-time.Minute)},
		verdicts: []v1alpha1.SourceVerdict{absent},
		before:   map[string]func(){}, cluster: &lifecycle.ClusterState{},
	}
	all(changes...)(f)
	return f
}

// runUntil reconciles now, and then only when a decision has asked to be woken.
func (f *fixture) runUntil(end time.Duration) {
	f.Helper()
	const heartbeat = 10 * time.Second
	for f.kubeletRuns && f.elapsed()+heartbeat <= end {
		f.sleepUntil(f.elapsed() + heartbeat)
		if f.lease.Exists {
			renewLease(f)
		}
	}
	f.sleepUntil(end)
}

func (f *fixture) sleepUntil(end time.Duration) {
	f.Helper()
	for f.reconcile(); !f.wakeAt.IsZero() && !f.wakeAt.After(at(end)); f.reconcile() {
		if !f.wakeAt.After(f.now) {
			f.Fatalf("at %s the operator spins: it wants to wake at %s", f.elapsed(), f.wakeAt.Sub(at(0)))
		}
		f.now = f.wakeAt
	}
	f.now = at(end)
}

// restartAt loses all that the operator holds in memory, and does nothing until then.
func (f *fixture) restartAt(when time.Duration) {
	f.now, f.cluster, f.deletions, f.question, f.lastAnswer = at(when), lifecycle.NewClusterState(nodes.History{WatchedFrom: f.watchedFrom}), lifecycle.Deletions{}, nil, existence.Answer{}
	f.keptLeases.PutLease("worker", nodes.Lease{}, f.now)
}

// reconcile decides, acts and answers questions until there is nothing more to do right now.
func (f *fixture) reconcile() {
	f.Helper()
	for range 10 {
		s := f.snapshot()
		decision := f.pass(&s)
		if s.Answer != nil {
			f.question, f.lastAnswer = nil, *s.Answer
		}
		if f.wakeAt = decision.WakeAt; decision.Ask != nil {
			f.question, f.askedAt = decision.Ask, append(f.askedAt, f.elapsed())
		}
		if decision.Action != lifecycle.ActionDelete && (f.question == nil || f.sourceHangs) {
			return
		}
	}
	f.Fatalf("at %s the operator does not come to rest: %+v", f.elapsed(), f.status())
}

func (f *fixture) snapshot() lifecycle.Snapshot {
	if !reflect.DeepEqual(f.policy, f.lastPolicy) {
		f.lastPolicy, f.lastAnswer = f.policy.DeepCopy(), existence.Answer{}
	}
	s := lifecycle.Snapshot{
		Now: f.now, Rivals: f.rivals, Findable: !f.unfindable, Deletions: &f.deletions, AskedAt: f.lastAnswer.At, GoneAt: f.lastAnswer.GoneAt,
		NoSourceFix: func(*nodes.Node) string { return "Add a source." }, RecordsFrom: f.recordsFrom,
	}
	f.keptLeases.PutLease("worker", f.lease, f.now)
	s.KeptLease = f.keptLeases.KeptLease(nodes.Key{Name: "worker", UID: "worker"})
	s.SeesLeases, s.HasSuccessor = !f.leaseWatchFails, f.succeeded
	s.RecordIsPartial = f.record != nil && f.record.Status.DeletedAt != nil
	s.Asking = f.question != nil && f.sourceHangs
	if f.question != nil && !f.sourceHangs {
		if f.question.Direct {
			f.reach("last check")
		}
		done := f.now.Add(-f.answerAge)
		s.Answer = &existence.Answer{At: done, Done: done, Direct: f.question.Direct, Sources: f.verdicts, Cached: f.lingering, Indirect: f.indirect, RuledOut: f.passedOver, GoneAt: f.goneAt, Returned: f.machineReturned}
		f.answerAge = 0
	}
	var policies policy.Set
	if f.policy != nil {
		s.Policy = policy.Resolve(f.policy, f.dryRunFlag)
		policies = policy.NewSet(s.Policy)
	}
	cluster := f.others
	if f.node != nil {
		cluster = append(slices.Clone(cluster), f.node)
	}
	f.cluster, _ = f.cluster.Next(f.now, summaries(cluster), policies, &f.deletions)
	s.ClusterState = f.cluster
	return s
}

func (f *fixture) pass(s *lifecycle.Snapshot) lifecycle.Decision {
	f.Helper()
	for range 20 {
		s.Now, s.Record, s.Node, s.Departed, s.Namesake = f.now, f.record.DeepCopy(), summary(f.node), summary(f.departed), summary(f.namesake)
		if f.departed != nil {
			s.Departed.Manifest = nodes.Manifest(f.departed)
			s.Departed.WentUnseen = f.wentUnseen
		}
		decision := lifecycle.Decide(*s)
		if !reflect.DeepEqual(s.Record, f.record) {
			f.Fatal("Decide changed the record that it was given, which the cache shares")
		}
		if decision.Need != lifecycle.NeedNothing {
			f.gather(s, decision)
			continue
		}
		if decision.HandBackLease {
			f.noteLeaseWrite("hand back")
			f.lease.KeptFor, s.KeptLease = "", nil
		}
		f.write(decision)
		if f.act(s, decision); decision.Action == lifecycle.ActionNone || decision.Action == lifecycle.ActionDelete {
			return decision
		}
	}
	f.Fatalf("at %s a pass does not end: %+v", f.elapsed(), f.status())
	return lifecycle.Decision{}
}

func (f *fixture) gather(s *lifecycle.Snapshot, decision lifecycle.Decision) {
	switch decision.Need {
	case lifecycle.NeedSurvey:
		s.Survey = &lifecycle.Survey{Survey: f.survey()}
	case lifecycle.NeedReplica:
		f.reach("read replica")
		if s.Replicas == nil {
			s.Replicas = map[string]*lifecycle.Replica{}
		}
		s.Replicas[decision.Replica] = f.readReplica(decision.Replica)
	case lifecycle.NeedLease:
		f.reach("read Node and Lease")
		s.Lease = new(f.lease)
	case lifecycle.NeedAccess:
		s.Access = &lifecycle.Access{Missing: f.missingRights, MissingToKeepLeases: f.missingLeaseRights}
	case lifecycle.NeedWorkload:
		f.reach("read pods")
		s.Workload = new(f.workload)
		f.addInventory(&s.Workload.Inventory)
	case lifecycle.NeedTrialEviction:
		s.Refusals = &lifecycle.Evictions{Refused: f.refusals}
	case lifecycle.NeedEvents:
		s.Events = new(f.events)
	case lifecycle.NeedRecord:
		s.RecordIsPartial = false
	case lifecycle.NeedEtcd:
		f.reach("read etcd")
		s.Etcd = new(f.etcd)
	}
}

func (f *fixture) write(decision lifecycle.Decision) {
	f.refuted = append(f.refuted, decision.Refuted...)
	if decision.Status == nil {
		f.record = nil
	} else {
		if f.record == nil {
			f.record = &v1alpha1.NodeCleanup{ObjectMeta: metav1.ObjectMeta{Name: recordName}, Spec: v1alpha1.NodeCleanupSpec{NodeName: "worker"}}
		}
		if f.record.Status = *decision.Status.DeepCopy(); decision.VoidApprovals {
			f.record.Spec.ApprovedHolds = nil
		}
	}
	f.deletions.Note("worker", summary(f.node), summary(f.departed), decision.Status, f.now)
	if f.node == nil {
		return
	}
	had := summary(f.node).Marks
	nodes.SetMarks(f.node, decision.Marks)
	has := summary(f.node).Marks
	f.noteMark(had.Cordon, has.Cordon, "cordon", "uncordon")
	f.noteMark(had.OutOfService, has.OutOfService, "taint out-of-service", "untaint out-of-service")
	f.noteMark(had.Shutdown, has.Shutdown, "taint shutdown", "untaint shutdown")
}

func (f *fixture) act(s *lifecycle.Snapshot, decision lifecycle.Decision) {
	switch decision.Action {
	case lifecycle.ActionEvict:
		f.noteWrite("evict")
		s.Evicted, f.workload.Evictable = &lifecycle.Evictions{Refused: f.refusals}, make([]metav1.ObjectMeta, len(f.refusals))
	case lifecycle.ActionRemoveEtcdMember:
		f.noteWrite("remove etcd member " + decision.Status.Drain.EtcdMember)
		s.Etcd, s.Lease, f.etcd = nil, nil, lifecycle.EtcdMember{}
	case lifecycle.ActionKeepLease:
		if s.LeaseRefused = f.leaseRefused || len(f.missingLeaseRights) > 0; !s.LeaseRefused {
			f.noteLeaseWrite("keep")
			f.lease.Exists, f.lease.KeptFor = true, "worker"
			s.Lease = new(f.lease)
			f.keptLeases.PutLease("worker", f.lease, f.now)
		}
	case lifecycle.ActionRetainVolumes:
		f.retainVolumes(decision.Replica)
		delete(s.Replicas, decision.Replica)
	case lifecycle.ActionDeleteClaims:
		s.Replicas[decision.Replica].ClaimsDeleted = f.deleteClaims(decision.Replica)
		if !s.Replicas[decision.Replica].ClaimsDeleted {
			// The operator was killed, and starts again.
			s.Replicas, s.Answer = nil, nil
		}
	case lifecycle.ActionGiveBack:
		f.noteWrite("give back")
		s.GivenBack = &lifecycle.GivenBack{Items: nodes.GiveBack(f.namesake, f.departed)}
	case lifecycle.ActionDelete:
		f.noteWrite("delete")
		deleteNode(f)
	case lifecycle.ActionRestore:
		if s.RestoreRefusal = f.restoreRefusal; f.restoreRefusal == "" {
			f.noteWrite("restore")
			restoreNode(f)
		}
	}
}

func (f *fixture) reach(step string) {
	if happen := f.before[step]; happen != nil {
		delete(f.before, step)
		happen()
	}
}

func (f *fixture) noteMark(had, has bool, set, unset string) {
	if has && !had {
		f.noteWrite(set)
	} else if had && !has {
		f.noteWrite(unset)
	}
}

func (f *fixture) noteWrite(what string) {
	f.reach(what)
	f.writes = append(f.writes, fmt.Sprint(f.elapsed(), " ", what))
}

func (f *fixture) noteLeaseWrite(what string) {
	f.reach(what)
	f.leaseWrites = append(f.leaseWrites, fmt.Sprint(f.elapsed(), " ", what))
}

// noteOther tells the rate limit of another Node's record.
func (f *fixture) noteOther(node *corev1.Node, status *v1alpha1.NodeCleanupStatus) {
	f.deletions.Note(node.UID, summary(node), nil, status, f.now)
}
