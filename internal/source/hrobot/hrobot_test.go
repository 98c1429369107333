package hrobot

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hrobotdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	m.Run()
}

var robot = conformance.Target{
	Traits:   Traits(),
	Start:    func(fleet *doubles.Fleet) doubles.Double { return hrobotdouble.Start(fleet) },
	New:      func(env *connect.Env) (infra.Provider, error) { return New(v1alpha1.HRobotSource{}, env) },
	MaxCalls: 1,
}

func TestConformance(t *testing.T) { conformance.Run(t, robot) }

func TestTheNumberDecidesInBothFormsOfID(t *testing.T) {
	rig := conformance.NewRig(t, robot)
	cancelled := doubles.NewMachine(8)
	cancelled.State = doubles.Halted
	rig.Fleet.Put(doubles.NewMachine(7), cancelled)
	for id, want := range map[string]v1alpha1.Verdict{
		"hrobot://7": v1alpha1.VerdictRunning, "hcloud://bm-7": v1alpha1.VerdictRunning, "hrobot://007": v1alpha1.VerdictRunning, "hrobot://8": v1alpha1.VerdictRunning,
		"hrobot://9": v1alpha1.VerdictGone, "hcloud://bm-9": v1alpha1.VerdictGone, "hcloud://7": v1alpha1.VerdictNotMine,
		"hrobot://": v1alpha1.VerdictUnknown, "hcloud://bm-0": v1alpha1.VerdictUnknown, "hrobot://7/cancellation": v1alpha1.VerdictUnknown,
	} {
		if got := rig.LookDirect(&nodes.Node{Name: "unlike-any-server", ProviderID: id})[0]; got.Verdict != want {
			t.Errorf("%s: got %+v, want %s", id, got, want)
		}
	}
}

func TestOneFailedLoginStopsEverySourceOfThatSecret(t *testing.T) {
	rig := conformance.NewRig(t, robot)
	rig.Double.Rotate()
	rig.Fleet.SetLatency(50 * time.Millisecond)
	var policies sync.WaitGroup
	for range 8 {
		source, err := robot.New(rig.Env)
		if err != nil {
			t.Fatal(err)
		}
		policies.Go(func() {
			if _, err := source.List(t.Context(), infra.ByName); err == nil {
				t.Error("listed with a revoked password")
			}
		})
	}
	policies.Wait()
	rig.Clock.Step(24 * time.Hour)
	if got := rig.Look(rig.Node(doubles.NewMachine(1)))[0]; got.Verdict != v1alpha1.VerdictUnknown || !strings.Contains(got.Message, "until the Secret changes") {
		t.Errorf("a day later: got %+v", got)
	}
	if failed := rig.Double.(*hrobotdouble.Double).FailedLogins(); failed != 1 {
		t.Errorf("%d failed logins, want 1", failed)
	}
}

func TestTwoThirdsOfTheQuotaAreLeftToOthers(t *testing.T) {
	rig := conformance.NewRig(t, robot)
	dead := rig.Node(doubles.NewMachine(1))
	for range 66 {
		conformance.Expect(t, "within our share", rig.Look(dead)[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
	}
	conformance.Expect(t, "past our share", rig.Look(dead)[0], v1alpha1.VerdictUnknown, "")
	rig.Clock.Step(time.Minute)
	conformance.Expect(t, "a minute later", rig.Look(dead)[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
}

func TestAMissNeedsRobotsOwnWordInTheListAndInADirectRead(t *testing.T) {
	const noServer, noRoute = `{"error":{"code":"SERVER_NOT_FOUND"}}`, `{"error":{"code":"NOT_FOUND"}}`
	for _, c := range []struct {
		list, one string
		want      v1alpha1.Verdict
	}{
		{`[]`, noServer, v1alpha1.VerdictGone},
		{noServer, noServer, v1alpha1.VerdictGone},
		{`[]`, `{"server":{"server_number":1,"status":"ready"}}`, v1alpha1.VerdictRunning},
		{`[]`, `{"server":{"server_number":2}}`, v1alpha1.VerdictUnknown},
		{`[]`, noRoute, v1alpha1.VerdictUnknown},
		{noRoute, noServer, v1alpha1.VerdictUnknown},
		{`null`, noServer, v1alpha1.VerdictUnknown},
		{`[{}]`, noServer, v1alpha1.VerdictUnknown},
	} {
		webservice := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := map[string]string{"/server": c.list, "/server/1": c.one}[r.URL.Path]
			if strings.Contains(body, "error") {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, body)
		}))
		rig := conformance.NewRig(t, robot)
		err := rig.Connect(map[string][]byte{"ROBOT_USER": []byte("user"), "ROBOT_PASSWORD": []byte("pass word"), "endpoint": []byte(webservice.URL)})
		if got := rig.LookDirect(rig.Node(doubles.NewMachine(1)))[0]; err != nil || got.Verdict != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
		webservice.Close()
	}
}

func TestThePasswordIsNotSentToHcloudsEndpoint(t *testing.T) {
	client, err := newAPI(&connect.Env{Gate: &connect.Gate{}, Dial: loopback.Dial, Secret: &connect.Secret{Data: map[string][]byte{
		"robot-user": []byte("user"), "robot-password": []byte("password"), "token": []byte("token"), "endpoint": []byte("http://127.0.0.1:1/v1"),
	}}})
	if err != nil || client.endpoint != defaultEndpoint {
		t.Errorf("got %+v, %v", client, err)
	}
}

func TestAServerHasItsAdditionalAddressesAndSubnets(t *testing.T) {
	var e entry
	err := json.Unmarshal([]byte(`{"server":{"server_ip":null,"server_ipv6_net":"2001:db8:1::","ip":["192.0.2.9"],
		"subnet":[{"ip":"198.51.100.8","mask":"29"},{"ip":"203.0.113.0","mask":28}]}}`), &e)
	if got := fmt.Sprint(e.machine().Addresses); err != nil || got != "[2001:db8:1::/64 192.0.2.9/32 198.51.100.8/29 203.0.113.0/28]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("hrobot://321")
	f.Add("hcloud://bm-0321")
	canonical := regexp.MustCompile(`^hrobot://[1-9]\d*$`)
	f.Fuzz(func(t *testing.T, providerID string) {
		if id, err := (provider{}).Parse(providerID); err == nil && !canonical.MatchString(id.Key) {
			t.Errorf("%q gave %q", providerID, id.Key)
		}
	})
}

func TestAServerUnderAnotherNameKeepsItsNodeAndSaysSo(t *testing.T) {
	rig := conformance.NewRig(t, robot)
	reused := doubles.NewMachine(7)
	reused.Name = "mail"
	rig.Fleet.Put(reused, doubles.NewMachine(8))
	got := rig.Look(rig.Node(doubles.NewMachine(7)), rig.Node(doubles.NewMachine(8)))
	if got[0].Verdict != v1alpha1.VerdictRunning || !strings.Contains(got[0].Message, `under the name "mail"; if it`) || strings.Contains(got[1].Message, "name") {
		t.Errorf("got %+v", got)
	}
}
