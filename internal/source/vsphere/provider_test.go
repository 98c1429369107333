package vsphere

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/vspheredouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func target(seesEveryVM bool) conformance.Target {
	return conformance.Target{
		Traits: Traits(), MaxCalls: 10,
		Start: func(fleet *doubles.Fleet) doubles.Double { return vspheredouble.Start(fleet) },
		New: func(env *connect.Env) (infra.Provider, error) {
			return New(v1alpha1.VSphereSource{SeesEveryVM: seesEveryVM}, env)
		},
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target(true)) }

type (
	quirks = vspheredouble.Quirks
	edits  = map[int]func(*mo.VirtualMachine)
)

// lab has a running VM 1, in the second datacenter. VM 9 never exists.
type lab struct {
	*conformance.Rig
	*vspheredouble.Double
	t *testing.T
}

func newLab(t *testing.T, seesEveryVM bool, matchBy ...v1alpha1.MatchKey) lab {
	rig := conformance.NewRig(t, target(seesEveryVM), matchBy...)
	machine := doubles.NewMachine(1)
	machine.Place = vspheredouble.SecondDatacenter
	rig.Fleet.Put(machine)
	return lab{rig, rig.Double.(*vspheredouble.Double), t}
}

func (l lab) node(number int) *nodes.Node { return l.Node(doubles.NewMachine(number)) }

func (l lab) nameless(number int) *nodes.Node {
	node := l.node(number)
	node.ProviderID = ""
	return node
}

// expect takes a verdict, with its evidence or "Off" after it.
func (l lab) expect(got conformance.Finding, want, because string) {
	l.t.Helper()
	if word := string(got.Verdict) + string(got.Evidence) + map[bool]string{true: "Off"}[got.PoweredOff]; word != want || !strings.Contains(got.Message, because) {
		l.t.Errorf("got %s (%s), want %s (%s)", word, got.Message, want, because)
	}
}

func (l lab) connect(secret map[string][]byte, matchBy ...v1alpha1.MatchKey) {
	l.t.Helper()
	if err := l.Connect(secret, matchBy...); err != nil {
		l.t.Fatal(err)
	}
}

func TestAVMThatVCenterHasLostTouchWithIsNeitherGoneNorOff(t *testing.T) {
	state := func(state types.VirtualMachineConnectionState) quirks {
		return quirks{Edit: edits{1: func(vm *mo.VirtualMachine) { vm.Runtime.ConnectionState = state }}}
	}
	for because, quirks := range map[string]quirks{
		"disconnected": state("disconnected"), "orphaned": state("orphaned"), "invalid": state("invalid"),
		"inaccessible":          {Edit: edits{1: func(vm *mo.VirtualMachine) { vm.Runtime.ConnectionState, vm.Config = "inaccessible", nil }}},
		"that is notResponding": {HostState: types.HostSystemConnectionStateNotResponding},
		"vSphere HA":            {Edit: edits{1: func(vm *mo.VirtualMachine) { vm.Runtime.VmFailoverInProgress = new(true) }}},
		"UUID changed":          {Edit: edits{1: func(vm *mo.VirtualMachine) { vm.Config.Uuid = doubles.NewMachine(7).UUID }}},
	} {
		l := newLab(t, true, v1alpha1.MatchBySystemUUID)
		byID, byUUID := l.Remember(l.node(1)), l.Remember(l.nameless(1))
		l.Fleet.SetState(1, doubles.Off)
		l.expect(byID(), "StoppedOff", "poweredOff")
		l.SetQuirks(quirks)
		l.expect(byID(), "Running", because)
		l.expect(byUUID(), "Running", because)
	}
}

func TestAVMWithNoUUIDHoldsOnlyTheNodesThatItCouldBe(t *testing.T) {
	l := newLab(t, true, v1alpha1.MatchBySystemUUID)
	l.Fleet.Put(doubles.NewMachine(2))
	destroyed := l.Remember(l.nameless(2))
	l.Fleet.Remove(2)
	l.SetQuirks(quirks{Edit: edits{1: func(vm *mo.VirtualMachine) { vm.Runtime.ConnectionState, vm.Config = "inaccessible", nil }}})
	l.expect(l.Look(l.node(1))[0], "Unknown", `the UUID of the VM "vm-1" cannot be read`)
	l.expect(l.Look(l.nameless(9))[0], "Unknown", "cannot be read")
	l.expect(destroyed(), "GoneAbsent", "")
}

