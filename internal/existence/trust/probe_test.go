package trust_test

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/lease"
)

const (
	kubeletPort = 10250

	suspectAt, witnessAt = "127.0.0.2", "127.0.0.3"

	presumedGone = "MachinePresumedGone"
	hostAnswers  = "MachinePresumedGone HostAnswers"
)

type ports = map[string]existence.PortState

// probeRig is a rig under lease, with one Ready Node. Its Prober is a table, and opens no socket.
type probeRig struct {
	*rig
	witness *nodes.Node
	// ports says how each address answers.
	ports ports
	// dials holds the addresses of each call of the Prober.
	dials []string
}

func newProbeRig(t *testing.T, answers ports) *probeRig {
	r := &probeRig{rig: newRig(t), ports: answers}
	r.witness = r.host("witness", corev1.ConditionTrue, kubeletPort, witnessAt)
	source, err := lease.New(v1alpha1.LeaseSource{SilentFor: "1h"}, &connect.Env{
		Now:    func() time.Time { return r.now },
		Leases: func(context.Context, []string) (map[string]nodes.Lease, error) { return r.leases, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	r.use(source)
	return r
}

func (r *probeRig) use(source existence.Source) {
	r.rig.use(source)
	r.Probe = func(_ context.Context, endpoints []netip.AddrPort) map[netip.AddrPort]existence.PortState {
		states := map[netip.AddrPort]existence.PortState{}
		var addresses []string
		for _, endpoint := range endpoints {
			if endpoint.Port() != kubeletPort {
				r.t.Errorf("%s is not the kubelet's port", endpoint)
			}
			states[endpoint] = r.ports[endpoint.Addr().String()]
			addresses = append(addresses, endpoint.Addr().String())
		}
		r.dials = append(r.dials, strings.Join(addresses, " "))
		return states
	}
}

// host adds a Node that has been in that state for two hours.
func (r *probeRig) host(name string, ready corev1.ConditionStatus, port int32, addresses ...string) *nodes.Node {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(r.now.AddDate(0, 0, -7))}}
	object.Spec.ProviderID = "fake://" + name
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(r.now.Add(-2 * time.Hour))}}
	object.Status.DaemonEndpoints.KubeletEndpoint.Port = port
	for _, address := range addresses {
		object.Status.Addresses = append(object.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	node := nodes.From(object)
	r.pool.Cluster = append(r.pool.Cluster, node)
	if node.IsReady() {
		r.leases[name] = nodes.Lease{RenewTime: r.now}
	}
	return node
}

func (r *probeRig) suspect(addresses ...string) *nodes.Node {
	return r.host("suspect-at-"+addresses[0], corev1.ConditionUnknown, kubeletPort, addresses...)
}

func (r *probeRig) expectDials(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.dials, want) {
		r.t.Errorf("dialled %q, want %q", r.dials, want)
	}
}

func TestWhatAHostsAnswerIsWorth(t *testing.T) {
	const accepts, refuses = existence.PortAccepts, existence.PortRefuses
	withControl := []string{suspectAt, witnessAt}
	for name, test := range map[string]struct {
		ports      ports
		want, says string
		dials      []string
	}{
		"it accepts":                           {ports{suspectAt: accepts}, hostAnswers, "127.0.0.2:10250 accepts", []string{suspectAt}},
		"it is silent":                         {ports{witnessAt: accepts}, presumedGone, "", []string{suspectAt}},
		"it refuses, and a Ready Node accepts": {ports{suspectAt: refuses, witnessAt: accepts}, hostAnswers, "127.0.0.2:10250 refuses", withControl},
		"it refuses, as a Ready Node does":     {ports{suspectAt: refuses, witnessAt: refuses}, presumedGone, "", withControl},
		"it refuses, and a Ready Node is mute": {ports{suspectAt: refuses}, presumedGone, "", withControl},
	} {
		t.Run(name, func(t *testing.T) {
			r := newProbeRig(t, test.ports)
			verdict := r.expect(r.suspect(suspectAt), test.want)
			for _, doubt := range verdict.Doubts {
				r.expectSays(doubt.Message, test.says)
			}
			r.expectDials(test.dials...)
		})
	}
}

func TestOnlyAReadyNodeOfThePolicyShowsThatARefusalCounts(t *testing.T) {
	r := newProbeRig(t, ports{suspectAt: existence.PortRefuses, witnessAt: existence.PortAccepts, "127.0.0.4": existence.PortAccepts})
	r.foreign = append(r.foreign, r.witness)
	r.suspect("127.0.0.4")
	r.host("no-port", corev1.ConditionTrue, 0, "127.0.0.5")
	r.expect(r.suspect(suspectAt), presumedGone)
	r.expectDials(suspectAt)
}

