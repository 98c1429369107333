package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var errWebhookDown = apierrors.NewInternalError(errors.New(`failed calling webhook "nodes.example.com"`))

func (r *rig) failNodeUpdates(err error) {
	for _, request := range []string{"cordon", "taint", "unmark", "mark as shut down"} {
		r.fails[request] = err
	}
}

func TestADrainGoesOnWithoutMarksThatAreRefusedForTheTimeout(t *testing.T) {
	for name, test := range map[string]struct {
		given   func(*rig, *nodes.Node)
		leftOut []string
	}{
		"a dead webhook": {
			given:   func(r *rig, _ *nodes.Node) { r.failNodeUpdates(errWebhookDown) },
			leftOut: []string{"the cordon"},
		},
		"a denial, with volumes": {
			given: func(r *rig, node *nodes.Node) {
				r.failNodeUpdates(errDenied)
				node.HasVolumes = true
			},
			leftOut: []string{"the cordon", "the out-of-service taint"},
		},
		"a webhook that is back for the taint": {
			given: func(r *rig, node *nodes.Node) {
				r.fails["cordon"] = errWebhookDown
				node.HasVolumes = true
			},
			leftOut: []string{"the cordon"},
		},
		"only the taint": {
			given: func(r *rig, node *nodes.Node) {
				r.fails["taint"] = errDenied
				node.HasVolumes = true
			},
			leftOut: []string{"the out-of-service taint"},
		},
		"only the taint, on a clock that moves with each request": {
			given: func(r *rig, node *nodes.Node) {
				r.fails["taint"] = errDenied
				r.before = func(string) { r.lag += time.Millisecond }
				node.HasVolumes = true
			},
			leftOut: []string{"the out-of-service taint"},
		},
		"a webhook that hangs, under a short window": {
			given: func(r *rig, _ *nodes.Node) {
				r.failNodeUpdates(errWebhookDown)
				r.policy.Spec.GraceWindow = "1m"
				r.before = func(request string) {
					if request == "cordon" {
						r.lag += 30 * time.Second
					}
				}
			},
			leftOut: []string{"the cordon"},
		},
		"our cordon was undone by hand": {
			given: func(r *rig, node *nodes.Node) {
				r.before = func(request string) {
					if request == "evict" && r.count("evict") == 0 {
						uncordoned := *r.Node(node.Name)
						uncordoned.Cordoned = false
						r.Put(&uncordoned)
						r.failNodeUpdates(errDenied)
					}
				}
			},
			leftOut: []string{"the cordon"},
		},
		"a machine that is off": {
			given: func(r *rig, node *nodes.Node) {
				r.failNodeUpdates(errWebhookDown)
				r.policy.Spec.StoppedMachines = v1alpha1.Delete
				r.cloud.Machines = append(r.cloud.Machines, infra.Machine{ID: node.ProviderID, State: infra.StateOff})
			},
			leftOut: []string{"the cordon", "the shutdown taint"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			key := r.add("dead", nodes.Silent, func(node *nodes.Node) { test.given(r, node) })
			r.run(10 * time.Minute)
			status := r.Record(key).Status
			if status.Phase != v1alpha1.PhaseDeleted || r.count("evict") != 1 || status.WriteFailure != nil || len(r.engine.WriteFailures()) > 0 {
				t.Fatalf("after %v the record says: %s", r.requests, status.Message)
			}
			took := status.DeletedAt.Sub(status.Drain.StartedAt.Time)
			if took < time.Minute || took > 3*time.Minute+time.Second {
				t.Errorf("the drain took %s", took)
			}
			var leftOut []string
			for _, line := range status.LeftBehind {
				mark, _, _ := strings.Cut(line, ", which the API server refused")
				leftOut = append(leftOut, mark)
			}
			if !slices.Equal(leftOut, test.leftOut) {
				t.Errorf("the record names %q, want %q", status.LeftBehind, test.leftOut)
			}
		})
	}
}

func TestOnlyARefusalMakesADrainGoOnWithoutItsCordon(t *testing.T) {
	for name, err := range map[string]error{
		"a conflict":          apierrors.NewConflict(nodeResource, "dead", errors.New("it has changed")),
		"an overload":         apierrors.NewTooManyRequests("slow down", 1),
		"an error of our own": errors.New("a watch is failing"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			key := r.add("dead", nodes.Silent)
			r.fails["cordon"] = err
			r.run(time.Hour)
			if r.Node("dead") == nil || r.count("evict") > 0 {
				t.Fatalf("the drain went on: %v", r.requests)
			}
			clear(r.fails)
			r.run(time.Hour)
			if status := r.Record(key).Status; status.Phase != v1alpha1.PhaseDeleted || len(status.LeftBehind) > 0 {
				t.Errorf("the record says: %s", status.Message)
			}
		})
	}
}

func TestARefusedDeleteStopsADrainThatWentOnWithoutItsCordon(t *testing.T) {
	r := newRig(t)
	key := r.add("dead", nodes.Silent)
	r.failNodeUpdates(errWebhookDown)
	r.fails["delete"] = errWebhookDown
	r.run(time.Hour)
	failure := r.Record(key).Status.WriteFailure
	if r.Node("dead") == nil || failure == nil || failure.Write != v1alpha1.WriteDelete {
		t.Fatalf("the record says: %s", r.Record(key).Status.Message)
	}
	delete(r.fails, "delete")
	r.run(time.Hour)
	if r.Node("dead") != nil {
		t.Errorf("the record says: %s", r.Record(key).Status.Message)
	}
}

func TestDrainsWithoutACordonKeepToTheRateLimit(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.Limits.DeletionsPerHour = new(int32(1))
	for _, name := range []string{"a", "b", "c"} {
		r.add(name, nodes.Silent)
	}
	r.failNodeUpdates(errDenied)
	r.run(time.Hour)
	if deleted := r.count("delete"); deleted != 1 {
		t.Errorf("under a limit of one an hour, %d Nodes were deleted", deleted)
	}
}
