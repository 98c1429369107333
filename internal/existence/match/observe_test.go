package match_test

import (
	"cmp"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

const (
	uuid        = "12345678-9abc-def0-1122-334455667788"
	swappedUUID = "78563412-BC9A-F0DE-1122-334455667788"
	otherUUID   = "aaaaaaaa-9abc-def0-1122-334455667788"

	byName, byAddress, byUUID = v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID

	running, halted, off, terminated = infra.StateRunning, infra.StateHalted, infra.StateOff, infra.StateTerminated
)

type (
	node     = nodes.Node
	machines = []infra.Machine
	keys     = []v1alpha1.MatchKey
	gaps     = map[infra.Keys]error
)

var (
	heartbeat     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	before, after = heartbeat.Add(-time.Hour), heartbeat.Add(time.Hour)

	ip     = []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	ipOnly = []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}
	w      = []string{"w"}

	nameGap = gaps{infra.ByName: errors.New("a zone is down")}
)

// matchCase is one suspect, which fell silent at heartbeat unless it has a Health, and a cloud.
// Its machines get the ids fake://1, fake://2 and so on.
type matchCase struct {
	node     node
	others   []node
	machines machines
	matchBy  keys
	gaps     gaps
	err      error
	traits   func(*infra.Traits)
	conceals bool

	// want is the reason, then the evidence, "off" and the other Node where the finding has them.
	want string
	says string
}

func uuidIsID(traits *infra.Traits)  { traits.UUIDIsID = true }
func reusesIDs(traits *infra.Traits) { traits.ReusesIDs = true }

type concealer struct{ infra.Provider }

func (concealer) WhyMissProvesNothing() string { return "it may be hidden" }

func named(name string) machines { return machines{{Names: []string{name}, State: running}} }

// build returns the cloud, its provider, and the cluster with the suspect first.
func (c matchCase) build(t *testing.T) (*match.Source, *providerdouble.Provider, []*node) {
	t.Helper()
	provider := &providerdouble.Provider{Machines: slices.Clone(c.machines), Gaps: c.gaps, ListErr: c.err, GetErrs: map[string]error{"": c.err}}
	for i := range provider.Machines {
		provider.Machines[i].ID = "fake://" + strconv.Itoa(i+1)
	}
	traits := providerdouble.Traits()
	if c.traits != nil {
		c.traits(&traits)
	}
	var asked infra.Provider = provider
	if c.conceals {
		asked = concealer{provider}
	}
	cloud, err := match.New(asked, traits, c.matchBy, []infra.Traits{traits, {TalosPlatform: "aws"}})
	if err != nil {
		t.Fatal(err)
	}
	c.node.UID, c.node.Health, c.node.Since = "suspect", cmp.Or(c.node.Health, nodes.Silent), heartbeat
	cluster := []*node{&c.node}
	for _, other := range c.others {
		cluster = append(cluster, &other)
	}
	return cloud, provider, cluster
}

func observe(t *testing.T, cloud *match.Source, request existence.Request) []conformance.Finding {
	return conformance.Judge(cloud.Observe(t.Context(), request))
}

