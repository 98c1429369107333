package oci

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/ocidouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const otherCompartment = "ocid1.compartment.oc1..aaaaaaaaother"

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func targetFor(compartments ...string) conformance.Target {
	return conformance.Target{
		Traits: Traits(), Tombstones: true, MaxCalls: 35,
		Start: func(fleet *doubles.Fleet) doubles.Double { return ocidouble.Start(fleet) },
		New: func(env *connect.Env) (infra.Provider, error) {
			return New(v1alpha1.OCISource{Compartments: compartments}, env)
		},
	}
}

func start(t *testing.T) (*conformance.Rig, *ocidouble.Double) {
	rig := conformance.NewRig(t, targetFor())
	return rig, rig.Double.(*ocidouble.Double)
}

func launch(rig *conformance.Rig, number int, state doubles.State, compartment string) *nodes.Node {
	machine := doubles.NewMachine(number)
	machine.State, machine.Place = state, compartment
	rig.Fleet.Put(machine)
	return rig.Node(machine)
}

func launchMany(rig *conformance.Rig, count int, compartments ...string) []*nodes.Node {
	launched := make([]*nodes.Node, count)
	for i := range launched {
		launched[i] = launch(rig, 100+i, doubles.Running, compartments[i*len(compartments)/count])
	}
	return launched
}

// intercept answers in the double's place when the request's URL holds that text.
func intercept(cloud *ocidouble.Double, text string, answer func(http.ResponseWriter)) {
	cloud.Override(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.RequestURI, text) {
			return false
		}
		answer(w)
		return true
	})
}

// expect takes, for each finding, its verdict, its evidence or a part of its message.
func expect(t *testing.T, got []conformance.Finding, want ...string) {
	t.Helper()
	for i, w := range want {
		explained := got[i].Verdict == v1alpha1.VerdictUnknown && strings.Contains(got[i].Message, w)
		if !explained && string(got[i].Verdict) != w && string(got[i].Evidence) != w {
			t.Errorf("finding %d: got %s %s (%s), want %s", i, got[i].Verdict, got[i].Evidence, got[i].Message, w)
		}
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, targetFor()) }

func TestA404IsNeverGoneButTerminatedIs(t *testing.T) {
	rig, cloud := start(t)
	hidden, dead := launch(rig, 77, doubles.Running, otherCompartment), launch(rig, 2, doubles.Terminated, "")
	intercept(cloud, "anuwcljt77", ocidouble.Hide)
	expect(t, rig.Look(hidden, dead), "only TERMINATED counts", "Terminated")
	expect(t, rig.LookDirect(hidden, dead), "only TERMINATED counts", "Terminated")
}

func TestATerminatedInstanceThatOnlyAListShowsIsGone(t *testing.T) {
	rig, cloud := start(t)
	intercept(cloud, "anuwcljt77", ocidouble.Hide)
	expect(t, rig.Look(launch(rig, 77, doubles.Terminated, "")), "Terminated")
	// The witness shows which compartment to list.
	expect(t, rig.Look(launch(rig, 77, doubles.Terminated, otherCompartment), launch(rig, 1, doubles.Running, otherCompartment)), "Terminated", "Running")
}

func TestOnlyTerminatedIsGoneAndOnlyStoppedIsOff(t *testing.T) {
	for state, want := range map[string]infra.State{
		"MOVING": infra.StateRunning, "CREATING_IMAGE": infra.StateRunning, "STOPPING": infra.StateHalted, "STOPPED": infra.StateOff,
		"TERMINATING": infra.StateOther, "": infra.StateOther, "TERMINATED": infra.StateTerminated,
	} {
		if got := (instance{LifecycleState: state}).machine().State; got != want {
			t.Errorf("%q: got %d, want %d", state, got, want)
		}
	}
}

