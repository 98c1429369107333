package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/outlook"
)

func TestTheCommandToGoNowLetsNoNodeGoThatWaitsForAPerson(t *testing.T) {
	const (
		bySelector = "kubectl node-cleanup approve --all --policy workers --hold MassFailure"
		byName     = "kubectl node-cleanup approve NODE..."
	)
	at := time.Date(2030, 1, 1, 11, 0, 0, 0, time.UTC)
	held := func(name, policy string, forecast lifecycle.Forecast, holds ...v1alpha1.Hold) outlook.Node {
		return outlook.Node{Name: name, Policy: policy, Approvable: true, HeldBy: holds, Forecast: forecast}
	}
	var delayed []outlook.Node
	for i := range 5 {
		name := fmt.Sprintf("ip-10-0-0-%d.eu-central-1.compute.internal", i)
		delayed = append(delayed, held(name, "workers", lifecycle.Forecast{Fate: lifecycle.Deleted, At: at}, v1alpha1.HoldMassFailure))
	}
	forGood := lifecycle.Forecast{Fate: lifecycle.Held}
	justRetired := lifecycle.Forecast{Fate: lifecycle.Deleted, At: at, Assumed: true}

	for _, test := range []struct {
		name  string
		other outlook.Node
		want  string
	}{
		{"one is only presumed gone", held("silent", "workers", forGood, v1alpha1.HoldMassFailure), byName},
		{"that one has another policy", held("silent", "edge", forGood, v1alpha1.HoldMassFailure), bySelector},
		{"one has a second hold", held("db", "workers", forGood, v1alpha1.HoldMassFailure, v1alpha1.HoldStorage), bySelector},
		{"one has just been retired", held("old", "workers", justRetired, v1alpha1.HoldStorage), bySelector},
	} {
		down := slices.Concat([]outlook.Node{test.other}, delayed)
		group := outlook.SumUp(slices.DeleteFunc(slices.Clone(down), func(node outlook.Node) bool { return node.Policy != "workers" }))
		if got := choicesFor(group, down)[0]; got != (Choice{Purpose: ToGoNow, Command: test.want}) {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}