func TestAtMostThreeReadyNodesAreDialled(t *testing.T) {
	r := newProbeRig(t, ports{suspectAt: existence.PortRefuses, "127.0.0.5": existence.PortAccepts})
	for _, address := range []string{"127.0.0.4", "127.0.0.5", "127.0.0.6"} {
		r.host(address, corev1.ConditionTrue, kubeletPort, address)
	}
	r.expect(r.suspect(suspectAt), hostAnswers)
	r.expectDials(suspectAt, "127.0.0.3 127.0.0.4 127.0.0.5")
}

func TestWhichAddressesAreNotDialled(t *testing.T) {
	for name, test := range map[string]struct {
		address string
		port    int32
	}{
		"one that a Ready Node has": {witnessAt, kubeletPort},
		"a link-local one":          {"169.254.0.7", kubeletPort},
		"the same, mapped to IPv6":  {"::ffff:169.254.0.7", kubeletPort},
		"a link-local IPv6 one":     {"fe80::7%lo", kubeletPort},
		"a multicast one":           {"233.252.0.7", kubeletPort},
		"a multicast IPv6 one":      {"ff05::db8:0:7", kubeletPort},
		"the broadcast one":         {"255.255.255.255", kubeletPort},
		"the unspecified one":       {"0.0.0.0", kubeletPort},
		"the unspecified IPv6 one":  {"::", kubeletPort},
		"a name":                    {"localhost", kubeletPort},
		"one with no port":          {suspectAt, 0},
		"one with too large a port": {suspectAt, 1<<16 + kubeletPort},
	} {
		t.Run(name, func(t *testing.T) {
			r := newProbeRig(t, ports{test.address: existence.PortAccepts})
			r.expect(r.host("suspect", corev1.ConditionUnknown, test.port, test.address), presumedGone)
			r.expectDials()
		})
	}
}

func TestWhenNoHostIsDialled(t *testing.T) {
	for name, test := range map[string]struct {
		given func(*probeRig, *existence.Question)
		want  string
	}{
		"probe: Disabled":         {func(r *probeRig, _ *existence.Question) { r.pool.Rules.SkipsProbe = true }, presumedGone},
		"before the time-out":     {func(r *probeRig, q *existence.Question) { q.Node.Since = r.now }, "AwaitingTimeout"},
		"for a Node that is gone": {func(_ *probeRig, q *existence.Question) { q.Deleted = true }, presumedGone},
		"for an inventory's miss": {func(r *probeRig, _ *existence.Question) { r.useInventory() }, "MachineAbsent"},
		"for its miss by name": {func(r *probeRig, q *existence.Question) {
			r.witness.ProviderID = ""
			q.Node.ProviderID = ""
			r.useInventory()
		}, presumedGone},
	} {
		t.Run(name, func(t *testing.T) {
			r := newProbeRig(t, ports{suspectAt: existence.PortAccepts})
			question := existence.Question{Node: r.suspect(suspectAt)}
			test.given(r, &question)
			r.expectAnswer(r.ask(question), test.want)
			r.expectDials()
		})
	}
}

func (r *probeRig) useInventory() {
	r.put(r.witness, infra.StateRunning)
	r.use(r.sourceFor(r.cloud))
}

func TestAHostThatTalosMissesIsDialledOnceAbsentForHasPassed(t *testing.T) {
	r := newProbeRig(t, ports{suspectAt: existence.PortAccepts})
	r.use(&rollCall{info: existence.Info{Role: existence.RoleTimeout, AbsentFor: 20 * time.Minute}, present: []string{r.witness.Name}})
	question := existence.Question{Node: r.suspect(suspectAt)}
	first := r.ask(question)
	r.expectAnswer(first, "AwaitingTimeout")
	r.expectDials()

	r.pass(20 * time.Minute)
	question.Prior = first.Sources
	r.expectAnswer(r.ask(question), hostAnswers)
	r.expectDials(suspectAt)
}

func TestARoundDialsAllOfItsHostsInOneCall(t *testing.T) {
	r := newProbeRig(t, ports{"::1": existence.PortAccepts})
	waiting := r.suspect("127.0.0.4")
	waiting.Since = r.now
	questions := []existence.Question{{Node: r.suspect(suspectAt)}, {Node: waiting}, {Node: r.suspect("127.0.0.5", "127.0.0.6", "::1"), Direct: true}}
	for i, answer := range r.Round(t.Context(), r.pool, questions) {
		r.expectAnswer(answer, []string{presumedGone, "AwaitingTimeout", hostAnswers}[i])
	}
	r.expectDials("127.0.0.2 127.0.0.5 ::1")
}
