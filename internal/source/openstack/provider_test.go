package openstack

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func target(spec v1alpha1.OpenStackSource) conformance.Target {
	return conformance.Target{
		Traits: Traits(), MaxCalls: 8,
		Start: func(fleet *doubles.Fleet) doubles.Double { return openstackdouble.Start(fleet) },
		New:   func(env *connect.Env) (infra.Provider, error) { return New(spec, env) },
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target(v1alpha1.OpenStackSource{})) }

type quirks = openstackdouble.Quirks

// cloud has a running server 1. Server 9 never exists.
type cloud struct {
	*conformance.Rig
	double *openstackdouble.Double
	t      *testing.T
}

func newCloud(t *testing.T, spec v1alpha1.OpenStackSource, matchBy ...v1alpha1.MatchKey) cloud {
	rig := conformance.NewRig(t, target(spec), matchBy...)
	rig.Fleet.Put(doubles.NewMachine(1))
	return cloud{rig, rig.Double.(*openstackdouble.Double), t}
}

func (c cloud) put(number int, place string) {
	machine := doubles.NewMachine(number)
	machine.Place = place
	c.Fleet.Put(machine)
}

func (c cloud) node(number int) *nodes.Node { return c.Node(doubles.NewMachine(number)) }

// nodeWith returns a server's Node under another providerID, in which * is the server's id.
func (c cloud) nodeWith(number int, providerID string) *nodes.Node {
	node := c.node(number)
	node.ProviderID = strings.ReplaceAll(providerID, "*", node.SystemUUID)
	return node
}

// expect compares one round's verdicts, each with its evidence, and returns the first message.
func (c cloud) expect(want string, asked ...*nodes.Node) string {
	c.t.Helper()
	findings := c.Look(asked...)
	var got []string
	for _, finding := range findings {
		got = append(got, string(finding.Verdict)+string(finding.Evidence))
	}
	if strings.Join(got, " ") != want {
		c.t.Errorf("got %s, want %s: %+v", got, want, findings)
	}
	return findings[0].Message
}

func mentions(t *testing.T, message, want string) {
	t.Helper()
	if !strings.Contains(message, want) {
		t.Errorf("%q does not mention %q", message, want)
	}
}

func TestEveryFormOfProviderID(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	for _, form := range []string{"openstack:///*", "openstack://RegionOne/*", "openstack://*", "/*"} {
		c.expect("Running GoneAbsent", c.nodeWith(1, form), c.nodeWith(9, form))
	}
	c.expect("Running", c.nodeWith(1, "openstack:///"+strings.ToUpper(c.node(1).SystemUUID)))

	calls := c.Fleet.Calls()
	for _, form := range []string{"openstack://", "openstack:///detail", "openstack:///*/../x", "openstack:///*?a=b", "openstack://a/b/*"} {
		mentions(t, c.expect("Unknown", c.nodeWith(1, form)), "expected openstack:///")
	}
	c.expect("NotMine NotMine", c.nodeWith(1, "/us-east-1a/i-0abc"), c.nodeWith(1, "proxmox://*"))
	if c.Fleet.Calls() != calls {
		t.Error("made a call for an unusable id")
	}
}

func TestTalosIDsNeedNoMatchBy(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	renamed := c.nodeWith(1, "talos://openstack/10.0.0.1")
	renamed.Name = "talos-x7k"
	c.expect("Running GonePresumed", renamed, c.nodeWith(9, "talos://openstack/10.0.0.9"))
}

func TestServersThatStillExistAreKept(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{}, v1alpha1.MatchBySystemUUID)
	for _, test := range []struct {
		status, task, want string
		off                bool
	}{
		{"SHUTOFF", "", "Stopped", true},
		{"SHELVED_OFFLOADED", "", "Stopped", true},
		{"SHELVED_OFFLOADED", "unshelving", "Stopped", false},
		{"SUSPENDED", "", "Stopped", false},
		{"SOFT_DELETED", "", "Stopped", false},
		{"MIGRATING", "migrating", "Running", false},
		{"REBUILD", "rebuilding", "Running", false},
		{"ERROR", "", "Running", false},
		{"UNKNOWN", "", "Running", false},
	} {
		c.double.SetQuirks(quirks{Status: map[int]string{1: test.status}, Task: map[int]string{1: test.task}})
		c.expect(test.want+" "+test.want+" GoneAbsent", c.node(1), c.nodeWith(1, ""), c.node(9))
		if got := c.Look(c.node(1))[0]; got.PoweredOff != test.off {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestDeletedProvesNoMoreThanNotFound(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{}, v1alpha1.MatchBySystemUUID)
	c.Fleet.SetState(1, doubles.Terminated)
	c.expect("GoneAbsent", c.node(1))
	c.expect("GoneAbsent", c.nodeWith(1, ""))
}

func TestAUUIDThatTheListMissesIsReadAsAnID(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{}, v1alpha1.MatchBySystemUUID)
	c.put(2, "")
	c.put(3, "")
	c.put(4, "cell2")
	c.double.SetQuirks(quirks{PageSize: 1, DownCell: "cell2", Status: map[int]string{2: "SOFT_DELETED", 3: "SOFT_DELETED"}})
	swapped := c.nodeWith(3, "")
	swapped.SystemUUID = infra.ByteOrders(swapped.SystemUUID)[1]
	c.expect("Running Stopped Stopped Unknown GoneAbsent", c.nodeWith(1, ""), c.nodeWith(2, ""), swapped, c.nodeWith(4, ""), c.nodeWith(9, ""))
}

