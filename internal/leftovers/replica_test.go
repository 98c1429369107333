package leftovers_test

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/leftovers"
)

func TestTheVolumesOfRecordedClaimsAreReadWhateverHasBecomeOfTheSet(t *testing.T) {
	setWith := func(replicas int32, template string) *appsv1.StatefulSet {
		templates := []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: template}}}
		return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, VolumeClaimTemplates: templates}}
	}
	for name, set := range map[string]*appsv1.StatefulSet{
		"unchanged":                       setWith(2, "log"),
		"deleted":                         nil,
		"scaled down":                     setWith(1, "log"),
		"made anew with another template": setWith(2, "wal"),
	} {
		replica := leftovers.Replica{
			Name:           "db-1",
			RecordedClaims: []string{"data-db-1", "log-db-1"},
			Set:            set,
			Claims:         map[string]*corev1.PersistentVolumeClaim{"log-db-1": {Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv-log"}}},
		}
		if got := replica.VolumesToRead(); !slices.Equal(got, []string{"pv-log"}) {
			t.Errorf("%s: got the volumes %v, want that of the claim which is left", name, got)
		}
	}
}
