package webhook

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/webhookdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const running, gone, unknown = v1alpha1.VerdictRunning, v1alpha1.VerdictGone, v1alpha1.VerdictUnknown

func TestMain(m *testing.M) {
	loopback.Isolate()
	m.Run()
}

func inventory(scope string, morePrefixes ...string) conformance.Target {
	spec := v1alpha1.WebhookSource{Scope: scope, ProviderIDPrefixes: append(morePrefixes, webhookdouble.Prefix)}
	return conformance.Target{
		Traits:     Traits(),
		Start:      func(fleet *doubles.Fleet) doubles.Double { return webhookdouble.Start(fleet) },
		New:        func(env *connect.Env) (infra.Provider, error) { return New(spec, env) },
		Tombstones: true,
		MaxCalls:   10,
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, inventory("")) }

// answering connects to a server whose replies have those fields. It speaks v1 unless they say otherwise.
func answering(t *testing.T, fields func() string, matchBy ...v1alpha1.MatchKey) *conformance.Rig {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"apiVersion":%q,%s}`, apiVersion, fields())
	}))
	t.Cleanup(server.Close)
	rig := conformance.NewRig(t, inventory(""))
	if err := rig.Connect(map[string][]byte{"endpoint": []byte(server.URL + "/nodes/"), "token": []byte("some-token")}, matchBy...); err != nil {
		t.Fatal(err)
	}
	return rig
}

func TestOnlyOneExplicitResultMakesAMachineAbsent(t *testing.T) {
	var results string
	rig := answering(t, func() string {
		return strings.ReplaceAll(`"results":[`+results+`{"providerID":"inventory://2","outcome":"Absent"}]`, "OURS", `"providerID":"inventory://1"`)
	})
	for name, c := range map[string]struct {
		results string
		want    v1alpha1.Verdict
	}{
		"absent":                  {`{OURS,"outcome":"Absent","newField":1},`, gone},
		"found, with no state":    {`{OURS,"outcome":"Found","machine":{OURS}},`, running},
		"found, another UUID":     {`{OURS,"outcome":"Found","machine":{OURS,"systemUUID":"5f1c09aa-b2e4-4710-87c3-00000000ffff"}},`, running},
		"left out":                {``, unknown},
		"no outcome":              {`{OURS},`, unknown},
		"an outcome not in v1":    {`{OURS,"outcome":"Missing"},`, unknown},
		"unknown":                 {`{OURS,"outcome":"Unknown","message":"vCenter is down"},`, unknown},
		"found with no machine":   {`{OURS,"outcome":"Found"},`, unknown},
		"absent with a machine":   {`{OURS,"outcome":"Absent","machine":{OURS}},`, unknown},
		"another machine's grave": {`{OURS,"outcome":"Found","machine":{"providerID":"inventory://3","state":"Terminated"}},`, unknown},
		"found and absent":        {`{OURS,"outcome":"Found","machine":{OURS}},{OURS,"outcome":"Absent"},`, unknown},
	} {
		results = c.results
		if got := rig.Look(rig.Node(doubles.NewMachine(1)), rig.Node(doubles.NewMachine(2))); got[0].Verdict != c.want || got[1].Verdict != gone {
			t.Errorf("%s: got %+v, want %s and Gone", name, got, c.want)
		}
	}
}

func TestAMissInAListCountsOnlyIfNothingCouldHideTheMachine(t *testing.T) {
	const name, address, uuid = v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID
	only := func(fields string) string {
		return `"complete":true,"machines":[{"providerID":"x://1",` + fields + `}]`
	}
	for _, c := range []struct {
		reply string
		key   v1alpha1.MatchKey
		want  v1alpha1.Verdict
	}{
		{`"machines":[],"complete":true`, name, gone},
		{`"machines":[]`, name, unknown},
		{`"complete":true`, name, unknown},
		{`"machines":[],"complete":true,"apiVersion":"webhook.nodecleanup.dev/v2"`, name, unknown},
		{`"machines":[],"complete":true,"nextPageToken":"2"`, name, unknown},
		{`"machines":[],"nextPageToken":"again"`, name, unknown},
		{`"machines":[{"names":[]}],"complete":true`, name, unknown},
		{`"machines":[{"providerID":"x://1","names":["vm-1"]}]`, name, running},
		{only(`"names":["other"]`), name, gone},
		{only(`"addresses":[]`), name, unknown},
		{only(`"state":"Terminated"`), name, gone},
		{only(`"state":"Off"`), address, unknown},
		{only(`"addresses":[]`), address, gone},
		{only(`"addresses":["dhcp"]`), address, unknown},
		{only(`"addresses":["10.0.0.1/24"]`), address, running},
		{only(`"addresses":["10.0.0.0/24"]`), address, running},
		{only(`"addresses":["10.0.0.2/24"]`), address, gone},
		{only(`"names":[]`), uuid, unknown},
		{only(`"systemUUID":""`), uuid, gone},
		{only(`"systemUUID":"vm-1042"`), uuid, unknown},
	} {
		rig := answering(t, func() string { return c.reply }, c.key)
		node := rig.Node(doubles.NewMachine(1))
		node.ProviderID = ""
		if got := rig.Look(node)[0]; got.Verdict != c.want {
			t.Errorf("%s by %s: got %+v, want %s", c.reply, c.key, got, c.want)
		}
	}
}

func TestAListWithNoEndIsAnError(t *testing.T) {
	pages := 0
	rig := answering(t, func() string {
		pages++
		return fmt.Sprintf(`"machines":[],"nextPageToken":"%d"`, pages)
	}, v1alpha1.MatchByName)
	if got := rig.Look(&nodes.Node{Name: "n"})[0]; got.Verdict != unknown || pages != maxPages {
		t.Errorf("got %+v after %d pages", got, pages)
	}
}

func TestScopeIsSentAndNodesMayShareAnID(t *testing.T) {
	rig := conformance.NewRig(t, inventory("north"), v1alpha1.MatchByName)
	north, south := doubles.NewMachine(1), doubles.NewMachine(2)
	north.Place, south.Place = "north", "south"
	rig.Fleet.Put(north, south)
	got := rig.Look(rig.Node(north), rig.Node(south), rig.Node(north), &nodes.Node{Name: south.Name})
	for i, want := range []v1alpha1.Verdict{running, gone, running, gone} {
		if got[i].Verdict != want {
			t.Errorf("Node %d: got %+v, want %s", i, got[i], want)
		}
	}
}

func TestEachPrefixNeedsAWitnessOfItsOwn(t *testing.T) {
	rig := conformance.NewRig(t, inventory("", "maas://", "maas://lab/"))
	for id, scope := range map[string]string{"maas://4y3h7n": "maas://", "maas://lab/4y3h7n": "maas://lab/", "maas://": ""} {
		if claim, mine := rig.Source.Claim(&nodes.Node{ProviderID: id}); !mine || claim.Scope != scope || (claim.Problem != "") != (scope == "") {
			t.Errorf("%s: got %+v", id, claim)
		}
	}
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	rig := conformance.NewRig(t, inventory(""))
	for _, c := range [][3]string{
		{"url", "", "url (or endpoint) and token"},
		{"url", "inventory.example.com", "https://"},
		{"token", "Bearer hunter22", `no "Bearer"`},
		{"ca.crt", "hunter22", "no PEM certificate"},
	} {
		secret := rig.Double.Secret()
		secret[c[0]] = []byte(c[1])
		if err := rig.Connect(secret); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
	if _, err := inventory("", "k3s://").New(rig.Env); err == nil || !strings.Contains(err.Error(), "matchBy") {
		t.Errorf("k3s:// as a prefix: got %v", err)
	}
}

func TestTheTokenIsNotSentToAnUntrustedServer(t *testing.T) {
	rig := conformance.NewRig(t, inventory(""))
	secret := rig.Double.Secret()
	delete(secret, "ca.crt")
	err := rig.Connect(secret)
	if got := rig.Look(rig.Node(doubles.NewMachine(1)))[0]; err != nil || !strings.Contains(got.Message, "certificate") || rig.Fleet.Calls() != 0 {
		t.Errorf("got %+v, %v, in %d calls", got, err, rig.Fleet.Calls())
	}
}

func FuzzAnIDSurvivesJSON(f *testing.F) {
	f.Add(`x://a "b" <c>`)
	f.Add("x://\xff")
	f.Fuzz(func(t *testing.T, providerID string) {
		id, err := (&provider{prefixes: []string{"x://"}}).Parse(providerID)
		if err != nil {
			return
		}
		var received string
		sent, _ := json.Marshal(id.Key)
		if err := json.Unmarshal(sent, &received); err != nil || received != providerID {
			t.Errorf("%q arrives as %q, %v", providerID, received, err)
		}
	})
}

func FuzzNoMissWithoutTheWordAbsent(f *testing.F) {
	f.Add(`{"results":[{"providerID":"x://1","outcome":"Absent"}]}`)
	f.Add(`{"results":[{"providerID":"x://1","outcome":"Found","machine":{"providerID":"x://1","addresses":["10.0.0.1/8"],"systemUUID":""}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		var reply lookupReply
		if json.Unmarshal([]byte(body), &reply) != nil {
			return
		}
		got := reply.lookups([]infra.ID{{Key: "x://1"}})[0]
		if got.Machine == nil && got.Err == nil && !strings.Contains(fmt.Sprint(reply.Results), "x://1 Absent <nil>") {
			t.Errorf("a miss from %s", body)
		}
	})
}
