package intervene

import (
	"slices"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestTheHoldsOfAnInterruptedCountCanBeApproved(t *testing.T) {
	holds := []v1alpha1.HoldDetail{{Name: v1alpha1.HoldMassFailure, Approvable: true}}
	for name, test := range map[string]struct {
		interrupted *v1alpha1.InterruptedCount
		approved    []v1alpha1.Hold
		want        []v1alpha1.HoldDetail
	}{
		"it was held":            {&v1alpha1.InterruptedCount{Holds: holds}, nil, holds},
		"it is approved already": {&v1alpha1.InterruptedCount{Holds: holds}, v1alpha1.HoldNames(holds), nil},
		"it was only counted":    {&v1alpha1.InterruptedCount{}, nil, nil},
		"it was never gone":      {nil, nil, nil},
	} {
		record := &v1alpha1.NodeCleanup{
			Spec:   v1alpha1.NodeCleanupSpec{ApprovedHolds: test.approved},
			Status: v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseWatching, Interrupted: test.interrupted},
		}
		change := approval("worker", record, nil)
		if !slices.Equal(change.Lifted, test.want) || (change.Result == Approved) != (test.want != nil) {
			t.Errorf("%s: got %+v", name, change)
		}
	}
}
