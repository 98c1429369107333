package disaster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func expectManifest(t *testing.T, member *testbed.Member, status v1alpha1.NodeCleanupStatus) {
	t.Helper()
	if node := nodes.Recorded(&v1alpha1.NodeCleanup{Status: status}); node == nil || node.UID != member.Node.UID {
		t.Errorf("the record of %s has lost its manifest in the phase %s", member.Name, status.Phase)
	}
}

// storeDeleted stores the record of a Node that was deleted that long ago, and the Lease that was kept for it.
func storeDeleted(t *testing.T, member *testbed.Member, model v1alpha1.NodeCleanupStatus, ago time.Duration) {
	t.Helper()
	record := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: member.Name, NodeUID: member.Node.UID}}
	record.Name = member.RecordName()
	member.Create(record)
	record.Status = *model.DeepCopy()
	record.Status.Manifest.Raw = nodes.Manifest(member.Node)
	record.Status.DeletedAt = &metav1.MicroTime{Time: time.Now().Add(-ago)}
	testbed.Must(t, member.Client.Status().Update(t.Context(), record))
	connection := &kube.Client{Clientset: member.Clientset}
	_, err := connection.KeepLease(t.Context(), record, nil, nodes.Lease{})
	testbed.Must(t, err)
}

func TestARestartReadsAndWritesOnlyTheRecordsThatChangeAndTheseKeepTheirManifests(t *testing.T) {
	pool := newPool(t)
	returning := pool.Live("returning", testbed.Label("rack", "7"))
	optedOut := testbed.Annotation(v1alpha1.AnnotationOptOut, "true")
	quiet, removed := pool.Dead("quiet"), pool.Dead("removed", optedOut)
	pool.Fleet.Put(quiet.Machine)
	pool.Apply(func(s *spec) { s.Restore = v1alpha1.RestoreManual })
	returning.Destroy()
	operator := pool.Run(t)
	deleted := returning.AwaitDeleted()
	expectManifest(t, returning, deleted)
	quiet.AwaitReason(v1alpha1.ReasonMachineRunning)
	removed.AwaitHeld(v1alpha1.HoldOptedOut)
	operator.Kill()

	// Half of these are recent enough for their machines to be looked for.
	for i := range 20 {
		old := pool.Draft(fmt.Sprint("old-", i))
		old.Node.UID = uuid.NewUUID()
		storeDeleted(t, old, deleted, time.Duration(2+48*(i%2))*time.Hour)
	}
	longAgo := pool.Draft("long-ago")
	longAgo.Node.UID = uuid.NewUUID()
	storeDeleted(t, longAgo, deleted, 48*time.Hour)
	expired := pool.Draft("expired")
	expired.Node.UID = uuid.NewUUID()
	storeDeleted(t, expired, deleted, 200*time.Hour)
	testbed.Must(t, pool.Client.Delete(t.Context(), removed.Node))
	pool.Fleet.Put(returning.Machine)
	returning.Kubelet.Resume()
	requests := newWatchBreaker(t, pool.Bed)
	pool.RunAs(t, requests.Config)

	expectManifest(t, removed, removed.AwaitPhase(v1alpha1.PhaseDeleted))
	expectManifest(t, returning, returning.AwaitReason(v1alpha1.ReasonMachineReturned))
	pool.Dead("later").AwaitDeleted()
	for _, part := range []string{"old-", quiet.RecordName()} {
		if count := requests.count(part); count > 0 {
			t.Errorf("%d requests were about %s", count, part)
		}
	}

	testbed.Contains(t, command(t, pool.Bed, "restore", returning.Name), "from the record")
	returning.AwaitNode("restored with its labels", func(node *corev1.Node) bool { return node.Labels["rack"] == "7" })
	expectManifest(t, returning, returning.AwaitPhase(v1alpha1.PhaseRestored))

	// The operator holds only an outline of these two records.
	expired.AwaitNoRecord()
	metav1.SetMetaDataAnnotation(&longAgo.Node.ObjectMeta, v1alpha1.AnnotationRestoredFrom, longAgo.RecordName())
	pool.Create(longAgo.Node.DeepCopy())
	restored := longAgo.AwaitPhase(v1alpha1.PhaseRestored)
	expectManifest(t, longAgo, restored)
	if len(restored.Sources) == 0 {
		t.Error("an old record has lost its evidence")
	}
}
