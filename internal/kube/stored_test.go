package kube

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func TestAPolicyThatCannotBeDecodedStillClaimsItsNodes(t *testing.T) {
	const ownPool = `"mode":"Automatic","nodeSelector":{"matchLabels":{"pool":"a"}}`
	for _, test := range []struct {
		lost, object string
		// governsOthers is true if it must also claim the Nodes of other pools.
		governsOthers bool
	}{
		{lost: "spec.limits", object: `"spec":{` + ownPool + `,"priority":6,"limits":{"deletionsPerHour":9999999999}}`},
		{lost: "spec.priority", object: `"spec":{` + ownPool + `,"priority":9999999999}`},
		{lost: "spec.sources", object: `"spec":{` + ownPool + `,"priority":6,"sources":[{"lease":{"silentFor":5}}]}`},
		{lost: "status.conditions", object: `"spec":{` + ownPool + `,"priority":6},"status":{"conditions":[{"lastTransitionTime":"2030-01-01t00:00:00z"}]}`},
		{lost: "spec.nodeSelector", object: `"spec":{"priority":6,"nodeSelector":{"matchLabels":{"pool":"b","rack":7}}}`, governsOthers: true},
		{lost: "spec", object: `"spec":[]`, governsOthers: true},
	} {
		t.Run(test.lost, func(t *testing.T) {
			var list storedPolicyList
			items := `{"items":[{"metadata":{"name":"broken"},` + test.object + `},{"metadata":{"name":"sound"},"spec":{"mode":"Automatic","priority":5}}]}`
			if err := json.Unmarshal([]byte(items), &list); err != nil {
				t.Fatal(err)
			}
			broken := policy.Resolve(&list.Items[0].NodeCleanupPolicy, false)
			sound := policy.Resolve(&list.Items[1].NodeCleanupPolicy, false)
			if broken.Mode != v1alpha1.ModeDryRun || !strings.HasPrefix(broken.Unreadable, test.lost+": ") {
				t.Errorf("the broken policy is %s, and unreadable for %q", broken.Mode, broken.Unreadable)
			}
			if sound.Mode != v1alpha1.ModeAutomatic {
				t.Errorf("the sound policy is %s", sound.Mode)
			}
			governs := func(pool string) bool {
				winner, _ := policy.NewSet(broken, sound).Governing(&nodes.Node{Labels: nodes.NewLabels(map[string]string{"pool": pool})})
				return winner == broken
			}
			if !governs("a") || governs("c") != test.governsOthers {
				t.Errorf("it governs its own pool: %t, and another: %t", governs("a"), governs("c"))
			}
		})
	}
}

func TestARecordThatCannotBeDecodedKeepsItsFactsAndLosesItsProgress(t *testing.T) {
	var record storedRecord
	stored := `{"metadata":{"name":"w1-u"},"spec":{"nodeName":"w1","nodeUID":"u"},"status":{"phase":"Draining","policy":"all","confirmations":3,` +
		`"deletedAt":"2030-01-01T00:00:00.000000Z","drain":{"startedAt":"` + strings.Repeat("x", 100000) + `"}}}`
	if err := json.Unmarshal([]byte(stored), &record); err != nil {
		t.Fatal(err)
	}
	status := record.Status
	if status.Reason != v1alpha1.ReasonUnreadable || status.Phase != "" || status.Confirmations != 0 {
		t.Errorf("the record is %s %s, with a count of %d", status.Phase, status.Reason, status.Confirmations)
	}
	if record.Spec.NodeUID != "u" || status.Policy != "all" || !status.DeletedAt.Time.Equal(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("facts were lost: %+v", record)
	}
	if !strings.Contains(status.Message, "w1-u cannot be read (status.drain: ") || len(status.Message) > 600 {
		t.Errorf("the message is: %.1000s", status.Message)
	}
}
