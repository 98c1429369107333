package trust_test

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// live lets time pass, in which the checker takes each step that is due and those Nodes renew their Leases.
func (r *rig) live(span time.Duration, renewing ...*nodes.Node) {
	for end := r.now.Add(span); r.now.Before(end); r.pass(time.Second) {
		for _, n := range renewing {
			r.leases[n.Name] = nodes.Lease{RenewTime: r.now.Truncate(10 * time.Second)}
		}
		if due := r.NextIdentifyStep(); !due.IsZero() && !due.After(r.now) {
			r.IdentifyStep(r.t.Context(), r.pool)
		}
	}
}

// nameless adds a Ready Node with no id, and its running machine.
func (r *rig) nameless(name string) *nodes.Node {
	n := r.ready(name)
	n.ProviderID = ""
	r.RequestIdentify()
	return n
}

func (r *rig) expectMachine(n *nodes.Node, want string) {
	r.t.Helper()
	if got := cmp.Or(r.memory.Recall(r.pool.Cluster).Machine(n), &existence.Identity{}).Machine; got != want {
		r.t.Errorf("%s has the machine %q, want %q; %+v", n.Name, got, want, r.Trust().Unidentified)
	}
}

func (r *rig) expectUnidentified(why string) {
	r.t.Helper()
	r.expectSays(fmt.Sprint(r.Trust().Unidentified), why)
}

func TestARememberedControlPlaneIsStillOneWhenItIsGone(t *testing.T) {
	r := newRig(t)
	n := r.nameless("unlabelled")
	r.live(time.Minute, n)
	identity := r.memory.Identities(n.UID)[0]
	identity.ControlPlane = true
	r.memory.Remember(n.UID, identity)
	n.Health = nodes.Silent
	if got := r.Round(t.Context(), r.pool, []existence.Question{{Node: n}})[0]; !got.Sources[0].ControlPlane {
		t.Errorf("got %+v", got)
	}
}

func TestAMachineIsRememberedOnceItsNodeShowsLife(t *testing.T) {
	r := newRig(t)
	renews, staysReady, dies := r.nameless("renews"), r.nameless("stays"), r.nameless("dies")
	r.live(time.Second)
	r.expectMachine(renews, "")
	r.live(30*time.Second, renews)
	r.expectMachine(renews, "fake://renews")
	r.expectMachine(staysReady, "")
	r.silence(dies)
	r.live(2 * time.Minute)
	r.expectMachine(staysReady, "fake://stays")
	r.expectMachine(dies, "")
	if len(r.cloud.Lists) != 1 || !r.NextIdentifyStep().IsZero() {
		t.Errorf("made %d lists, and has more to do at %s", len(r.cloud.Lists), r.NextIdentifyStep())
	}
}

func TestNothingIsRememberedWhileTheLeasesCannotBeRead(t *testing.T) {
	r := newRig(t)
	n := r.nameless("w")
	r.leaseErr = errors.New("forbidden")
	r.live(time.Hour, n)
	r.expectMachine(n, "")
	r.leaseErr = nil
	r.live(2*time.Hour, n)
	r.expectMachine(n, "fake://w")
}

func TestAProviderThatLagsIsAskedAgainAFewTimes(t *testing.T) {
	r := newRig(t)
	late, never := r.nameless("late"), r.nameless("never")
	r.cloud.Machines = nil
	r.live(time.Minute, late, never)
	r.expectUnidentified("late no machine matches by Name")
	r.put(late, infra.StateRunning)
	r.live(24*time.Hour, late, never)
	if r.expectMachine(late, "fake://late"); len(r.cloud.Lists) != 5 {
		t.Errorf("made %d lists", len(r.cloud.Lists))
	}
}

func TestTwoSourcesThatEachHaveAMatchIdentifyNothing(t *testing.T) {
	r := newRig(t)
	r.useBothClouds()
	n := r.nameless("w")
	r.secondCloud.Machines = []infra.Machine{r.replacement(n)}
	r.live(time.Hour, n)
	r.expectMachine(n, "")
	r.expectUnidentified("2 machines match it: fake://w, fake://new")
}

func TestASourceOfAnotherKindThatHasAMachineTooLeavesNone(t *testing.T) {
	r := newRig(t)
	n := r.nameless("w")
	r.memory.Remember(n.UID, existence.Identity{Kind: "other", Machine: "other://1"}.For(n))
	r.live(time.Minute, n)
	r.expectMachine(n, "")
	r.expectUnidentified("a source of another kind")
}