func summary(found conformance.Finding) string {
	words := []string{string(found.Reason), string(found.Evidence), map[bool]string{true: "off"}[found.PoweredOff], found.OtherNode}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func expectMatches(t *testing.T, cases map[string]matchCase) {
	for what, test := range cases {
		t.Run(what, func(t *testing.T) {
			cloud, _, cluster := test.build(t)
			claim, mine := cloud.Claim(cluster[0])
			if !mine || claim.Problem != "" {
				t.Fatalf("the Node cannot be looked up: %+v", claim)
			}
			found := observe(t, cloud, existence.Request{Subjects: []existence.Subject{{Node: cluster[0], By: claim.By}}, Cluster: cluster})[0]
			if got := summary(found); got != test.want || !strings.Contains(found.Message, test.says) {
				t.Errorf("got %s (%s), want %s (%s)", got, found.Message, test.want, test.says)
			}
		})
	}
}

func TestMatchingByID(t *testing.T) {
	first := node{Name: "w", ProviderID: "fake://1", SystemUUID: uuid}
	expectMatches(t, map[string]matchCase{
		"a renamed machine is the same": {node: first, machines: named("other"), want: "MachineRunning"},
		"the id decides over the name":  {node: node{Name: "w", ProviderID: "fake://2"}, machines: named("w"), matchBy: keys{byName}, want: "MachineAbsent Absent", says: "fake://2"},
		"powered off":                   {node: first, machines: machines{{State: off}}, want: "MachineStopped off"},
		"paused":                        {node: first, machines: machines{{State: halted}}, want: "MachineStopped"},
		"a state that we never saw":     {node: first, machines: machines{{RawState: "dreaming"}}, want: "MachineExists", says: `fake://1 is "dreaming"`},
		"a tombstone":                   {node: first, machines: machines{{State: terminated}}, want: "MachineTerminated Terminated"},
		"an error":                      {node: first, err: errors.New("503"), want: "SourceUnknown", says: "503"},
		"a miss that proves nothing":    {node: first, conceals: true, want: "SourceUnknown", says: "may be hidden"},

		"an id that was reused":            {node: first, machines: machines{{UUID: otherUUID, State: running}}, traits: reusesIDs, want: "MachineAbsent Absent", says: "another UUID"},
		"the same UUID, swapped":           {node: first, machines: machines{{UUID: swappedUUID, State: running}}, traits: reusesIDs, want: "MachineRunning"},
		"a machine with no UUID":           {node: first, machines: named("w"), traits: reusesIDs, want: "MachineRunning"},
		"a UUID that cannot be read":       {node: first, machines: machines{{UUIDErr: errors.New("offline")}}, traits: reusesIDs, want: "SourceUnknown", says: "offline"},
		"a shared UUID tells nothing":      {node: first, others: []node{{SystemUUID: uuid}}, machines: machines{{UUID: otherUUID, State: running}}, traits: reusesIDs, want: "MachineRunning"},
		"a unique id outweighs a new UUID": {node: first, machines: machines{{UUID: otherUUID, State: running}}, want: "MachineRunning"},
	})
}

func TestMatchingByNameAndAddress(t *testing.T) {
	const kept, presumed = "MachineRunning", "MachinePresumedGone Presumed"
	name, both := keys{byName}, keys{byName, byAddress}
	hostname := nodes.NewLabels(map[string]string{"kubernetes.io/hostname": "w"})
	network := machines{{Addresses: []netip.Prefix{netip.MustParsePrefix("2001:db8::/64")}, State: running}}
	at := func(address string) node {
		return node{Addresses: append(slices.Clone(ip), netip.MustParseAddr(address))}
	}
	newcomer := machines{{Addresses: ipOnly, Created: after, State: running}}
	expectMatches(t, map[string]matchCase{
		"letter case, FQDN and short name":    {node: node{Name: "w"}, machines: named("W.example.com."), matchBy: name, want: kept},
		"an underscore":                       {node: node{Name: "w-1"}, machines: named("w_1"), matchBy: name, want: kept},
		"the hostname label":                  {node: node{Name: "n", Labels: hostname}, machines: named("w"), matchBy: name, want: kept},
		"an instance id":                      {node: node{Name: "i-1.internal"}, machines: machines{{InstanceID: "i-1", State: running}}, matchBy: name, want: kept},
		"k3s's node id":                       {node: node{Name: "w-0c98138b"}, machines: named("w"), matchBy: name, want: kept},
		"a suffix that is no node id":         {node: node{Name: "w-frontend"}, machines: named("w"), matchBy: name, want: presumed, says: "by Name"},
		"names that are addresses stay whole": {node: node{Name: "10.0.0.1"}, machines: named("10.0.0.2"), matchBy: name, want: presumed},
		"a name of a machine of another UUID": {node: node{Name: "w", SystemUUID: uuid}, machines: machines{{Names: w, UUID: otherUUID, State: running}}, matchBy: name, traits: reusesIDs, want: presumed},

		"the address in a Talos id":         {node: node{ProviderID: "talos://fake/10.0.0.1"}, machines: machines{{Addresses: ipOnly, State: running}}, want: kept},
		"an address in a machine's network": {node: at("2001:db8::5"), machines: network, matchBy: both, want: kept},
		"an address outside it":             {node: at("2001:db9::5"), machines: network, matchBy: both, want: presumed},
		"any one key keeps":                 {node: node{Name: "w", Addresses: ip}, machines: machines{{Addresses: ipOnly, Created: before, State: running}}, matchBy: both, want: kept},
		"an address that was reused":        {node: node{Name: "w", Addresses: ip}, machines: newcomer, matchBy: both, want: presumed},
		"no reuse without a last heartbeat": {node: node{Name: "w", Addresses: ip, Health: nodes.Unhealthy}, machines: newcomer, matchBy: both, want: kept},
		"a new machine of the same name":    {node: node{Name: "w", Addresses: ip}, machines: machines{{Names: w, Addresses: ipOnly, Created: after, State: running}}, matchBy: both, want: kept},

		"a list that fails":          {node: node{Name: "w"}, matchBy: name, err: errors.New("403"), want: "SourceUnknown", says: "403"},
		"a miss that proves nothing": {node: node{Name: "w"}, matchBy: name, conceals: true, want: "SourceUnknown", says: "may be hidden"},
	})
}

func TestMatchingByUUID(t *testing.T) {
	suspect, clone := node{Name: "w", SystemUUID: uuid}, []node{{SystemUUID: swappedUUID}}
	expectMatches(t, map[string]matchCase{
		"the other byte order, in braces": {node: suspect, machines: machines{{UUID: "{" + swappedUUID + "}", State: running}}, matchBy: keys{byUUID}, want: "MachineRunning"},
		"a miss by the cloud's own UUID":  {node: suspect, matchBy: keys{byUUID}, traits: uuidIsID, want: "MachineAbsent Absent"},
		"a miss by any other UUID":        {node: suspect, matchBy: keys{byUUID}, want: "MachinePresumedGone Presumed"},
		"a shared UUID":                   {node: suspect, others: clone, matchBy: keys{byUUID}, traits: uuidIsID, want: "SourceUnknown", says: "same systemUUID"},
		"a shared UUID leaves the name":   {node: suspect, others: clone, matchBy: keys{byUUID, byName}, traits: uuidIsID, want: "MachinePresumedGone Presumed"},
	})
}

func TestOfSeveralMatchesTheLiveliestCounts(t *testing.T) {
	inStates := func(want string, listGaps gaps, states ...infra.State) matchCase {
		test := matchCase{node: node{Name: "w"}, matchBy: keys{byName}, gaps: listGaps, want: want}
		for _, state := range states {
			test.machines = append(test.machines, infra.Machine{Names: w, State: state})
		}
		return test
	}
	expectMatches(t, map[string]matchCase{
		"running, last":        inStates("MachineRunning", nil, terminated, off, halted, running),
		"running, first":       inStates("MachineRunning", nil, running, halted, off, terminated),
		"paused over off":      inStates("MachineStopped", nil, off, halted),
		"off over a tombstone": inStates("MachineStopped off", nil, terminated, off),

		"a gap hides no running machine":  inStates("MachineRunning", nameGap, running),
		"a gap may hide a running twin":   inStates("MachineStopped", nameGap, off),
		"a gap outweighs a tombstone":     inStates("SourceUnknown", nameGap, terminated),
		"a gap outweighs a miss":          inStates("SourceUnknown", nameGap),
		"a gap in a key that is not used": inStates("MachinePresumedGone Presumed", gaps{infra.ByUUID: errors.New("offline")}),
	})
}

func TestATombstoneIsTerminatedOnlyByAKeyThatIsNeverReused(t *testing.T) {
	const sure, presumed = "MachineTerminated Terminated", "MachinePresumedGone Presumed"
	suspect := node{Name: "i-1.internal", SystemUUID: uuid}
	namesake, own := infra.Machine{Names: []string{"i-1"}, State: terminated}, infra.Machine{InstanceID: "i-1", State: terminated}
	sameUUID := machines{{UUID: uuid, State: terminated}}
	expectMatches(t, map[string]matchCase{
		"a name":                  {node: suspect, machines: machines{namesake}, matchBy: keys{byName}, want: presumed, says: "matches by Name"},
		"an instance id":          {node: suspect, machines: machines{own}, matchBy: keys{byName}, want: sure},
		"its own among namesakes": {node: suspect, machines: machines{namesake, own, namesake}, matchBy: keys{byName}, want: sure, says: "fake://2"},
		"the cloud's own UUID":    {node: suspect, machines: sameUUID, matchBy: keys{byUUID}, traits: uuidIsID, want: sure},
		"any other UUID":          {node: suspect, machines: sameUUID, matchBy: keys{byUUID}, want: presumed},
		"a shared UUID":           {node: suspect, others: []node{{SystemUUID: uuid}}, machines: sameUUID, matchBy: keys{byUUID}, traits: uuidIsID, want: presumed},
	})
}

func TestObserveAnswersInOrderWithOneGetAndOneList(t *testing.T) {
	namesOnly := func(traits *infra.Traits) { traits.Keys = infra.ByName }
	cloud, provider, _ := matchCase{machines: named("w"), traits: namesOnly}.build(t)
	findings := observe(t, cloud, existence.Request{Direct: true, Subjects: []existence.Subject{
		{Node: &node{ProviderID: "fake://2"}, By: infra.ByID},
		{Node: &node{Name: "w"}, By: infra.ByName | infra.ByUUID},
		{Node: &node{ProviderID: "fake://"}, By: infra.ByID},
		{Node: &node{SystemUUID: uuid}, By: infra.ByUUID},
		{Node: &node{ProviderID: "fake://1"}, By: infra.ByID},
		{Node: &node{Name: "x"}, By: infra.ByName},
	}})
	var got []string
	for _, finding := range findings {
		got = append(got, string(finding.Verdict)+finding.MachineID)
	}
	if want := []string{"Gone", "Runningfake://1", "Unknown", "Unknown", "Runningfake://1", "Gone"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	gets := []providerdouble.Get{{IDs: []string{"fake://2", "fake://1"}, Direct: true}}
	if !reflect.DeepEqual(provider.Gets, gets) || !slices.Equal(provider.Lists, []infra.Keys{infra.ByName}) {
		t.Errorf("made the calls %v and %v", provider.Gets, provider.Lists)
	}
}