func TestAVMThatTheAccountMayHaveLostSightOfIsNeverGone(t *testing.T) {
	for _, key := range []v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID} {
		l := newLab(t, false, key)
		remembered := []func() conformance.Finding{l.Remember(l.node(1)), l.Remember(l.nameless(1))}
		l.SetQuirks(quirks{Hidden: 1})
		l.expect(l.Look(l.node(1))[0], "Unknown", "seesEveryVM")
		l.expect(l.Look(l.nameless(1))[0], "Unknown", "seesEveryVM")
		// A restart loses nothing, as the reference is remembered with the machine.
		l.connect(l.Secret(), key)
		for _, look := range remembered {
			l.expect(look(), "Unknown", "may no longer see it")
		}
		l.SetQuirks(quirks{})
		l.Fleet.Remove(1)
		for _, look := range remembered {
			l.expect(look(), "GoneAbsent", "")
		}
	}
}

func TestACopyThatIsOffDoesNotSpeakForItsOriginal(t *testing.T) {
	l := newLab(t, true)
	look := l.Remember(l.node(1))
	replica := doubles.NewMachine(2)
	replica.UUID, replica.State = l.node(1).SystemUUID, doubles.Off
	l.Fleet.Put(replica)
	l.expect(look(), "Running", "")
	l.SetQuirks(quirks{Hidden: 1})
	l.expect(look(), "Unknown", "may no longer see it")
	l.SetQuirks(quirks{Edit: edits{1: func(vm *mo.VirtualMachine) { vm.Config.Template = true }}})
	l.expect(look(), "Stopped", "template")
}

func TestEveryFormOfID(t *testing.T) {
	l := newLab(t, true)
	forms := infra.ByteOrders(l.node(1).SystemUUID)
	for id, want := range map[string]string{
		scheme + strings.ToUpper(forms[0]): "Running", scheme + forms[1]: "Running", "talos://vmware/10.0.0.1": "Running",
		scheme: "Unknown", scheme + "vm-1": "Unknown", scheme + "00000000-0000-0000-0000-000000000000": "Unknown",
	} {
		l.expect(l.Look(&nodes.Node{Name: "n", ProviderID: id, Since: l.Clock.Now()})[0], want, "")
	}
}

func TestEveryVCenterMustAnswer(t *testing.T) {
	l, other := newLab(t, true), newLab(t, true)
	other.Fleet.Remove(1)
	secret := map[string][]byte{"ca.crt": l.Secret()["ca.crt"], "vsphere.conf": []byte("vcenter:\n")}
	for name, double := range map[string]lab{"a": l, "b": other} {
		host, port := double.Address()
		secret["vsphere.conf"] = fmt.Appendf(secret["vsphere.conf"], "  %s: {server: %s, port: %s, user: %s, password: %s}\n", name, host, port, vspheredouble.User, double.Credentials()[0])
	}
	l.connect(secret)
	look := l.Remember(l.node(1))

	l.Fleet.Remove(1)
	other.Fleet.Put(doubles.NewMachine(1))
	l.expect(look(), "Running", "")
	other.Fleet.SetFault(doubles.Unavailable)
	l.expect(look(), "Unknown", "503")
	l.Fleet.Put(doubles.NewMachine(1))
	l.Fleet.SetState(1, doubles.Off)
	l.expect(look(), "Stopped", "")

	other.Fleet.SetFault(doubles.None)
	other.Fleet.Remove(1)
	l.connect(other.Secret())
	l.expect(look(), "Unknown", "no longer names")
}

func TestADatacenterThatTheAccountCannotSeeLeavesAbsenceOpen(t *testing.T) {
	l := newLab(t, true)
	secret := l.Secret()
	secret["vsphere.conf"] = append(secret["vsphere.conf"], "      - /Europe/DC7\n"...)
	l.connect(secret)
	l.expect(l.Look(l.node(1))[0], "Running", "")
	l.expect(l.Look(l.node(9))[0], "Unknown", `sees no datacenter "/Europe/DC7"`)
}