func TestTheUsualRoundCostsOneReadForEachID(t *testing.T) {
	rig, _ := start(t)
	expect(t, rig.Look(append(launchMany(rig, 3, ""), launch(rig, 1, doubles.Terminated, ""))...), "Running", "Running", "Running", "Terminated")
	if calls := rig.Fleet.Calls(); calls != 4 {
		t.Errorf("made %d calls", calls)
	}
}

func TestASurveyLearnsWhichCompartmentsToList(t *testing.T) {
	rig, _ := start(t)
	for _, got := range rig.Look(launchMany(rig, 600, otherCompartment, otherCompartment+"2", otherCompartment+"3")...) {
		conformance.Expect(t, "in a compartment that nobody named", got, v1alpha1.VerdictRunning, "")
	}
	if calls := rig.Fleet.Calls(); calls > 3*(parallelReads+1)+1 {
		t.Errorf("made %d calls", calls)
	}
}

func TestAFailedListCostsABoundedNumberOfReads(t *testing.T) {
	rig, cloud := start(t)
	asked := launchMany(rig, maxReads+50, otherCompartment)
	intercept(cloud, "aaaaaaaaother", ocidouble.Hide)
	got := rig.Look(append(asked, launch(rig, 1, doubles.Terminated, ""))...)
	expect(t, []conformance.Finding{got[0], got[maxReads], got[len(asked)]}, "Running", "needs read instances", "Terminated")
	if calls := rig.Fleet.Calls(); calls > maxReads+2 {
		t.Errorf("made %d calls", calls)
	}
}

func TestOneRegionsFailureSpoilsNoOther(t *testing.T) {
	rig, cloud := start(t)
	far := launch(rig, 1, doubles.Running, "")
	far.ProviderID = "ocid1.instance.oc1.eu-frankfurt-1.antheljt1"
	intercept(cloud, "frankfurt", func(w http.ResponseWriter) { ocidouble.Refuse(w, 503, "ServiceUnavailable", "Later.") })
	expect(t, rig.Look(far, launch(rig, 2, doubles.Terminated, "")), "ServiceUnavailable", "Terminated")
}

func TestALiveMatchOutweighsATombstoneOfTheSameName(t *testing.T) {
	rig, cloud := start(t)
	predecessor := doubles.NewMachine(1)
	predecessor.Name, predecessor.State = "worker", doubles.Terminated
	rig.Fleet.Put(predecessor)
	live, dead := launch(rig, 2, doubles.Running, ""), launch(rig, 3, doubles.Terminated, "")
	live.Name, live.ProviderID, dead.ProviderID = "worker", "talos://oracle/10.0.0.2", "talos://oracle/10.0.0.3"
	expect(t, rig.Look(live, dead), "Running", "Presumed")

	intercept(cloud, "privateIps", ocidouble.Hide)
	expect(t, rig.Look(live, dead), "private-ips", "private-ips")
}

func TestATombstoneByNameCountsOnlyIfEveryListIsWhole(t *testing.T) {
	for cause, answer := range map[string]func(http.ResponseWriter){
		"NotAuthorizedOrNotFound": ocidouble.Hide,
		"lacks":                   func(w http.ResponseWriter) { doubles.WriteJSON(w, 200, nil) },
		"reply lacks":             func(w http.ResponseWriter) { doubles.WriteJSON(w, 200, []struct{}{{}}) },
		"repeats": func(w http.ResponseWriter) {
			w.Header().Set("opc-next-page", "again")
			doubles.WriteJSON(w, 200, []int{})
		},
	} {
		rig := conformance.NewRig(t, targetFor(otherCompartment, ocidouble.Compartment), v1alpha1.MatchByName)
		live, dead := launch(rig, 1, doubles.Running, ""), launch(rig, 2, doubles.Terminated, "")
		live.ProviderID, dead.ProviderID = "", "k3s://vm-2"
		expect(t, rig.Look(live, dead), "Running", "Presumed")
		intercept(rig.Double.(*ocidouble.Double), "aaaaaaaaother", answer)
		expect(t, rig.Look(live, dead), "Running", cause)
	}
}
