package redfish

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// rig is a cluster, its servers' BMCs, and a clock that moves a second with each question.
type rig struct {
	t       *testing.T
	fleet   *doubles.Fleet
	site    *redfishdouble.Double
	cluster []*nodes.Node
	elapsed atomic.Int64
	source  *source
}

// server is a machine, its Node, and what is remembered of it.
type server struct {
	doubles.Machine
	node  *nodes.Node
	known *existence.Identity
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, fleet: &doubles.Fleet{}}
	r.site = redfishdouble.Start(r.fleet)
	t.Cleanup(r.site.Close)
	return r
}

func (r *rig) now() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.elapsed.Load()))
}

func (r *rig) pass(d time.Duration) { r.elapsed.Add(int64(d)) }

// add returns a running server with a Ready Node.
func (r *rig) add() *server {
	s := &server{Machine: doubles.NewMachine(1 + len(r.cluster))}
	s.node = &nodes.Node{
		Name: s.Name, UID: types.UID(s.Name), SystemUUID: s.UUID, Health: nodes.Ready, Addresses: []netip.Addr{netip.MustParseAddr(s.IP)},
	}
	r.fleet.Put(s.Machine)
	r.cluster = append(r.cluster, s.node)
	return s
}

func (r *rig) bmcOf(s *server) *redfishdouble.BMC { return r.site.Of(s.Number) }

func (r *rig) env(data map[string][]byte) *connect.Env {
	return &connect.Env{Secret: &connect.Secret{Name: "redfish", Data: data}, Now: r.now, Dial: loopback.Dial}
}

func (r *rig) open(data map[string][]byte) *source {
	r.t.Helper()
	s, err := newSource(r.env(data))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(s.release)
	return s
}

// start builds the source, for all of the BMCs so far.
func (r *rig) start() { r.source = r.open(r.site.Secret()) }

// listOf returns a Secret with those entries, and no CA.
func (r *rig) listOf(entries ...string) map[string][]byte {
	list := fmt.Sprintf("{username: %s, password: %s, bmcs: [%s]}", redfishdouble.Username, r.site.Password(), strings.Join(entries, ", "))
	return map[string][]byte{listFile: []byte(list)}
}

func (r *rig) request(servers ...*server) existence.Request {
	r.pass(time.Second)
	request := existence.Request{Cluster: r.cluster, At: r.now()}
	for _, s := range servers {
		request.Subjects = append(request.Subjects, existence.Subject{Node: s.node, Known: s.known})
	}
	return request
}

func (r *rig) identify(s *server) existence.Identification {
	return r.source.Identify(r.t.Context(), existence.IdentifyRequest{Request: r.request(s)})[0]
}

// tie has the servers remembered.
func (r *rig) tie(servers ...*server) {
	r.t.Helper()
	for _, s := range servers {
		identified := r.identify(s)
		if s.known = identified.Identity; s.known == nil {
			r.t.Fatalf("%s was not tied: %+v", s.Name, identified)
		}
	}
}

// silent returns the one server of a started rig, which was tied and has fallen silent since.
func (r *rig) silent() *server {
	s := r.add()
	r.start()
	r.tie(s)
	s.node.Health = nodes.Silent
	return s
}

func (r *rig) observe(s *server) existence.Observation {
	return r.source.Observe(r.t.Context(), r.request(s))[0]
}

func (r *rig) expect(got existence.Observation, state existence.State, detail string) {
	r.t.Helper()
	if got.State != state || !strings.Contains(got.Detail, detail) {
		r.t.Errorf("want the state %d with %q, got %d: %s", state, detail, got.State, got.Detail)
	}
	for _, credential := range r.site.Credentials() {
		if strings.Contains(got.Detail, credential) {
			r.t.Errorf("a credential shows in: %s", got.Detail)
		}
	}
}

func (r *rig) expectNoTie(s *server, detail string) {
	r.t.Helper()
	got := r.identify(s)
	if got.Identity != nil || !strings.Contains(got.Detail, detail) {
		r.t.Errorf("want no tie, with %q, got %+v", detail, got)
	}
}

func with(key string, value any) redfishdouble.Quirks {
	return redfishdouble.Quirks{EditSystem: func(system map[string]any) { system[key] = value }}
}

// dialOnly leads every name to one address.
func dialOnly(address string) connect.DialFunc {
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		return loopback.Dial(ctx, network, address)
	}
}
