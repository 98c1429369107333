package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func node(name string, uid types.UID) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}}
}

func TestRelistReportsWhatHappenedDuringAGap(t *testing.T) {
	var changes []string
	fleet := New(time.Now, func(change Change) {
		if change.New == nil {
			changes = append(changes, fmt.Sprint("deleted ", change.Old.UID))
		} else if change.Old == nil {
			changes = append(changes, fmt.Sprint("added ", change.New.UID))
		}
	})
	_ = fleet.Replace([]any{node("a", "a1"), node("b", "b1"), node("c", "c1")}, "")
	changes = nil
	_ = fleet.Replace([]any{node("b", "b2"), node("c", "c1")}, "")

	if want := []string{"deleted b1", "added b2", "deleted a1"}; !slices.Equal(changes, want) {
		t.Errorf("got %v, want %v", changes, want)
	}
	if len(fleet.All()) != 2 || fleet.Get("a") != nil || fleet.Get("b").UID != "b2" || fleet.Get("c").UID != "c1" {
		t.Errorf("the fleet holds %v", fleet.All())
	}
}

func TestTransitionInTheFutureIsDatedToWhenItWasFirstSeen(t *testing.T) {
	first := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	now := first
	fleet := New(func() time.Time { return now }, func(Change) {})
	skewed := node("a", "a1")
	skewed.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(first.AddDate(1, 0, 0))}}
	_ = fleet.Add(skewed)
	now = now.Add(time.Hour)
	_ = fleet.Update(skewed)
	if cached, live := fleet.Get("a").Since, fleet.Summarise(skewed).Since; !cached.Equal(first) || !live.Equal(first) {
		t.Errorf("got %s from the cache and %s from a direct read, want %s", cached, live, first)
	}
}
