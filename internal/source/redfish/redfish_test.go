package redfish

import (
	"slices"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
)

func TestOnlyOffIsOff(t *testing.T) {
	r := newRig(t)
	s := r.silent()
	for _, test := range []struct {
		power  any
		want   existence.State
		detail string
	}{
		{"On", existence.StateRunning, "says On"},
		{"Off", existence.StateOff, "says Off"},
		{"PoweringOn", existence.StateRunning, "says PoweringOn"},
		{"PoweringOff", existence.StateExists, "says PoweringOff"},
		{"Paused", existence.StateExists, "says Paused"},
		{"off", existence.StateNoOpinion, `the unknown PowerState "off"`},
		{r.site.Password(), existence.StateNoOpinion, `the unknown PowerState "[redacted]"`},
		{nil, existence.StateNoOpinion, "it gives no PowerState"},
		{0, existence.StateNoOpinion, "is not Redfish"},
	} {
		r.bmcOf(s).SetQuirks(with("PowerState", test.power))
		got := r.observe(s)
		r.expect(got, test.want, test.detail)
		if got.By != existence.ByRememberedID {
			t.Errorf("%v is not by the remembered id", test.power)
		}
	}
}

func TestTheUUIDIsCheckedAtEachRead(t *testing.T) {
	r := newRig(t)
	s := r.silent()
	r.fleet.SetState(s.Number, doubles.Off)
	r.bmcOf(s).SetQuirks(redfishdouble.Quirks{SwappedUUID: true})
	r.expect(r.observe(s), existence.StateOff, "says Off")
	r.bmcOf(s).SetQuirks(with("UUID", doubles.NewMachine(99).UUID))
	r.expect(r.observe(s), existence.StateNoOpinion, "has another UUID")
	r.bmcOf(s).SetQuirks(with("UUID", nil))
	r.expect(r.observe(s), existence.StateNoOpinion, "gives no UUID")
}

func TestEachNodeIsTiedToItsOwnSystemOfAChassis(t *testing.T) {
	for name, quirks := range map[string]redfishdouble.Quirks{
		"plain":      {},
		"an old iLO": {TrailingSlash: true},
		"in pages":   {PageSize: 2},
		"swapped":    {SwappedUUID: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first, second, third := r.add(), r.add(), r.add()
			chassis := r.site.Add(first.Number, second.Number, third.Number)
			chassis.SetQuirks(quirks)
			r.start()
			r.tie(first, second, third)
			if want := chassis.URL() + redfishdouble.SystemPath(third.Number); third.known.Machine != want {
				t.Errorf("got %s, want %s", third.known.Machine, want)
			}

			r.fleet.SetState(second.Number, doubles.Off)
			r.fleet.Remove(first.Number)
			got := r.source.Observe(t.Context(), r.request(first, second, third))
			r.expect(got[0], existence.StateNoOpinion, "HTTP 404")
			r.expect(got[1], existence.StateOff, "says Off")
			r.expect(got[2], existence.StateRunning, "says On")
			if traffic := chassis.Traffic(); traffic.Writes > 0 || traffic.FailedLogins > 0 {
				t.Errorf("got %+v", traffic)
			}
		})
	}
}

func TestOnlyOnTiesABMC(t *testing.T) {
	r := newRig(t)
	s := r.add()
	r.start()
	for _, power := range []string{"Off", "PoweringOn", "PoweringOff", "Paused", "Dozing"} {
		r.bmcOf(s).SetQuirks(with("PowerState", power))
		r.expectNoTie(s, power)
	}
}

func TestAUUIDThatIsNotOneServersTiesNothing(t *testing.T) {
	for _, uuid := range []string{
		"ffffffff-ffff-ffff-ffff-ffffffffffff",
		"00020003-0004-0005-0006-000700080009",
		// The kubelet reports the machine-id where the firmware has no UUID.
		"5f1c09aab2e4471087c3000000000001",
	} {
		r := newRig(t)
		s := r.add()
		s.node.SystemUUID = uuid
		r.bmcOf(s).SetQuirks(with("UUID", uuid))
		r.start()
		r.expectNoTie(s, "a placeholder, or is not from the firmware")
	}
}