func TestOneSessionIsKeptAndLoggedOutOf(t *testing.T) {
	l := newLab(t, true)
	for i, step := range []func(){func() {}, l.ExpireSessions} {
		step()
		l.expect(l.Look(l.node(1))[0], "Running", "")
		l.expect(l.Look(l.node(9))[0], "GoneAbsent", "")
		if logins, logouts := l.Sessions(); logins != i+1 || logouts != 0 {
			t.Errorf("step %d: %d logins and %d logouts", i, logins, logouts)
		}
	}
	l.Env.Close()
	l.expect(l.Look(l.node(1))[0], "Unknown", "closed")
	if logins, logouts := l.Sessions(); logins != 2 || logouts != 1 {
		t.Errorf("%d logins and %d logouts", logins, logouts)
	}
}

func TestARefusedPasswordIsReportedAndNotTriedAgainAtOnce(t *testing.T) {
	l := newLab(t, true)
	var outcomes []connect.Outcome
	l.Env.Observe = func(outcome connect.Outcome, _ time.Duration) { outcomes = append(outcomes, outcome) }
	l.Rotate()
	for range 2 {
		l.expect(l.Look(l.node(9))[0], "Unknown", "the user name or the password was refused")
	}
	if logins, _ := l.Sessions(); logins != 1 || !slices.Contains(outcomes, connect.OutcomeDenied) {
		t.Errorf("%d logins, and %v", logins, outcomes)
	}
	host, port := l.Address()
	l.connect(map[string][]byte{"vsphere.conf": fmt.Appendf(nil, "[Global]\nserver=%s\nport=%s\ninsecure-flag\nuser=u\npassword=hunter#2", host, port)})
	l.expect(l.Look(l.node(9))[0], "Unknown", "starts a comment in the middle of the password")
}

func TestACertificateIsTrustedByItsCAOrItsThumbprint(t *testing.T) {
	l := newLab(t, true)
	wrong := strings.Repeat("AB:", 19) + "AB"
	for _, test := range []struct {
		setting, want, because string
		withCA                 bool
	}{
		{"", "Unknown", "is not trusted; a private CA goes in the Secret's key ca.crt", false},
		{"thumbprint: " + wrong, "Unknown", "its thumbprint is not the configured one", false},
		{"thumbprint: " + wrong, "Running", "", true},
		{"thumbprint: " + soap.ThumbprintSHA1(l.Certificate()), "Running", "", false},
		{"thumbprint: " + strings.ToLower(soap.ThumbprintSHA256(l.Certificate())), "Running", "", false},
		{"insecureFlag: true", "Running", "", false},
	} {
		secret := l.Secret()
		if secret["vsphere.conf"] = append(secret["vsphere.conf"], "    "+test.setting...); !test.withCA {
			delete(secret, "ca.crt")
		}
		l.connect(secret)
		l.expect(l.Look(l.node(1))[0], test.want, test.because)
	}
}

// This VM is vcsim's own, and goes through its tasks.
func TestAVMIsFollowedFromRunningToDestroyed(t *testing.T) {
	l := newLab(t, false, v1alpha1.MatchByName)
	look := l.Remember(&nodes.Node{Name: "dc1-h0-vm0"})
	own, err := New(v1alpha1.VSphereSource{}, l.Env)
	if err != nil {
		t.Fatal(err)
	}
	admin := own.(*provider).vCenters[0]
	listed := admin.read(t.Context(), 0).machines
	vm := types.ManagedObjectReference{Type: vmType, Value: path.Base(listed[slices.IndexFunc(listed, func(m infra.Machine) bool { return m.Names[0] == "DC1_H0_VM0" })].Handle)}
	for _, step := range []struct {
		task func(object.VirtualMachine, context.Context) (*object.Task, error)
		want string
	}{{object.VirtualMachine.Suspend, "Stopped"}, {object.VirtualMachine.PowerOn, "Running"}, {object.VirtualMachine.PowerOff, "StoppedOff"}, {object.VirtualMachine.Destroy, "GoneAbsent"}} {
		if err := admin.use(t.Context(), func(client *vim25.Client) error {
			task, err := step.task(*object.NewVirtualMachine(client, vm), t.Context())
			if err != nil {
				return err
			}
			return task.Wait(t.Context())
		}); err != nil {
			t.Fatal(err)
		}
		l.expect(look(), step.want, "")
	}
}

func TestAnOldVCenterIsNotAskedForNewProperties(t *testing.T) {
	for version, want := range map[string]int{"6.5": 0, "6.7.3": 1, "7.0.1.0": 1, "7.0.2.0": 2, "9.0.0.0": 2} {
		if got := len(vmProperties(version, 0)) - len(vmProperties("", 0)); got != want {
			t.Errorf("%s: %d newer properties", version, got)
		}
	}
}
