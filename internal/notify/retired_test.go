package notify

import (
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

func TestTheMessageOfADeleteSaysWhoRetiredTheNode(t *testing.T) {
	deleted := func(name, retiredBy, source string) Event {
		record := &v1alpha1.NodeCleanup{
			Spec:   v1alpha1.NodeCleanupSpec{NodeName: name, Retirement: &v1alpha1.Retirement{By: retiredBy}},
			Status: v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseDeleted, Sources: []v1alpha1.SourceVerdict{{Source: source}}},
		}
		event, _ := Of(&v1alpha1.NodeCleanupStatus{}, record, time.Time{})
		return event
	}
	message := Compose("pool", []Event{
		deleted("void", "eve", "lease"),
		deleted("a", "ada", existence.FromRetirement),
		deleted("b", "<@bob>", existence.FromRetirement),
		deleted("c", "ada", existence.FromRetirement),
	}, 0)

	for _, want := range []string{"`Retired by ada`: `a`, `c`", "`Retired by \u2039\uff20bob\u203a`: `b`"} {
		if !strings.Contains(message.Text, want) {
			t.Errorf("%q is missing from %q", want, message.Text)
		}
	}
	if strings.Contains(message.Text, "eve") || message.Events[0].Retirement != nil {
		t.Errorf("a retirement that did not count is named: %+v", message)
	}
}
