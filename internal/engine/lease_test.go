package engine_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestALeaseThatIsRefusedStopsNoDeleteOfAnAbsentMachineAndThePolicySaysWhy(t *testing.T) {
	r := newRig(t)
	r.add("dead", nodes.Silent)
	r.fails["keep Lease"] = apierrors.NewForbidden(coordinationv1.Resource("leases"), "dead", errors.New("a policy denies it"))
	r.run(time.Hour)
	if requests := strings.Join(r.requests, ", "); r.Node("dead") != nil || !strings.Contains(requests, "keep Lease, read Node, read Lease, delete") {
		t.Errorf("made the requests %s", requests)
	}
	if health, _ := r.engine.Health("all"); !strings.Contains(health.LeaseRefusal, "a policy denies it") {
		t.Errorf("the policy says %q", health.LeaseRefusal)
	}
}

func TestALeaseThatOnlyFailsToBeKeptIsTriedAgainBeforeTheDelete(t *testing.T) {
	r := newRig(t)
	r.add("dead", nodes.Silent)
	r.fails["keep Lease"] = errors.New("the connection broke")
	if r.run(time.Hour); r.Node("dead") == nil {
		t.Fatal("the Node was deleted without its Lease")
	}
	clear(r.fails)
	if r.run(time.Hour); r.Node("dead") != nil || r.keptFor["dead"] != "dead" {
		t.Errorf("made the requests %v", r.requests)
	}
}
