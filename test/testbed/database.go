package testbed

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/localstorage"
)

// Database is the StatefulSet db, whose three replicas each have the local claims data and wal. It needs a cluster with a scheduler.
// Its namespace and its storage class have the pool's name.
type Database struct {
	*localstorage.Driver
	// Replicas are as they first ran, by their ordinals.
	Replicas []localstorage.Replica
	pool     *Pool
	members  []*Member
}

var databaseClaims = []string{"data", "wal"}

// StartDatabase adds four members to the pool, and waits until the replicas run on three of them.
func (p *Pool) StartDatabase(shape localstorage.Shape, edits ...func(*appsv1.StatefulSet)) *Database {
	p.t.Helper()
	db := &Database{Driver: &localstorage.Driver{Client: p.Client, Shape: shape, Class: p.Name, Namespace: p.Name}, pool: p}
	stop, err := db.Start(p.t.Context())
	Must(p.t, err)
	p.t.Cleanup(stop)

	for range 4 {
		db.AddHost()
	}

	set := db.StatefulSet("db", 3, databaseClaims...)
	set.Spec.Template.Spec.NodeSelector = map[string]string{"pool": p.Name}
	for _, edit := range edits {
		edit(set)
	}
	p.Create(set)
	for i := range *set.Spec.Replicas {
		db.Replicas = append(db.Replicas, db.AwaitRunning(fmt.Sprint("db-", i)))
	}
	return db
}

// AddHost adds a member that has room for a replica.
func (db *Database) AddHost() {
	t := db.pool.t
	t.Helper()
	member := db.pool.Live(fmt.Sprint("host-", len(db.members)), RunsPods)
	db.members = append(db.members, member)
	if db.Shape == localstorage.Local {
		Must(t, db.AddDisks(t.Context(), member.Node, len(databaseClaims)))
	}
}

// RunsPods is an Edit that lets the scheduler put a Database's pods on a Node.
func RunsPods(node *corev1.Node, _ *doubles.Machine) { localstorage.Equip(node) }

// DeleteClaims is an edit that has a policy delete the database's claims.
func (db *Database) DeleteClaims(spec *v1alpha1.NodeCleanupPolicySpec) {
	spec.DeleteLocalClaims = &v1alpha1.DeleteLocalClaims{StorageClasses: []string{db.Class}}
}

// HostOf returns the member on which a replica ran.
func (db *Database) HostOf(replica localstorage.Replica) *Member {
	return db.members[slices.IndexFunc(db.members, func(m *Member) bool { return m.Name == replica.Node() })]
}

// AwaitRunning waits until the pod of that name runs.
func (db *Database) AwaitRunning(pod string) (replica localstorage.Replica) {
	t := db.pool.t
	t.Helper()
	Eventually(t, func() (err error) {
		replica, err = db.Running(t.Context(), pod)
		return err
	})
	return replica
}

// AwaitMoved waits until an old replica's pod runs on another Node, with new claims.
func (db *Database) AwaitMoved(old localstorage.Replica) {
	t := db.pool.t
	t.Helper()
	Eventually(t, func() error {
		_, err := db.Moved(t.Context(), old)
		return err
	})
}

// AwaitRetained waits until an old replica's volumes are Released under Retain.
func (db *Database) AwaitRetained(old localstorage.Replica) {
	t := db.pool.t
	t.Helper()
	Eventually(t, func() error { return db.CheckRetained(t.Context(), old) })
}

// DeletedClaims returns those of a replica's claims that are gone, or going.
func (db *Database) DeletedClaims(replica localstorage.Replica) []*corev1.PersistentVolumeClaim {
	t := db.pool.t
	t.Helper()
	var deleted []*corev1.PersistentVolumeClaim
	for _, claim := range replica.Claims {
		current := &corev1.PersistentVolumeClaim{}
		Must(t, client.IgnoreNotFound(db.Client.Get(t.Context(), client.ObjectKeyFromObject(claim), current)))
		if current.UID != claim.UID || current.DeletionTimestamp != nil {
			deleted = append(deleted, claim)
		}
	}
	return deleted
}

// ExpectUntouched checks that a replica's claims are there, and that its volumes are still under Delete.
func (db *Database) ExpectUntouched(replica localstorage.Replica) {
	t := db.pool.t
	t.Helper()
	for _, claim := range db.DeletedClaims(replica) {
		t.Errorf("the claim %s is deleted", claim.Name)
	}
	for _, claim := range replica.Claims {
		volume, err := db.Volume(t.Context(), claim)
		Must(t, err)
		if policy := volume.Spec.PersistentVolumeReclaimPolicy; policy != corev1.PersistentVolumeReclaimDelete {
			t.Errorf("the volume of %s was set to %s", claim.Name, policy)
		}
	}
}

// CollectPod removes an old replica's pod. Kubernetes does that too, but only about a minute after the pod's Node has gone.
func (db *Database) CollectPod(old localstorage.Replica) {
	t := db.pool.t
	t.Helper()
	Must(t, client.IgnoreNotFound(db.Client.Delete(t.Context(), old.Pod, client.GracePeriodSeconds(0))))
}
