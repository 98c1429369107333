package azure

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/google/go-cmp/cmp"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/azuredouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const (
	running = v1alpha1.VerdictRunning
	stopped = v1alpha1.VerdictStopped
	gone    = v1alpha1.VerdictGone
	unknown = v1alpha1.VerdictUnknown
	absent  = v1alpha1.EvidenceAbsent
)

var everyKindOfVM = []string{"pool", azuredouble.Standalone, azuredouble.Flexible}

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func target(spec v1alpha1.AzureSource) conformance.Target {
	return conformance.Target{
		Traits:   Traits(),
		Start:    func(fleet *doubles.Fleet) doubles.Double { return azuredouble.Start(fleet) },
		New:      func(env *connect.Env) (infra.Provider, error) { return New(spec, env) },
		MaxCalls: 5000/azuredouble.PageSize + 1,
	}
}

type rig struct {
	*conformance.Rig
	azure *azuredouble.Double
}

func newRig(t *testing.T, matchBy ...v1alpha1.MatchKey) rig {
	r := conformance.NewRig(t, target(v1alpha1.AzureSource{}), matchBy...)
	return rig{r, r.Double.(*azuredouble.Double)}
}

// put adds count machines to a place, numbered from first, and returns their Nodes.
func (r rig) put(place string, first, count int, state doubles.State) (added []*nodes.Node) {
	for number := first; number < first+count; number++ {
		machine := doubles.NewMachine(number)
		machine.Place, machine.State = place, state
		r.Fleet.Put(machine)
		added = append(added, r.Node(machine))
	}
	return added
}

func (r rig) one(place string, number int, state doubles.State) *nodes.Node {
	return r.put(place, number, 1, state)[0]
}

// answer replies in the double's place to the paths that end like that.
func (r rig) answer(suffix string, reply http.HandlerFunc) {
	r.azure.Override(func(w http.ResponseWriter, request *http.Request) bool {
		mine := strings.HasSuffix(request.URL.Path, suffix)
		if mine {
			reply(w, request)
		}
		return mine
	})
}

func refusing(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { azuredouble.Refuse(w, status, code, "No.") }
}

func replying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
}

func withID(node *nodes.Node, providerID string) *nodes.Node {
	changed := *node
	changed.ProviderID = providerID
	return &changed
}

func expectUnknown(t *testing.T, got conformance.Finding, cause string) {
	t.Helper()
	if got.Verdict != unknown || !strings.Contains(got.Message, cause) {
		t.Errorf("got %s (%s), want Unknown because of %q", got.Verdict, got.Message, cause)
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target(v1alpha1.AzureSource{})) }

func TestEveryKindOfVMIsFoundByIDNameAndUUID(t *testing.T) {
	for _, place := range everyKindOfVM {
		t.Run(place, func(t *testing.T) {
			r := newRig(t)
			// The Flexible name of the first ends in decimal digits alone.
			asked := []*nodes.Node{r.one(place, 0x1234, doubles.Running), r.one(place, 0xabc, doubles.Off), r.one(place, 3, doubles.Terminated)}
			check := func(how string, evidence v1alpha1.Evidence) {
				got := r.Look(asked...)
				conformance.Expect(t, how, got[0], running, "")
				conformance.Expect(t, how, got[1], stopped, "")
				conformance.Expect(t, how, got[2], gone, evidence)
			}
			check("by id", absent)
			if calls := r.Fleet.Calls(); calls != len(asked) {
				t.Errorf("made %d calls for %d ids", calls, len(asked))
			}
			for key, evidence := range map[v1alpha1.MatchKey]v1alpha1.Evidence{v1alpha1.MatchByName: v1alpha1.EvidencePresumed, v1alpha1.MatchBySystemUUID: absent} {
				for _, node := range asked {
					node.ProviderID = ""
				}
				if err := r.Connect(r.Double.Secret(), key); err != nil {
					t.Fatal(err)
				}
				check(string(key), evidence)
			}
		})
	}
}

func TestTalosNodesAreMatchedByNameWithoutMatchBy(t *testing.T) {
	r := newRig(t)
	got := r.Look(withID(r.one("", 1, doubles.Running), "talos://azure/10.0.0.1"), withID(r.one("", 2, doubles.Terminated), "talos://azure/10.0.0.2"))
	conformance.Expect(t, "live", got[0], running, "")
	conformance.Expect(t, "deleted", got[1], gone, v1alpha1.EvidencePresumed)
}

func TestAnotherPoolCanWitnessAScaleSetDeletedWhole(t *testing.T) {
	r := newRig(t)
	dead, witness := r.put("batch", 100, 40, doubles.Terminated), r.one("system", 1, doubles.Running)
	got := r.Look(append(dead, witness)...)
	for _, finding := range append(got[:40:40], r.LookDirect(dead[0])...) {
		conformance.Expect(t, "member of the deleted set", finding, gone, absent)
	}
	conformance.Expect(t, "the other pool", got[40], running, "")
	if calls := r.Fleet.Calls(); calls != 3 {
		t.Errorf("made %d calls, want a list, a read and a direct read", calls)
	}
	ours, _ := r.Source.Claim(dead[0])
	theirs, _ := r.Source.Claim(witness)
	far, _ := r.Source.Claim(r.one("elsewhere/system", 2, doubles.Running))
	if !ours.ScopeInID || ours.Scope != theirs.Scope || ours.Scope == far.Scope {
		t.Errorf("want the group as the scope, got %+v, %+v and %+v", ours, theirs, far)
	}
}