func TestManyIDsCostFewPagesAndOutliveAFailedList(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	var asked []*nodes.Node
	for number := 100; number < 400; number++ {
		if c.put(number, ""); number >= 350 {
			asked = append(asked, c.node(number))
		}
	}
	c.double.SetQuirks(quirks{PageSize: 2})
	c.expect("Running", c.node(1))
	for _, fault := range []doubles.Fault{doubles.None, doubles.FailedPage} {
		c.Fleet.SetFault(fault)
		before := c.Fleet.Calls()
		if c.expect(strings.Repeat("Running ", 49)+"Running", asked...); c.Fleet.Calls()-before != 52 {
			t.Errorf("%q: %d calls", fault, c.Fleet.Calls()-before)
		}
	}
}

func TestNeutronIsNamedAndNotHammered(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	asked := []*nodes.Node{c.node(9)}
	c.double.SetQuirks(quirks{NeutronDown: true})
	c.expect("GoneAbsent", asked...)
	mentions(t, c.expect("Unknown", c.node(1)), "Neutron")
	for number := 100; number < 300; number++ {
		c.put(number, "")
		asked = append(asked, c.node(number))
	}
	if c.Look(asked...); c.Fleet.Calls() > 2*maxFailedReads {
		t.Errorf("%d calls", c.Fleet.Calls())
	}
}

func TestServerRebuiltFromItsDiskIsFoundByTheNewID(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	stale, annotated := c.node(9), c.node(9)
	annotated.ProviderID = c.node(1).ProviderID
	c.expect("GoneAbsent Running", stale, annotated)
}

func TestDownCellIsUnknownByIDWhileOtherServersAreAnswered(t *testing.T) {
	for _, minor := range []int{100, 79, 60} {
		c := newCloud(t, v1alpha1.OpenStackSource{})
		c.put(2, "cell2")
		c.double.SetQuirks(quirks{DownCell: "cell2", NewestMinor: minor})
		asked, want := []*nodes.Node{c.node(2), c.node(1), c.node(9)}, "Unknown Running GoneAbsent"
		c.expect(want, asked...)

		for number := 100; len(asked) <= maxSingleReads; number++ {
			c.put(number, "")
			asked, want = append(asked, c.node(number)), want+" Running"
		}
		c.expect(want, asked...)
	}
}

func TestMissInAListCountsOnlyIfADownCellWouldShow(t *testing.T) {
	for _, key := range []v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress} {
		for why, quirks := range map[string]quirks{
			"cell is down, so":   {},
			"microversion 2.69":  {NewestMinor: 60},
			"more than one page": {PageSize: 1},
			"does not end":       {PageSize: 1, IgnoreMarker: true},
		} {
			c := newCloud(t, v1alpha1.OpenStackSource{}, key)
			c.put(2, "cell2")
			quirks.DownCell = "cell2"
			c.double.SetQuirks(quirks)
			mentions(t, c.expect("Unknown Running GoneAbsent", c.nodeWith(2, ""), c.nodeWith(1, ""), c.node(9)), why)
		}
	}
}

func TestNodeNamedAfterTheHostNameIsFound(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{}, v1alpha1.MatchByName)
	machine := doubles.NewMachine(1)
	machine.Name = "Prod Worker_1.a (new)"
	c.Fleet.Put(machine)
	sanitised, chosen := c.nodeWith(1, ""), c.nodeWith(1, "")
	sanitised.Name, chosen.Name = "prod-worker-1-a-new.novalocal", "host-1"
	c.expect("Running Running GonePresumed", sanitised, chosen, c.nodeWith(9, ""))
}

func TestRegions(t *testing.T) {
	const first, second = openstackdouble.Region, openstackdouble.SecondRegion
	c := newCloud(t, v1alpha1.OpenStackSource{})
	c.put(2, second)
	c.expect("Running GoneAbsent", c.nodeWith(2, "openstack://RegionTwo/*"), c.nodeWith(9, "openstack://RegionTwo/*"))
	mentions(t, c.expect("Unknown", c.nodeWith(1, "openstack://Elsewhere/*")), "only in RegionOne, RegionTwo")
	own, _ := c.Source.Claim(c.node(1))
	if other, _ := c.Source.Claim(c.nodeWith(2, "openstack://RegionTwo/*")); own.Scope != first || other.Scope != second {
		t.Errorf("the scopes are %q and %q", own.Scope, other.Scope)
	}

	secret := c.double.Secret()
	secret["cloud.conf"] = append(secret["cloud.conf"], "region=\n"...)
	if err := c.Connect(secret); err != nil {
		t.Fatal(err)
	}
	c.expect("Running Running GoneAbsent", c.node(1), c.node(2), c.node(9))

	c = newCloud(t, v1alpha1.OpenStackSource{Regions: []string{second, first}}, v1alpha1.MatchByName)
	c.put(2, second)
	c.expect("Running Running GoneAbsent NotMine", c.node(2), c.nodeWith(2, ""), c.node(9), c.nodeWith(9, "openstack://Elsewhere/*"))
	c.double.SetQuirks(quirks{DownRegion: second})
	c.expect("Unknown Unknown Running GoneAbsent", c.node(2), c.nodeWith(2, ""), c.node(1), c.nodeWith(9, "openstack://RegionOne/*"))
}

