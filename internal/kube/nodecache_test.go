package kube

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func node(name string, uid types.UID) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}}
}

func TestRelistReportsWhatHappenedDuringAGap(t *testing.T) {
	var changes []string
	cache := NewNodeCache(time.Now)
	cache.OnChange = func(old, current *nodes.Node) {
		if current == nil {
			changes = append(changes, fmt.Sprint("deleted ", old.UID))
		} else if old == nil {
			changes = append(changes, fmt.Sprint("added ", current.UID))
		}
	}
	_ = cache.Replace([]any{node("a", "a1"), node("b", "b1"), node("c", "c1")}, "")
	changes = nil
	_ = cache.Replace([]any{node("b", "b2"), node("c", "c1")}, "")
	if want := []string{"deleted b1", "added b2", "deleted a1"}; !slices.Equal(changes, want) {
		t.Errorf("got %v, want %v", changes, want)
	}
	if len(cache.Nodes()) != 2 || cache.Node("a") != nil || cache.Node("b").UID != "b2" || cache.Node("c").UID != "c1" {
		t.Errorf("the cache holds %v", cache.Nodes())
	}
}

func TestTransitionInTheFutureIsDatedToWhenItWasFirstSeen(t *testing.T) {
	first := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	now := first
	cache := NewNodeCache(func() time.Time { return now })
	skewed := node("a", "a1")
	skewed.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(first.AddDate(1, 0, 0))}}
	_ = cache.Add(skewed)
	now = now.Add(time.Hour)
	_ = cache.Update(skewed)
	if cached, live := cache.Node("a").Since, (&Client{seen: cache}).summarise(skewed).Since; !cached.Equal(first) || !live.Equal(first) {
		t.Errorf("got %s from the cache and %s from a direct read, want %s", cached, live, first)
	}
}
