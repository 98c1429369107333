package notify_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
)

func TestWhatWasToldInThisOutageIsNotToldAgain(t *testing.T) {
	type status = v1alpha1.NodeCleanupStatus
	earlier := &metav1.MicroTime{Time: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	failedOver := status{Phase: v1alpha1.PhaseFailedOver, FailedOverAt: earlier}
	held := status{Phase: v1alpha1.PhaseHeld, WaitingSince: earlier}
	for name, test := range map[string]struct {
		before, after status
		told          bool
	}{
		"a first failover":    {status{}, failedOver, true},
		"a repeated failover": {status{FailedOverAt: earlier}, failedOver, false},
		"a first wait":        {status{Interrupted: &v1alpha1.InterruptedCount{}}, held, true},
		"an interrupted wait": {status{Interrupted: &v1alpha1.InterruptedCount{WaitingSince: earlier}}, held, false},
	} {
		if _, told := notify.Of(&test.before, &v1alpha1.NodeCleanup{Status: test.after}, earlier.Time); told != test.told {
			t.Errorf("%s: told: %t", name, told)
		}
	}
}