func TestOnlyAMissingVMOrSetIsAMiss(t *testing.T) {
	for name, test := range map[string]struct {
		place string
		reply http.HandlerFunc
		cause string
	}{
		"group":                {"pool", refusing(404, "ResourceGroupNotFound"), "groups that exist"},
		"subscription":         {"pool", refusing(404, "SubscriptionNotFound"), "SubscriptionNotFound"},
		"inactive instance id": {"pool", refusing(400, "InvalidParameter"), "InvalidParameter"},
		"code with a 500":      {"pool", refusing(500, "NotFound"), "500"},
		"a VM has no parent":   {azuredouble.Standalone, refusing(404, "ParentResourceNotFound"), "Parent"},
		"empty 200":            {"pool", replying(""), "lacks"},
		"a gateway's JSON": {"pool", func(w http.ResponseWriter, _ *http.Request) {
			doubles.WriteJSON(w, 404, map[string]string{"code": "NotFound"})
		}, "no error of Azure's own"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.answer("77", test.reply)
			got := r.LookDirect(r.one(test.place, 77, doubles.Running), r.one(test.place, 2, doubles.Terminated))
			expectUnknown(t, got[0], test.cause)
			conformance.Expect(t, "deleted", got[1], gone, absent)
		})
	}
}

func TestVMIDTellsAReusedIDFromAGeneration1VM(t *testing.T) {
	r := newRig(t)
	swapped, replaced := r.one("", 1, doubles.Running), r.one("", 2, doubles.Running)
	swapped.SystemUUID = "AA091C5F-E4B2-1047-87C3-000000000001"
	replaced.SystemUUID = doubles.NewMachine(9).UUID
	unreadable := doubles.NewMachine(3)
	unreadable.UUID = ""
	r.Fleet.Put(unreadable)
	got := r.Look(swapped, replaced, r.Node(doubles.NewMachine(3)))
	conformance.Expect(t, "other byte order", got[0], running, "")
	conformance.Expect(t, "reused id", got[1], gone, absent)
	expectUnknown(t, got[2], "vmId")

	if err := r.Connect(r.Double.Secret(), v1alpha1.MatchBySystemUUID); err != nil {
		t.Fatal(err)
	}
	expectUnknown(t, r.Look(withID(r.Node(doubles.NewMachine(3)), ""))[0], "vmId")
}

func TestWhatAListHidesIsReadDirectly(t *testing.T) {
	r := newRig(t)
	asked := append(r.put("", 100, maxSingleReads+1, doubles.Running), r.one("", 1, doubles.Terminated))
	r.answer("/virtualMachines", replying(`{"value":[]}`))
	got := r.Look(asked...)
	for _, finding := range got[:maxSingleReads+1] {
		conformance.Expect(t, "hidden from the list", finding, running, "")
	}
	conformance.Expect(t, "deleted", got[maxSingleReads+1], gone, absent)
}

func TestADirectLookTrustsNoList(t *testing.T) {
	r := newRig(t)
	asked := r.put("", 100, maxSingleReads+1, doubles.Running)
	r.answer("/virtualMachines", replying(`{"value":[{"id":"`+strings.TrimPrefix(asked[0].ProviderID, idPrefix)+
		`","properties":{"vmId":"`+doubles.NewMachine(9).UUID+`"}}]}`))
	conformance.Expect(t, "the list shows its predecessor", r.LookDirect(asked...)[0], running, "")
}

func TestABrokenListSpoilsOnlyItsOwnScaleSet(t *testing.T) {
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token left Resource Manager") }))
	defer elsewhere.Close()
	for cause, reply := range map[string]http.HandlerFunc{
		"502":          refusing(502, "ProviderError"),
		"lacks":        replying(`{"nextLink":""}`),
		"another host": replying(`{"value":[],"nextLink":"` + elsewhere.URL + `/next"}`),
		"repeats": func(w http.ResponseWriter, r *http.Request) {
			replying(`{"value":[],"nextLink":"https://`+r.Host+r.URL.Path+`?page=2"}`)(w, r)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t, v1alpha1.MatchByName)
			r.answer("/broken/virtualMachines", reply)
			live, dead := r.one("", 1, doubles.Running), r.one("", 2, doubles.Terminated)
			got := r.Look(append([]*nodes.Node{dead, withID(live, ""), withID(dead, "")}, r.put("broken", 100, maxSingleReads+1, doubles.Running)...)...)
			conformance.Expect(t, "deleted, in another set", got[0], gone, absent)
			conformance.Expect(t, "found by name", got[1], running, "")
			for _, finding := range got[2:] {
				expectUnknown(t, finding, cause)
			}
		})
	}
}

