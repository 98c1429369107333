package disaster

import (
	"net/http"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/localstorage"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestKilledBetweenAnyTwoWritesItDeletesAllOfAPodsClaimsAndRetainsTheirVolumes(t *testing.T) {
	t.Parallel()
	bed, err := testbed.Start(t.Context(), controlplane.Options{Scheduler: true})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, bed.Stop()) })
	testbed.Must(t, bed.AllowClaimDeletion(t.Context()))
	pool := bed.NewPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	pool.Apply(slowWindow, db.DeleteClaims)
	lost := db.Replicas[1]
	host := db.HostOf(lost)
	host.Destroy()

	operator := newMortal(t, bed)
	sawHalf := false
	for deleted := 0; deleted < len(lost.Claims); {
		operator.runUntilItsNextWrite(t)
		deleted = expectDeletedClaimsRetained(t, db, lost)
		if deleted == 1 && !sawHalf {
			sawHalf = true
			// No claim would go now, had the first not gone already.
			db.FailProbes("db-0")
			db.FailProbes("db-2")
			pool.Fleet.Put(host.Machine)
		}
	}
	if !sawHalf {
		t.Error("the operator was never killed between the two claims")
	}
	for _, claim := range lost.Claims {
		operator.expect(t, 1, http.MethodPatch, "/persistentvolumes/"+claim.Spec.VolumeName)
		operator.expect(t, 1, http.MethodDelete, "/persistentvolumeclaims/"+claim.Name)
	}

	db.PassProbes("db-0")
	db.PassProbes("db-2")
	bed.Run(t)
	db.AwaitMoved(lost)
	db.AwaitRetained(lost)
	db.ExpectUntouched(db.Replicas[0])
	db.ExpectUntouched(db.Replicas[2])
}

// expectDeletedClaimsRetained returns how many of the replica's claims are deleted.
func expectDeletedClaimsRetained(t *testing.T, db *testbed.Database, replica localstorage.Replica) int {
	t.Helper()
	deleted := db.DeletedClaims(replica)
	for _, claim := range deleted {
		volume, err := db.Volume(t.Context(), claim)
		testbed.Must(t, err)
		if policy := volume.Spec.PersistentVolumeReclaimPolicy; policy != corev1.PersistentVolumeReclaimRetain {
			t.Fatalf("%s is deleted, and its volume is under %s", claim.Name, policy)
		}
	}
	return len(deleted)
}

// mortal is an operator that is killed after each kind of write. Unlike a phoenix it stays down, so that the test can look at what it has left.
type mortal struct {
	*wiretap
	bed   *testbed.Bed
	lives int

	mu      sync.Mutex
	process *controlplane.Process
}

func newMortal(t *testing.T, bed *testbed.Bed) *mortal {
	m := &mortal{bed: bed}
	m.wiretap = newWiretap(t, bed, func(string) bool {
		m.kill()
		return true
	})
	t.Cleanup(func() {
		if m.process == nil {
			return
		}
		m.kill()
		testbed.CheckLog(t, m.process)
		t.Logf("the operator was killed %d times", m.lives)
	})
	return m
}

func (m *mortal) runUntilItsNextWrite(t *testing.T) {
	t.Helper()
	const maxLives = 100
	m.lives++
	if m.lives > maxLives {
		t.Fatal("the operator gets nowhere")
	}
	m.mu.Lock()
	process, err := m.bed.StartOperator(m.bed.Binary, "mortal", m.Config)
	m.process = process
	m.mu.Unlock()
	testbed.Must(t, err)
	select {
	case <-process.Exited():
	case <-time.After(2 * time.Minute):
		t.Fatal("the operator has nothing more to write")
	}
}

func (m *mortal) kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.process.Kill()
}
