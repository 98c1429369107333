package claims

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/localstorage"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestAReplicaOnADestroyedMachineStartsElsewhereWithNoPerson(t *testing.T) {
	t.Parallel()
	for _, shape := range []localstorage.Shape{localstorage.LocalPath, localstorage.Local, localstorage.OpenEBS} {
		t.Run(string(shape), func(t *testing.T) {
			pool := newPool(t)
			db := pool.StartDatabase(shape)
			chat := pool.StartChat()
			pool.Apply(db.DeleteClaims, chat.Notify)
			lost := db.Replicas[1]
			host := db.HostOf(lost)

			host.Destroy()
			db.AwaitMoved(lost)
			db.AwaitRetained(lost)
			db.ExpectUntouched(db.Replicas[0])
			db.ExpectUntouched(db.Replicas[2])
			testbed.Contains(t, host.AwaitEvent("ClaimsDeleted"), pool.Name+"/db-1", "data-db-1, wal-db-1", lost.Claims[0].Spec.VolumeName)

			host.Await("left with only the two volumes", func(s status) bool {
				return len(s.Leftovers) == 2 && s.Leftovers[0].Kind == v1alpha1.LeftoverVolume && s.Leftovers[1].Kind == v1alpha1.LeftoverVolume
			})
			chat.Await(host, notify.Deleted)
			if events := host.Events("PodsStranded"); len(events) > 0 {
				t.Errorf("a person was called: %s", events[0].Note)
			}
		})
	}
}

func TestTwoReplicasOnTwoDestroyedMachinesGoOneAtATime(t *testing.T) {
	pool := newPool(t)
	// With the usual order, the StatefulSet itself would hold the second replica back.
	db := pool.StartDatabase(localstorage.LocalPath, func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement })
	db.AddHost()
	pool.Apply(db.DeleteClaims)
	first := db.Replicas[1]
	second := db.Replicas[2]
	db.HostOf(first).Destroy()
	db.HostOf(second).Destroy()
	db.FailProbes("db-1")

	db.AwaitMoved(first)
	awaitKept(db.HostOf(second), "replicas go one at a time, and db-1 is not Ready")
	db.ExpectUntouched(second)

	db.PassProbes("db-1")
	db.AwaitMoved(second)
	db.AwaitRetained(first)
	db.AwaitRetained(second)
	db.ExpectUntouched(db.Replicas[0])
}

func TestADryRunShowsWhichClaimsWouldGo(t *testing.T) {
	pool := newPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	pool.Apply(db.DeleteClaims, func(s *spec) {
		s.Mode = v1alpha1.ModeDryRun
		s.DeleteLocalClaims.StorageClasses = append(s.DeleteLocalClaims.StorageClasses, "misspelt")
	})
	lost := db.Replicas[1]
	host := db.HostOf(lost)
	host.Destroy()

	wouldGo := fmt.Sprintf("only while another is Ready: %[1]s/data-db-1, %[1]s/wal-db-1.", pool.Name)
	testbed.Contains(t, host.AwaitHeld(v1alpha1.HoldDryRun).Message, wouldGo)
	testbed.Contains(t, command(t, pool, "explain", host.Name), wouldGo)
	testbed.Contains(t, command(t, pool, "plan"), wouldGo)
	testbed.Contains(t, command(t, pool, "check"), "applies to the storage class "+db.Class+".", "the storage class misspelt, which does not exist")
	db.ExpectUntouched(lost)
}

func TestAWrongProjectsTokenAtTheLastCheckKeepsTheClaims(t *testing.T) {
	pool := newPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	pool.Apply()
	lost := db.Replicas[1]
	host := db.HostOf(lost)
	host.Destroy()
	host.AwaitDeleted()

	pool.SetSecret(pool.Name, pool.HCloud.OtherProjectSecret())
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonSourceBlind)
	pool.EditPolicy(func(policy *v1alpha1.NodeCleanupPolicy) { db.DeleteClaims(&policy.Spec) })
	awaitKept(host, "the last check is in doubt")
	db.ExpectUntouched(lost)

	pool.SetSecret(pool.Name, pool.HCloud.Secret())
	db.AwaitMoved(lost)
}

func TestWithoutTheRightsTheNodeGoesAndItsClaimsStay(t *testing.T) {
	t.Parallel()
	own, err := testbed.Start(t.Context(), controlplane.Options{Scheduler: true})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, own.Stop()) })
	own.Run(t)
	pool := own.NewPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	pool.Apply(db.DeleteClaims)
	lost := db.Replicas[1]
	host := db.HostOf(lost)

	const missing = "deleteLocalClaims needs the right to get statefulsets"
	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonMissingPermission)
	testbed.Contains(t, ready.Message, missing, "config/components/local-claims", "localClaims.enabled")
	host.Destroy()
	host.AwaitDeleted()
	awaitKept(host, "MissingPermission")
	db.ExpectUntouched(lost)
	if output := command(t, pool, "check"); !strings.Contains(output, missing) || strings.Contains(output, "The operator reports MissingPermission") {
		t.Errorf("check does not find the missing rights by itself:\n%s", output)
	}

	testbed.Must(t, own.AllowClaimDeletion(t.Context()))
	db.AwaitMoved(lost)
}

func TestAClaimThatWasMadeAnewUnderTheSameNameStays(t *testing.T) {
	pool := newPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	pool.Apply()
	lost := db.Replicas[1]
	host := db.HostOf(lost)
	host.Destroy()
	recorded := host.AwaitDeleted().Leftovers[0]

	// An administrator reserves the volume for the next claim, which the StatefulSet makes once the old one is gone.
	old := lost.Claims[0]
	shell(t, `kubectl -n $NAMESPACE delete pvc $CLAIM --wait=false
		kubectl patch pv $VOLUME --type merge -p '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}'`,
		"NAMESPACE="+old.Namespace, "CLAIM="+old.Name, "VOLUME="+old.Spec.VolumeName)
	db.CollectPod(lost)
	anew := &corev1.PersistentVolumeClaim{}
	testbed.Eventually(t, func() error {
		err := pool.Client.Get(t.Context(), client.ObjectKeyFromObject(old), anew)
		if err == nil && (anew.UID == old.UID || anew.Spec.VolumeName != old.Spec.VolumeName) {
			return fmt.Errorf("%s is not yet a new claim on the old volume", old.Name)
		}
		return err
	})

	pool.EditPolicy(func(policy *v1alpha1.NodeCleanupPolicy) { db.DeleteClaims(&policy.Spec) })
	awaitKept(host, "the pod also needs "+old.Name)
	expectWritesNeedTheRecordedUIDs(t, recorded)
	db.ExpectUntouched(localstorage.Replica{Claims: []*corev1.PersistentVolumeClaim{anew, lost.Claims[1]}})
}

// expectWritesNeedTheRecordedUIDs covers an object that is made anew between the operator's last read and its write.
func expectWritesNeedTheRecordedUIDs(t *testing.T, replaced v1alpha1.Leftover) {
	t.Helper()
	writer := &kube.Client{Clientset: bed.Clientset}
	if err := writer.DeleteClaim(t.Context(), replaced); !apierrors.IsConflict(err) {
		t.Errorf("deleting a claim by its old UID: want a conflict, got %v", err)
	}
	err := writer.RetainVolume(t.Context(), v1alpha1.LeftoverVolumeRef{Name: replaced.Volume.Name, UID: "another"})
	if !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) {
		t.Errorf("patching a volume by another's UID: want a refusal, got %v", err)
	}
}