func TestWhoMayHaveAnotherNodesMachine(t *testing.T) {
	for what, test := range map[string]struct {
		isNew, oldIsReady bool
		want, why         string
	}{
		"a new Node, once the old one is silent": {isNew: true, want: "fake://old"},
		"not while the old one is Ready":         {isNew: true, oldIsReady: true, why: "the machine of the Ready Node old too"},
		"not a Node that was there before":       {why: "the remembered machine of the Node old"},
	} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t)
			old := r.nameless("old")
			r.live(time.Minute, old)
			other := r.missing("other")
			if other.ProviderID = "fake://old"; test.isNew {
				other.Created = r.now
			}
			r.RequestIdentify()
			if r.live(2*time.Minute, old, other); !test.oldIsReady {
				r.silence(old)
				r.RequestIdentify()
			}
			r.live(time.Hour, other)
			r.expectMachine(old, "fake://old")
			r.expectMachine(other, test.want)
			r.expectUnidentified(test.why)
		})
	}
}

func TestWhatASurveyMakesOfARememberedMachine(t *testing.T) {
	for what, test := range map[string]struct {
		change func(*rig, *nodes.Node)
		renews bool
		want   string
	}{
		"unchanged":                    {func(*rig, *nodes.Node) {}, true, "fake://w"},
		"missing while the Node lives": {(*rig).destroy, true, "fake://w"},
		"missing as the Node dies":     {(*rig).destroy, false, "fake://w"},
		"off while the Node lives":     {func(r *rig, n *nodes.Node) { r.put(n, infra.StateOff) }, true, ""},
		"a namesake, on the same boot": {func(r *rig, n *nodes.Node) { r.cloud.Machines = []infra.Machine{r.replacement(n)} }, true, "fake://w"},
		"a namesake, on a new boot": {func(r *rig, n *nodes.Node) {
			r.cloud.Machines, n.BootID = []infra.Machine{r.replacement(n)}, "again"
		}, true, "fake://new"},
		"a namesake, beside its tombstone": {func(r *rig, n *nodes.Node) {
			r.put(n, infra.StateTerminated)
			r.cloud.Machines = append(r.cloud.Machines, r.replacement(n))
		}, true, "fake://new"},
		"unread, as the cloud is down": {func(r *rig, _ *nodes.Node) {
			r.cloud.ListErr, r.cloud.GetErrs = errors.New("503"), map[string]error{"": errors.New("503")}
		}, true, "fake://w"},
	} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t)
			n := r.nameless("w")
			r.live(time.Minute, n)
			test.change(r, n)
			if r.survey(); test.renews {
				r.live(time.Minute, n)
			} else {
				r.live(40 * time.Second)
				r.silence(n)
			}
			r.live(time.Hour)
			r.expectMachine(n, test.want)
		})
	}
}

func TestARebootIsCheckedBeforeTheMachineCountsAgain(t *testing.T) {
	r := newRig(t)
	n := r.nameless("w")
	r.live(time.Minute, n)
	n.BootID = "again"
	r.expectMachine(n, "")
	r.RequestIdentify()
	r.live(2*time.Minute, n)
	r.expectMachine(n, "fake://w")
}

func TestARememberedMachineIsItsOwnWitnessWithTheCredentialThatFoundIt(t *testing.T) {
	r := newRig(t)
	r.useBothClouds()
	n := r.nameless("w")
	r.live(time.Minute, n)
	r.destroy(r.silence(n))
	r.restart("v1")
	if got := r.expect(n, "MachineAbsent"); got.Machine != "fake://w" {
		t.Errorf("the verdict names the machine %q", got.Machine)
	}
	r.restart("v2")
	r.expect(n, "MachineAbsent Unwitnessed")
}

func TestALostMemoryHoldsANodeUntilItIsSeenRunning(t *testing.T) {
	r := newRig(t)
	seen, unseen := r.ready("seen"), r.dead("unseen")
	r.ready("witness")
	r.memory = &existence.Memory{}
	r.memory.Lose([]types.UID{seen.UID, unseen.UID})
	r.restart("v1")
	r.survey()
	r.destroy(r.silence(seen))
	r.expect(seen, "MachineAbsent")
	r.expect(unseen, "MachineAbsent MemoryLost")
}
