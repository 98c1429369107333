package kubevirt

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/kubevirtdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

var host *kubevirtdouble.Host

func TestMain(m *testing.M) {
	var err error
	host, err = kubevirtdouble.StartHost(context.Background())
	if err == nil {
		loopback.Isolate()
		m.Run()
		err = host.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mirrorFirst writes the Fleet to the host cluster before the provider's call, which has too little time for 5,000 VMs.
type mirrorFirst struct {
	*provider
	double *kubevirtdouble.Double
}

func (m mirrorFirst) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	if err := m.double.Mirror(); err != nil {
		return infra.FailAll(ids, err)
	}
	return m.provider.Get(ctx, ids, direct)
}

func target() conformance.Target {
	var double *kubevirtdouble.Double
	return conformance.Target{
		Traits: Traits(),
		Start: func(fleet *doubles.Fleet) doubles.Double {
			double = host.Start(fleet)
			return double
		},
		New: func(env *connect.Env) (infra.Provider, error) {
			built, err := New(v1alpha1.KubeVirtSource{}, env)
			if err != nil {
				return nil, err
			}
			return mirrorFirst{built.(*provider), double}, nil
		},
		MaxCalls: 2 * 5000 / pageSize,
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target()) }

// direct returns a provider that reaches the API server itself.
func direct(spec v1alpha1.KubeVirtSource, secret map[string][]byte) (infra.Provider, error) {
	return New(spec, &connect.Env{Secret: &connect.Secret{Name: "host", Data: secret}, Now: time.Now, Dial: loopback.Dial, Gate: &connect.Gate{}})
}

// namespace is one of the host cluster's, with a provider that has only the rights to list its VMs.
type namespace struct {
	infra.Provider
	t          *testing.T
	name       string
	kubeconfig []byte
}

func newNamespace(t *testing.T) namespace {
	name, err := host.NewNamespace(t.Context())
	must(t, err)
	reader, err := host.ServiceAccount(t.Context(), name, kubevirtdouble.Reader)
	must(t, err)
	n := namespace{t: t, name: name, kubeconfig: kubevirtdouble.Kubeconfig(reader, name)}
	n.Provider, err = direct(v1alpha1.KubeVirtSource{}, map[string][]byte{"kubeconfig": n.kubeconfig})
	must(t, err)
	return n
}

func (n namespace) put(number int) (uid string) {
	uid, err := host.Put(n.t.Context(), n.name, doubles.NewMachine(number))
	must(n.t, err)
	return uid
}

// create stores an object whose other fields are given as YAML, within braces.
func (n namespace) create(kind, name, fields string) {
	manifest := fmt.Sprintf("apiVersion: kubevirt.io/v1\nkind: %s\nmetadata: {name: %s}\n<<: {%s}", kind, name, fields)
	_, err := host.Kubectl(n.t.Context(), manifest, "create", "-n", n.name, "--validate=false", "-f", "-")
	must(n.t, err)
}

func lookUp(t *testing.T, source infra.Provider, providerID, handle string) infra.Lookup {
	t.Helper()
	id, err := source.Parse(providerID)
	must(t, err)
	id.Handle = handle
	return source.Get(t.Context(), []infra.ID{id}, true)[0]
}

// outcome words a lookup as "found", "gone" or its error.
func outcome(lookup infra.Lookup) string {
	switch {
	case lookup.Err != nil:
		return lookup.Err.Error()
	case lookup.Machine == nil:
		return "gone"
	default:
		return "found"
	}
}

func expectOutcome(t *testing.T, what string, lookup infra.Lookup, want string) {
	t.Helper()
	if got := outcome(lookup); !strings.Contains(got, want) {
		t.Errorf("%s: want %q, got %q", what, want, got)
	}
}

func TestIDs(t *testing.T) {
	const uid = "0b6f3c1e-5a7d-4c2b-9e1f-3d8a6b4c2e10"
	for id, want := range map[string]string{
		"kubevirt://vm-1":                     "kubevirt://vm-1",
		"kubevirt://vm.example":               "kubevirt://vm.example",
		"kubevirt://vm-1/" + uid:              "kubevirt://vm-1/" + uid,
		"harvester://" + strings.ToUpper(uid): "harvester://" + uid,
		"kubevirt://":                         "expected",
		"kubevirt://namespace/vm-1":           "expected",
		"kubevirt://../secrets":               "expected",
		"harvester://vm-1":                    "expected",
		"libvirt://" + uid:                    infra.ErrNotMine.Error(),
	} {
		parsed, err := (&provider{}).Parse(id)
		if parsed.Key != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%s: want %s, got %q, %v", id, want, parsed.Key, err)
		}
	}
}

