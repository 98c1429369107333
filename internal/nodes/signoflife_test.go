package nodes

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reporting returns a Node that fell silent at noon, and whose condition has that heartbeat.
func reporting(condition corev1.NodeConditionType, heartbeat time.Time) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w", UID: "w"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(noon)},
			{Type: condition, LastHeartbeatTime: metav1.NewTime(heartbeat), LastTransitionTime: metav1.NewTime(noon.AddDate(-1, 0, 0))},
		}},
	}
}

func TestAHeartbeatThatAdvancesIsDatedByOurClock(t *testing.T) {
	for name, skew := range map[string]time.Duration{"the host's clock is behind": -9 * time.Hour, "it is ahead": 9 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			now := noon.Add(time.Minute)
			cache := &Cache{Clock: func() time.Time { return now }}
			cache.Put(From(reporting("KernelDeadlock", now.Add(skew))))
			if cache.Node("w").ShowsLife(now) {
				t.Error("one stamp by a wrong clock shows life")
			}

			now = now.Add(5 * time.Minute)
			advancedAt := now
			advanced := From(reporting("KernelDeadlock", now.Add(skew)))
			if !cache.Dated(advanced).ShowsLife(now) {
				t.Error("a read that is ahead of the watch does not show the advance")
			}
			cache.Put(advanced)

			// Any other change to the Node brings the same heartbeat again.
			now = now.Add(signOfLifeTerm)
			cache.Put(advanced)
			node := cache.Node("w")
			if got := node.LastSignOfLife(now); !got.Equal(advancedAt) || !node.ShowsLife(now) {
				t.Errorf("the last sign of life is at %s, want %s", got, advancedAt)
			}
			if node.ShowsLife(now.Add(time.Second)) {
				t.Error("it shows life after two heartbeats have failed to come")
			}
		})
	}
}

func TestWhichHeartbeatShowsLifeAtFirstSight(t *testing.T) {
	now := noon.Add(20 * time.Minute)
	setOnce := reporting("Drained", now)
	setOnce.Status.Conditions[1].LastTransitionTime = metav1.NewTime(now)
	unhealthy := reporting("KernelDeadlock", now)
	unhealthy.Status.Conditions[0].Status = corev1.ConditionFalse
	for name, test := range map[string]struct {
		node *corev1.Node
		want bool
	}{
		"a recent one":                   {reporting("KernelDeadlock", now.Add(-5*time.Minute)), true},
		"one a little ahead":             {reporting("KernelDeadlock", now.Add(time.Minute)), true},
		"an old one":                     {reporting("KernelDeadlock", noon.Add(time.Minute)), false},
		"a condition that was set once":  {setOnce, false},
		"the kubelet's own":              {reporting(corev1.NodeDiskPressure, now), false},
		"the route controller's":         {reporting(corev1.NodeNetworkUnavailable, now), false},
		"the etcd leader's":              {reporting("EtcdIsVoter", now), false},
		"one while the kubelet is heard": {unhealthy, false},
	} {
		if got := From(test.node).ShowsLife(now); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAHeartbeatFromBeforeTheSilenceShowsNoLife(t *testing.T) {
	if From(reporting("KernelDeadlock", noon.Add(-time.Minute))).ShowsLife(noon) {
		t.Error("it does")
	}
}
