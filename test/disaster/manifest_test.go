package disaster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func expectManifest(t *testing.T, member *testbed.Member, status v1alpha1.NodeCleanupStatus) {
	t.Helper()
	if node := nodes.Recorded(&v1alpha1.NodeCleanup{Status: status}); node == nil || node.UID != member.Node.UID {
		t.Errorf("the record of %s has lost its manifest in the phase %s", member.Name, status.Phase)
	}
}

func TestARestartReadsAndWritesOnlyTheRecordsThatChangeAndTheseKeepTheirManifests(t *testing.T) {
	pool := newPool(t)
	returning := pool.Dead("returning", testbed.Label("rack", "7"))
	optedOut := testbed.Annotation(v1alpha1.AnnotationOptOut, "true")
	quiet, removed := pool.Dead("quiet"), pool.Dead("removed", optedOut)
	pool.Fleet.Put(quiet.Machine)
	pool.Apply()
	operator := pool.Run(t)
	deleted := returning.AwaitDeleted()
	expectManifest(t, returning, deleted)
	quiet.AwaitReason(v1alpha1.ReasonMachineRunning)
	removed.AwaitHeld(v1alpha1.HoldOptedOut)
	operator.Kill()

	// Half of these are recent enough for their machines to be looked for.
	for i := range 20 {
		old := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: fmt.Sprint("old-", i), NodeUID: uuid.NewUUID()}}
		old.Name = v1alpha1.RecordName(old.Spec.NodeName, old.Spec.NodeUID)
		pool.Create(old)
		old.Status = *deleted.DeepCopy()
		old.Status.Manifest.Raw = nodes.Manifest(pool.Draft(old.Spec.NodeName).Node)
		old.Status.DeletedAt = &metav1.MicroTime{Time: time.Now().Add(-time.Duration(2+48*(i%2)) * time.Hour)}
		testbed.Must(t, pool.Client.Status().Update(t.Context(), old))
	}
	testbed.Must(t, pool.Client.Delete(t.Context(), removed.Node))
	pool.Fleet.Put(returning.Machine)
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
}
