package nodes

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func stamped(health Health, stamp time.Time) *Node {
	return &Node{Name: "w", UID: "w", Health: health, Transition: stamp, Since: stamp}
}

func TestATransitionIsDatedByOurClock(t *testing.T) {
	for name, test := range map[string]struct {
		seenReady   bool
		skew, since time.Duration
	}{
		"a right stamp is kept":                 {true, -time.Second, -time.Second},
		"one from before we saw it Ready":       {true, -9 * time.Hour, 0},
		"one a little ahead":                    {true, 6 * time.Second, 0},
		"one far ahead, at first sight":         {false, 9 * time.Hour, 0},
		"an old one at first sight is believed": {false, -9 * time.Hour, -9 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			now := noon
			cache := &Cache{Clock: func() time.Time { return now }}
			if test.seenReady {
				cache.Put(stamped(Ready, noon.AddDate(0, -1, 0)))
			}
			silent, want := stamped(Silent, noon.Add(test.skew)), noon.Add(test.since)
			cache.Put(silent)

			// By now every stamp lies in the past.
			now = noon.Add(10 * time.Hour)
			direct := cache.Dated(silent)
			cache.Put(silent)
			restarted := &Cache{Clock: cache.Clock}
			restarted.Put(silent)
			restarted.RestoreDates(Dates(cache.Nodes()))
			for from, node := range map[string]*Node{"a direct read": direct, "the cache": cache.Node("w"), "a restart": restarted.Node("w")} {
				if !node.Since.Equal(want) {
					t.Errorf("%s gives %s, want %s", from, node.Since, want)
				}
			}
		})
	}
}

func TestAFailureThatWeDidNotSeeIsDatedByTheLaterOfTwoClocks(t *testing.T) {
	const marked = -time.Hour
	for lastStatus, want := range map[time.Duration]time.Duration{-2 * time.Hour: marked, -time.Minute: -time.Minute, time.Hour: 0} {
		cache := &Cache{Clock: func() time.Time { return noon }}
		silent := stamped(Silent, noon.Add(marked))
		silent.LastStatus = new(noon.Add(lastStatus))
		if got := cache.Dated(silent).Since.Sub(noon); got != want {
			t.Errorf("with the last status at %s: got %s, want %s", lastStatus, got, want)
		}
	}
}

func TestADateIsNotRestoredToALaterOutage(t *testing.T) {
	cache := &Cache{}
	cache.Put(stamped(Silent, noon))
	cache.RestoreDates(Dates([]*Node{stamped(Silent, noon.Add(-9*time.Hour)).withSince(noon.Add(-time.Hour))}))
	if got := cache.Node("w").Since; !got.Equal(noon) {
		t.Errorf("got %s", got)
	}
}

func TestARenewalIsDatedByTheAPIServerAndNotByTheKubelet(t *testing.T) {
	for name, test := range map[string]struct {
		kubelet, server time.Duration
		want            bool
	}{
		"before, by a fast clock": {time.Hour, -time.Minute, false},
		"after, by a slow clock":  {-time.Hour, time.Minute, true},
	} {
		lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: noon.Add(test.kubelet)}}}
		if !LeaseFrom(lease).MayBeRenewedAfter(noon) {
			t.Errorf("%s: with no time from the API server, a renewal is ruled out", name)
		}
		lease.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: noon.Add(test.server)}}}
		if got := LeaseFrom(lease).MayBeRenewedAfter(noon); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
