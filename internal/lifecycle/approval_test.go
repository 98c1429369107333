package lifecycle

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestOnlyAnApprovalOfThePresentVerdictsIsInForce(t *testing.T) {
	goneSince := metav1.NewMicroTime(time.Date(2030, 1, 1, 10, 0, 0, 500_000_000, time.UTC))
	storage := []v1alpha1.Hold{v1alpha1.HoldStorage}
	for _, test := range []struct {
		name     string
		after    time.Duration
		approved []v1alpha1.Hold
		want     int
	}{
		{"it stands", time.Minute, storage, 1},
		{"it came in the same second", 0, storage, 1},
		{"it was voided", time.Minute, nil, 0},
		{"someone has since approved another hold by a patch", time.Minute, []v1alpha1.Hold{v1alpha1.HoldMassFailure}, 0},
		{"someone has approved the same hold by a patch, after a new count", -time.Hour, storage, 0},
	} {
		at := metav1.NewTime(goneSince.Add(test.after).Truncate(time.Second))
		record := &v1alpha1.NodeCleanup{
			Spec:   v1alpha1.NodeCleanupSpec{ApprovedHolds: test.approved, Approvals: []v1alpha1.Approval{{By: "ada", At: at, Holds: storage}}},
			Status: v1alpha1.NodeCleanupStatus{GoneSince: &goneSince},
		}
		if got := ApprovalsInForce(record); len(got) != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}