func TestKeystone404IsNoMiss(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	c.expect("Running", c.node(1))
	c.double.RevokeTokens()
	c.double.SetQuirks(quirks{KeystoneStatus: http.StatusNotFound})
	mentions(t, c.expect("Unknown Unknown", c.node(1), c.node(9)), "404 from Keystone")
	c.double.SetQuirks(quirks{})
	c.expect("Running GoneAbsent", c.node(1), c.node(9))
}

func TestOnlyNovasOwn404ForThatServerIsAMiss(t *testing.T) {
	for body, want := range map[string]bool{
		`{"itemNotFound": {"code": 404, "message": "Instance abc could not be found."}}`: true,
		`{"itemNotFound": {"code": 404, "message": "The resource could not be found."}}`: false,
		`{"error": {"code": 404, "message": "Could not find project: abc."}}`:            false,
		`abc not found`: false,
	} {
		if saysNotFound([]byte(body), "abc") != want {
			t.Errorf("%s: want %t", body, want)
		}
	}
}

func TestTokenIsKeptUntilRevokedOrNearItsEnd(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	for i, step := range []func(){func() {}, c.double.RevokeTokens, func() { c.Clock.Step(58 * time.Minute) }} {
		c.expect("Running", c.node(1))
		step()
		c.expect("Running GoneAbsent", c.node(1), c.node(9))
		if got := c.double.Logins(); got != i+1 {
			t.Errorf("step %d: %d logins", i, got)
		}
	}
}

func TestRefusedPasswordIsNotTriedAgainAtOnce(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{})
	if err := c.connect("cloud.conf", "[Global]\nauth-url={url}\nuser-id={userID}\npassword=not-yet\ntenant-id={projectID}"); err != nil {
		t.Fatal(err)
	}
	c.expect("Unknown Unknown", c.node(1), c.node(9))
	c.double.SetQuirks(quirks{Password: "not-yet"})
	mentions(t, c.expect("Unknown", c.node(1)), "refused")
	if got := c.double.Logins(); got != 1 {
		t.Errorf("%d logins, want 1", got)
	}
	c.Clock.Step(connect.PasswordPause)
	c.expect("Running GoneAbsent", c.node(1), c.node(9))
}

func TestAPasswordThatACommentCutsShortIsNamedAsTheCause(t *testing.T) {
	for written, want := range map[string]string{"hunter#2": "starts a comment in the middle of password", "hunter # 2": "it may be wrong", `"hunter#2"`: "is \"ACTIVE\""} {
		c := newCloud(t, v1alpha1.OpenStackSource{})
		c.double.SetQuirks(quirks{Password: "hunter#2"})
		if err := c.connect("cloud.conf", "[Global]\nauth-url={url}\nuser-id={userID}\npassword="+written+"\ntenant-id={projectID}"); err != nil {
			t.Fatal(err)
		}
		mentions(t, c.Look(c.node(1))[0].Message, want)
	}
}

func TestCredentialOfAnotherProjectIsRefused(t *testing.T) {
	c := newCloud(t, v1alpha1.OpenStackSource{ProjectID: "other"})
	mentions(t, c.expect("Unknown", c.node(9)), "not other")
	c = newCloud(t, v1alpha1.OpenStackSource{ProjectID: openstackdouble.ProjectID})
	c.expect("GoneAbsent", c.node(9))
}

func FuzzParse(f *testing.F) {
	for _, prefix := range []string{"openstack:///", "openstack://r/", "openstack://", "/", "openstack://a/../"} {
		f.Add(prefix + doubles.NewMachine(1).UUID)
	}
	p := &provider{}
	f.Fuzz(func(t *testing.T, providerID string) {
		id, err := p.Parse(providerID)
		if err != nil {
			if errors.Is(err, infra.ErrNotMine) == strings.HasPrefix(providerID, scheme) {
				t.Errorf("got %v", err)
			}
			return
		}
		if _, server := splitID(id.Key); len(server) != 36 || strings.Trim(server, "0123456789abcdef-") != "" {
			t.Errorf("%q would go into a URL", server)
		}
		if again, err := p.Parse(id.Key); err != nil || again != id {
			t.Errorf("%+v reads back as %+v, %v", id, again, err)
		}
	})
}