func TestALinkMaySpellOutTheDefaultPort(t *testing.T) {
	if a, b := originOf(&url.URL{Scheme: "https", Host: "ARM.test:443"}), originOf(&url.URL{Scheme: "https", Host: "arm.test"}); a != b {
		t.Errorf("%s is not %s", a, b)
	}
}

func TestManyVMsOutsideUniformSetsCostTwoLists(t *testing.T) {
	r := newRig(t)
	asked := append(r.put(azuredouble.Standalone, 100, 150, doubles.Off), r.put(azuredouble.Flexible, 300, 150, doubles.Off)...)
	for _, finding := range r.Look(asked...) {
		conformance.Expect(t, "deallocated", finding, stopped, "")
	}
	if calls := r.Fleet.Calls(); calls != 2*len(asked)/azuredouble.PageSize {
		t.Errorf("made %d calls", calls)
	}

	r.answer(azuredouble.Subscription+"/providers/Microsoft.Compute/virtualMachines", refusing(403, "AuthorizationFailed"))
	if got := r.Look(asked...)[0]; got.Reason != v1alpha1.ReasonMachineExists {
		t.Errorf("with no power state: got %+v", got)
	}
}

func TestThePolicyNamesTheGroupsToSearch(t *testing.T) {
	for groups, verdict := range map[string]v1alpha1.Verdict{"Blue,green": gone, "Blue,green,misspelt": unknown} {
		r := rig{Rig: conformance.NewRig(t, target(v1alpha1.AzureSource{ResourceGroups: strings.Split(groups, ",")}), v1alpha1.MatchByName)}
		got := r.Look(withID(r.one("blue/a", 1, doubles.Running), ""), withID(r.one("green/standalone", 2, doubles.Running), ""),
			withID(r.one("blue/a", 3, doubles.Terminated), ""))
		if got[0].Verdict != running || got[1].Verdict != running || got[2].Verdict != verdict {
			t.Errorf("%s: got %+v", groups, got)
		}
	}
}

func TestOnlyASettledVMWithNoSavedMemoryIsOff(t *testing.T) {
	for codes, want := range map[string]infra.State{
		"Succeeded PowerState/running":                                 infra.StateRunning,
		"Updating PowerState/starting":                                 infra.StateRunning,
		"Succeeded PowerState/stopped":                                 infra.StateOff,
		"Failed PowerState/deallocated":                                infra.StateOff,
		"Updating PowerState/deallocated":                              infra.StateHalted,
		"Updating PowerState/deallocating":                             infra.StateHalted,
		"Deleting PowerState/deallocated":                              infra.StateOther,
		"Succeeded PowerState/unknown":                                 infra.StateOther,
		"Failed ProvisioningState/failed/x":                            infra.StateOther,
		"Succeeded PowerState/deallocated HibernationState/Hibernated": infra.StateHalted,
	} {
		fields := strings.Fields(codes)
		var reply vmReply
		if err := json.Unmarshal([]byte(`{"properties":{"provisioningState":"`+fields[0]+
			`","instanceView":{"statuses":[null,{"code":"`+strings.Join(fields[1:], `"},{"code":"`)+`"}]}}}`), &reply); err != nil {
			t.Fatal(err)
		}
		if got, _ := reply.vm().state(); got != want {
			t.Errorf("%s: got %d, want %d", codes, got, want)
		}
	}
}

// The SDK's models are generated from Azure's spec, and drop any field that it lacks.
func TestTheDoubleSendsOnlyWhatTheSpecHas(t *testing.T) {
	r := newRig(t)
	for i, place := range everyKindOfVM {
		r.put(place, 1000*i, azuredouble.PageSize+1, doubles.Running)
	}
	client, err := r.Env.HTTPClient(connect.HTTPOptions{CA: r.Env.Secret.Value("ca.crt")})
	if err != nil {
		t.Fatal(err)
	}
	for path, model := range map[string]any{
		"virtualMachines?": &armcompute.VirtualMachineListResult{},
		"virtualMachines/Server-1000?$expand=instanceView&":                  &armcompute.VirtualMachine{},
		"virtualMachineScaleSets?":                                           &armcompute.VirtualMachineScaleSetListResult{},
		"virtualMachineScaleSets/pool/virtualMachines?$expand=instanceView&": &armcompute.VirtualMachineScaleSetVMListResult{},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, r.azure.URL()+groupPath+path+"api-version="+apiVersion, nil)
		request.Header.Set("Authorization", "Bearer "+r.azure.Credentials()[1])
		reply, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		var sent, kept any
		decodeErr := errors.Join(json.Unmarshal(body, &sent), json.Unmarshal(body, model))
		again, err := json.Marshal(model)
		if err := errors.Join(decodeErr, err, json.Unmarshal(again, &kept)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(sent, kept); diff != "" {
			t.Errorf("%s: %.600s", path, diff)
		}
	}
}
