package main

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSceneShowsAndFailsOnHarmThatItDidNotAnnounce(t *testing.T) {
	for name, c := range map[string]struct {
		node          string
		removed, fail bool
		shown         string
	}{
		"the announced delete": {"worker-1", true, false, "worker-1  deleted"},
		"another's delete":     {"worker-2", true, true, "worker-2  deleted"},
		"another's cordon":     {"worker-2", false, true, "worker-2  cordoned"},
	} {
		t.Run(name, func(t *testing.T) {
			var output strings.Builder
			s := &stage{screen: &screen{out: &output}}
			s.watch = newWatch(s.screen)
			harm := func(context.Context, *stage) error {
				s.watch.note(describe(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: c.node}, Spec: corev1.NodeSpec{Unschedulable: true}}, c.removed))
				return nil
			}
			err := scene{topics: []string{"worker-1"}, loses: []string{"worker-1"}, steps: []step{harm}}.play(t.Context(), s)
			if (err != nil) != c.fail || !strings.Contains(output.String(), c.shown) {
				t.Errorf("got the error %v and the output %q", err, output.String())
			}
		})
	}
}
