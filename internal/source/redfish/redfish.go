// Package redfish is the source that reads the power of servers from their BMCs.
//
// A server that is unracked takes its BMC along, and that looks like a broken network. So the source
// never calls a machine gone, and has no opinion where it cannot read one.
package redfish

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Kind is the source's field in a policy.
const Kind = "redfish"

type source struct {
	env *connect.Env
	// roots is nil for the system's CAs alone.
	roots *x509.CertPool
	// bmcs are in the order of the list.
	bmcs      []*bmc
	byAddress map[string]*bmc
	// skipped has an error for each entry of the list that cannot be used.
	skipped []error

	callTimeout, briefWait time.Duration
}

// New returns the redfish source. It makes no call.
func New(_ v1alpha1.RedfishSource, env *connect.Env) (existence.Source, error) {
	s, err := newSource(env)
	if err != nil {
		return nil, err
	}
	release := sync.OnceFunc(s.release)
	env.OnClose(func(context.Context) { release() })
	return s, nil
}

func newSource(env *connect.Env) (*source, error) {
	list, err := readConfig(env.Secret)
	if err != nil {
		return nil, err
	}
	trusted, err := connect.HTTPOptions{CA: env.Secret.CA()}.TLS()
	if err != nil {
		return nil, fmt.Errorf("ca.crt: %w", err)
	}
	s := &source{
		env:         env,
		roots:       trusted.RootCAs,
		byAddress:   make(map[string]*bmc, len(list.entries)),
		skipped:     list.skipped,
		callTimeout: callTimeout,
		briefWait:   briefWait,
	}
	for _, e := range list.entries {
		b := acquire(e)
		s.bmcs = append(s.bmcs, b)
		s.byAddress[e.address] = b
	}
	return s, nil
}

func (s *source) release() {
	for _, b := range s.bmcs {
		b.release()
	}
}

func (s *source) Info() existence.Info {
	return existence.Info{Role: existence.RolePower, SeesPower: true}
}

// Claim takes a Node with no usable UUID too, so that its record and check say why there is no opinion.
func (s *source) Claim(node *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: node.SystemUUID, By: infra.ByUUID, Proof: infra.ByUUID}, true
}

func noOpinion(why string) existence.Observation {
	return existence.Observation{State: existence.StateNoOpinion, Detail: why}
}

// states has a State for each power. A server in passing or paused is not off, and its BMC shows that it is there.
var states = map[power]existence.State{
	powerOn:     existence.StateRunning,
	poweringOn:  existence.StateRunning,
	poweringOff: existence.StateExists,
	paused:      existence.StateExists,
	powerOff:    existence.StateOff,
}

// observation is what a system that has the Node's UUID says of it.
func (s system) observation(by existence.Key) existence.Observation {
	if s.err != nil {
		return existence.Observation{State: existence.StateNoOpinion, By: by, Detail: fmt.Sprintf("the BMC %s: %v", s.address, s.err)}
	}
	return existence.Observation{
		State:   states[s.power],
		By:      by,
		Machine: existence.Seen{ID: s.url()},
		Detail:  fmt.Sprintf("the BMC %s says %s", s.address, s.power),
	}
}