func TestStates(t *testing.T) {
	n := newNamespace(t)
	const none = ""
	cases := []struct {
		vm, instance string
		want         infra.State
	}{
		{"Running", "phase: Running", infra.StateRunning},
		{"Migrating", "phase: Running", infra.StateRunning},
		{"Starting", "phase: Scheduling", infra.StateRunning},
		{"Paused", "phase: Running", infra.StateHalted},
		{"Stopping", "phase: Running", infra.StateHalted},
		{"Terminating", none, infra.StateOther},
		{"CrashLoopBackOff", none, infra.StateOther},
		{"null", none, infra.StateOther},
		{"Stopped", none, infra.StateOff},
		{"Stopped", "phase: Succeeded", infra.StateOff},
		{"Stopped", "phase: Failed", infra.StateOff},
		{"Stopped", "phase: Failed, reason: NodeUnresponsive", infra.StateHalted},
		{"Stopped", "phase: Running", infra.StateRunning},
		{"Stopped", "phase: Pending", infra.StateOther},
		{"Stopped", "phase: Unknown", infra.StateOther},
		{none, "phase: Running", infra.StateRunning},
		{none, `phase: Running, conditions: [{type: Paused, status: "True"}]`, infra.StateHalted},
		{none, "phase: Succeeded", infra.StateOff},
	}
	for i, test := range cases {
		name := fmt.Sprint("vm-", i)
		if test.vm != none {
			n.create(kubevirtdouble.VM, name, "status: {printableStatus: "+test.vm+"}")
		}
		if test.instance != none {
			n.create(kubevirtdouble.Instance, name, "status: {"+test.instance+"}")
		}
		if got := lookUp(t, n, "kubevirt://"+name, ""); got.Machine == nil || got.Machine.State != test.want {
			t.Errorf("%+v: got %+v, %v", test, got.Machine, got.Err)
		}
	}
}

func TestAUIDNamesOneVM(t *testing.T) {
	n := newNamespace(t)
	n.put(2)
	uid := n.put(1)
	remembered := lookUp(t, n, "kubevirt://vm-1", "").Machine.ID
	if remembered != "kubevirt://vm-1/"+uid {
		t.Fatalf("the VM is remembered as %s", remembered)
	}
	expect := func(what, byUID, byName string) {
		t.Helper()
		expectOutcome(t, what, lookUp(t, n, remembered, n.name), byUID)
		expectOutcome(t, what, lookUp(t, n, "harvester://"+uid, ""), byUID)
		expectOutcome(t, what, lookUp(t, n, "kubevirt://vm-1", ""), byName)
	}
	expect("running", "found", "found")

	must(t, host.Client.Delete(t.Context(), kubevirtdouble.Object(kubevirtdouble.Instance, n.name, "vm-1")))
	n.put(1)
	expect("restarted", "found", "found")

	must(t, host.Client.Delete(t.Context(), kubevirtdouble.Object(kubevirtdouble.VM, n.name, "vm-1")))
	expect("deleted, with its instance still there", "found", "found")

	must(t, host.Remove(t.Context(), n.name, "vm-1"))
	expect("deleted", "gone", "gone")

	n.put(1)
	expect("created again", "gone", "found")
}

func TestAWrongSetUpIsNeverGone(t *testing.T) {
	n := newNamespace(t)
	n.put(1)
	stranger, err := host.ServiceAccount(t.Context(), n.name, kubevirtdouble.Stranger)
	must(t, err)
	elsewhere := *host.Config
	elsewhere.Host = strings.TrimSuffix(elsewhere.Host, "/") + "/apis/apps/v1/namespaces/default"
	other := newNamespace(t)
	other.put(2)
	admin := kubevirtdouble.Kubeconfig(host.Config, n.name)

	for what, test := range map[string]struct {
		kubeconfig              []byte
		namespace, handle, want string
	}{
		"the right one, with a client certificate": {admin, "", "", "found"},
		"a mistyped namespace":                     {admin, "gusts", "", "no VM at all in the namespace gusts"},
		"a mistyped one, for a remembered VM":      {admin, "gusts", n.name, "was found in the namespace " + n.name},
		"another's, for a remembered VM":           {admin, other.name, n.name, "was found in the namespace " + n.name},
		"a namespace that it may not read":         {n.kubeconfig, other.name, "", "may not list virtualmachines"},
		"no rights":                                {kubevirtdouble.Kubeconfig(stranger, n.name), "", "", "may not list virtualmachines"},
		"a server with no such API":                {kubevirtdouble.Kubeconfig(&elsewhere, n.name), "", "", "the cluster that hosts the VMs"},
	} {
		source, err := direct(v1alpha1.KubeVirtSource{Namespace: test.namespace}, map[string][]byte{"kubeconfig": test.kubeconfig})
		must(t, err)
		expectOutcome(t, what, lookUp(t, source, "kubevirt://vm-1", test.handle), test.want)
	}
}