func TestAUUIDThatTwoBMCsHaveTiesNothingEvenWhileOneIsDown(t *testing.T) {
	r := newRig(t)
	s, twin := r.add(), r.add()
	r.bmcOf(twin).SetQuirks(with("UUID", s.UUID))
	r.start()
	r.expectNoTie(s, "2 systems have the Node's UUID")
	r.fleet.Remove(twin.Number)
	r.expectNoTie(s, "2 systems have the Node's UUID")
}

func TestAUUIDThatTwoNodesHaveTiesNothingUnlessTheServerWasReinstalled(t *testing.T) {
	r := newRig(t)
	s := r.add()
	other := &nodes.Node{Name: "other", UID: "other", SystemUUID: s.UUID, Health: nodes.Silent}
	r.cluster = append(r.cluster, other)
	r.start()
	r.expectNoTie(s, "another Node has the same systemUUID")

	other.Addresses = s.node.Addresses
	r.tie(s)

	other.Health = nodes.Ready
	r.expectNoTie(s, "another Node has the same systemUUID")
	other.Addresses = nil
	s.node.Health = nodes.Silent
	r.fleet.SetState(s.Number, doubles.Off)
	r.expect(r.observe(s), existence.StateHalted, "says Off, but another Node has the same systemUUID")
}

func TestABMCThatWasNeverTiedCanOnlyKeepANode(t *testing.T) {
	r := newRig(t)
	s := r.add()
	s.node.Health = nodes.Silent
	r.start()
	r.expect(r.observe(s), existence.StateRunning, "says On")
	r.fleet.SetState(s.Number, doubles.Off)
	r.expect(r.observe(s), existence.StateHalted, "says Off, but was not tied")
	r.fleet.Remove(s.Number)
	r.expect(r.observe(s), existence.StateNoOpinion, "the call failed")
}

func TestARememberedBMCThatHasLeftTheListIsNotCalled(t *testing.T) {
	r := newRig(t)
	s := r.silent()
	old, moved := r.bmcOf(s), r.site.Add(s.Number)
	before := old.Traffic()
	secret := r.listOf(moved.URL())
	secret["ca.crt"] = r.site.CA()
	r.source = r.open(secret)
	r.expect(r.observe(s), existence.StateRunning, moved.Address()+" says On")
	if old.Traffic() != before {
		t.Errorf("got %+v", old.Traffic())
	}
}

func TestANodeCostsNoCallToTheBMCsOfOtherReadyNodes(t *testing.T) {
	r := newRig(t)
	s, other, spare, virtual := r.add(), r.add(), r.add(), r.add()
	r.fleet.Remove(virtual.Number)
	spare.node.Health = nodes.Silent
	r.start()
	expectCalls := func(when string, want ...int) {
		t.Helper()
		got := []int{r.bmcOf(s).Traffic().Requests, r.bmcOf(other).Traffic().Requests, r.bmcOf(spare).Traffic().Requests}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v calls, want %v", when, got, want)
		}
	}
	r.tie(s)
	expectCalls("at the start", 2, 2, 2)
	r.tie(s)
	expectCalls("after a reboot", 4, 2, 2)
	r.observe(s)
	expectCalls("after a check", 5, 2, 2)
	r.expectNoTie(virtual, "no BMC has the Node's UUID")
	expectCalls("after a search for a new UUID", 5, 2, 4)
	r.observe(virtual)
	expectCalls("after a check of that Node", 5, 2, 4)
	r.pass(listingTTL)
	r.tie(s)
	expectCalls("an hour later", 7, 4, 6)
}

func TestASecretIsReadHoweverItWasSaved(t *testing.T) {
	r := newRig(t)
	s := r.add()
	conformance.AsPeopleSaveIt(t, r.site.Secret(), func(t *testing.T, saved map[string][]byte) {
		r.t = t
		r.source = r.open(saved)
		r.tie(s)
	})
}
