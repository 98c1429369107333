package conformance

import (
	"context"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// Target describes one provider to the suite.
type Target struct {
	Traits infra.Traits
	// Start serves the provider's API from the fleet.
	Start func(fleet *doubles.Fleet) doubles.Double
	// New builds the provider, with whatever scope its double needs for a list.
	New func(env *connect.Env) (infra.Provider, error)
	// Tombstones is true if the provider returns destroyed machines.
	Tombstones bool
	// NeverThrottles is true if the protocol has no way to ask for a pause.
	NeverThrottles bool
	// MaxCalls bounds the calls that it takes to look up 5,000 machines by id.
	MaxCalls int
}

// Rig is a provider, wired to its double through its real client.
type Rig struct {
	Fleet  *doubles.Fleet
	Double doubles.Double
	Clock  *testingclock.FakeClock
	Env    *connect.Env
	Source existence.Source
	// Cluster holds the Nodes, other than those asked about, that the source is told of.
	Cluster []*nodes.Node

	provider infra.Provider
	t        *testing.T
	target   Target
}

// NewRig starts the double and connects to it. The source matches by those keys.
func NewRig(t *testing.T, target Target, matchBy ...v1alpha1.MatchKey) *Rig {
	t.Helper()
	rig := &Rig{t: t, target: target, Fleet: &doubles.Fleet{}, Clock: testingclock.NewFakeClock(time.Now())}
	rig.Double = target.Start(rig.Fleet)
	t.Cleanup(rig.Double.Close)
	if err := rig.Connect(rig.Double.Secret(), matchBy...); err != nil {
		t.Fatalf("building the source: %v", err)
	}
	return rig
}

// Connect builds the source anew from a Secret, as the operator does when one changes.
func (r *Rig) Connect(secret map[string][]byte, matchBy ...v1alpha1.MatchKey) error {
	r.Env = &connect.Env{Secret: &connect.Secret{Name: "cloud", Data: secret}, Now: r.Clock.Now, Dial: loopback.Dial, Gate: &connect.Gate{}}
	provider, err := r.target.New(r.Env)
	if err != nil {
		return err
	}
	r.provider = provider
	r.Source, err = match.New(provider, r.target.Traits, matchBy, []infra.Traits{r.target.Traits})
	return err
}

// Node returns the machine's Node, with its native providerID, silent for the last hour.
func (r *Rig) Node(machine doubles.Machine) *nodes.Node {
	node := &nodes.Node{
		Name: machine.Name, UID: types.UID("uid-" + machine.Name), ProviderID: r.Double.ProviderID(machine), SystemUUID: machine.UUID,
		Created: machine.Created, Health: nodes.Silent, Since: r.Clock.Now().Add(-time.Hour),
	}
	var addresses infra.Machine
	addresses.AddAddresses(machine.IP)
	for _, address := range addresses.Addresses {
		node.Addresses = append(node.Addresses, address.Addr())
	}
	return node
}

// Look asks about Nodes in one round. A Node that the source does not claim is NotMine.
func (r *Rig) Look(asked ...*nodes.Node) []Finding {
	return r.look(r.t.Context(), false, asked)
}

// LookDirect is Look as it is done just before a delete.
func (r *Rig) LookDirect(asked ...*nodes.Node) []Finding {
	return r.look(r.t.Context(), true, asked)
}

func (r *Rig) look(ctx context.Context, direct bool, asked []*nodes.Node) []Finding {
	observations := make([]existence.Observation, len(asked))
	request := existence.Request{Direct: direct, Cluster: slices.Concat(asked, r.Cluster)}
	var places []int
	for i, node := range asked {
		claim, mine := r.Source.Claim(node)
		if !mine {
			continue
		}
		if claim.Problem != "" {
			observations[i] = existence.CannotTell(claim.Problem)
			continue
		}
		request.Subjects = append(request.Subjects, existence.Subject{Node: node, By: claim.By})
		places = append(places, i)
	}
	for i, observation := range r.Source.Observe(ctx, request) {
		observation.Detail = r.Env.Scrub(observation.Detail)
		observations[places[i]] = observation
	}
	return Judge(observations)
}