func TestTheRightToListOnlyOneKindIsNotEnough(t *testing.T) {
	n := newNamespace(t)
	n.put(1)
	_, err := host.Kubectl(t.Context(), "", "create", "clusterrole", "half", "--verb=list", "--resource=virtualmachines.kubevirt.io")
	must(t, err)
	user, err := host.User(t.Context(), "half", "half", controlplane.Right{Verb: "list", Group: "kubevirt.io", Resource: "virtualmachines"})
	must(t, err)
	source, err := direct(v1alpha1.KubeVirtSource{}, map[string][]byte{"kubeconfig": kubevirtdouble.Kubeconfig(user, n.name)})
	must(t, err)
	expectOutcome(t, "a missing VM", lookUp(t, source, "kubevirt://vm-2", ""), "may not list virtualmachineinstances")
}

func TestANamespacesLastVMIsGoneOnlyIfItWasFoundThere(t *testing.T) {
	rig := conformance.NewRig(t, target(), v1alpha1.MatchByName)
	machine := doubles.NewMachine(1)
	rig.Fleet.Put(machine)
	withID := rig.Node(machine)
	withoutID := rig.Node(machine)
	withoutID.ProviderID = ""
	remembered := []func() conformance.Finding{rig.Remember(withID), rig.Remember(withoutID)}

	rig.Fleet.Remove(1)
	for i, node := range []*nodes.Node{withID, withoutID} {
		conformance.Expect(t, "never found", rig.Look(node)[0], v1alpha1.VerdictUnknown, "")
		conformance.Expect(t, "remembered", remembered[i](), v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
	}
}

func TestAVMThatIsCreatedAgainAfterTheNodeFellSilentIsAnother(t *testing.T) {
	rig := conformance.NewRig(t, target())
	old := doubles.NewMachine(1)
	rig.Fleet.Put(old)
	node := rig.Node(old)
	known := &existence.Identity{Machine: rig.Look(node)[0].MachineID, Created: old.Created.Unix(), At: node.Since.Add(-time.Hour).Unix()}

	namesake := doubles.NewMachine(2)
	namesake.Name = old.Name
	namesake.UUID = old.UUID
	namesake.Created = rig.Clock.Now()
	rig.Fleet.Remove(1)
	rig.Fleet.Put(namesake)
	request := existence.Request{Cluster: []*nodes.Node{node}, Subjects: []existence.Subject{{Node: node, By: infra.ByID, Known: known}}}
	conformance.Expect(t, "a namesake", conformance.Judge(rig.Source.Observe(t.Context(), request))[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
}

func TestAStoppedVMIsNotGoneByAnyKey(t *testing.T) {
	for key, want := range map[v1alpha1.MatchKey]v1alpha1.Verdict{
		v1alpha1.MatchByName:       v1alpha1.VerdictStopped,
		v1alpha1.MatchBySystemUUID: v1alpha1.VerdictStopped,
		v1alpha1.MatchByAddress:    v1alpha1.VerdictUnknown,
	} {
		rig := conformance.NewRig(t, target(), key)
		machine := doubles.NewMachine(1)
		machine.State = doubles.Off
		rig.Fleet.Put(machine, doubles.NewMachine(2))
		node := rig.Node(machine)
		node.ProviderID = "rke2://" + node.Name
		conformance.Expect(t, string(key), rig.Look(node)[0], want, "")
	}
}

func TestWhatAVMIsKnownBy(t *testing.T) {
	n := newNamespace(t)
	n.create(kubevirtdouble.VM, "testvmi", "spec: {template: {spec: {hostname: worker-1}}}")
	legacy := lookUp(t, n, "kubevirt://testvmi", "").Machine
	// Python's uuid.uuid5 gives the same for KubeVirt's namespace and that name.
	if legacy.UUID != "f8918e71-270a-598e-a2a4-1afac39e1394" || fmt.Sprint(legacy.Names) != "[testvmi worker-1]" {
		t.Errorf("got %+v", legacy)
	}

	n.put(1)
	if got := lookUp(t, n, "kubevirt://vm-1", "").Machine.Addresses; fmt.Sprint(got) != "[10.0.0.1/32]" {
		t.Errorf("want the address of the VM's own network alone, got %v", got)
	}
}
