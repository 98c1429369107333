//go:build libvirt

package libvirt

import (
	"context"
	"maps"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/libvirtdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

var target = conformance.Target{
	Traits: Traits(), MaxCalls: 2, NeverThrottles: true,
	Start: func(fleet *doubles.Fleet) doubles.Double { return libvirtdouble.Start(fleet) },
	New:   func(env *connect.Env) (infra.Provider, error) { return New(v1alpha1.LibvirtSource{}, env) },
}

func TestConformance(t *testing.T) { conformance.Run(t, target) }

var machine = doubles.NewMachine(1)

type lab struct {
	*conformance.Rig
	*libvirtdouble.Double
	t *testing.T
}

func newLab(t *testing.T) lab {
	rig := conformance.NewRig(t, target)
	return lab{rig, rig.Double.(*libvirtdouble.Double), t}
}

func (l lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l lab) put(state doubles.State) {
	l.Fleet.Put(machine)
	l.Fleet.SetState(machine.Number, state)
	l.Mirror()
}

// use connects to those hosts, with every credential of this one.
func (l lab) use(hosts string, changes map[string][]byte) {
	l.t.Helper()
	secret := l.Secret()
	maps.Copy(secret, l.PKI)
	maps.Copy(secret, changes)
	secret["hosts"] = []byte(hosts)
	l.must(l.Connect(secret, v1alpha1.MatchByName))
}

// expect asks by id and by name. It takes a verdict, with "Off" after it.
func (l lab) expect(want, because string) {
	l.t.Helper()
	for _, node := range []*nodes.Node{l.Node(machine), {Name: machine.Name}} {
		l.compare(l.Look(node)[0], want, because)
	}
}

func (l lab) compare(got conformance.Finding, want, because string) {
	l.t.Helper()
	if word := string(got.Verdict) + map[bool]string{true: "Off"}[got.PoweredOff]; word != want || !strings.Contains(got.Message, because) {
		l.t.Errorf("got %s (%s), want %s (%s)", word, got.Message, want, because)
	}
}

func (l lab) uri(transport string) string {
	return map[string]string{
		"ssh": string(l.Secret()["hosts"]), "tls": "test://" + l.TLS + "/default\n", "tcp": "test+tcp://" + l.TCP + "/default\n", "unix": "test:///default?socket=" + l.Socket + "\n",
	}[transport]
}

func TestEveryTransportReadsAndCannotWrite(t *testing.T) {
	l := newLab(t)
	l.put(doubles.Running)
	for transport := range defaultPorts {
		l.use(l.uri(transport), nil)
		l.expect("Running", "")
		own, err := New(v1alpha1.LibvirtSource{}, l.Env)
		l.must(err)
		err = own.(*provider).daemons[0].visit(t.Context(), func(client *golibvirt.Libvirt) error {
			domain, err := client.DomainLookupByName(machine.Name)
			l.must(err)
			return client.DomainDestroy(domain)
		})
		if err == nil || !strings.Contains(err.Error(), "read only access") {
			t.Errorf("%s: destroying a domain gave %v", transport, err)
		}
	}
}

func TestABadCredentialOrAnUntrustedHostIsNamed(t *testing.T) {
	l, other := newLab(t), newLab(t)
	_, otherKey, _ := strings.Cut(string(other.Secret()["known_hosts"]), " ")
	ownName, _, _ := strings.Cut(string(l.Secret()["known_hosts"]), " ")
	for _, test := range []struct {
		uri, because string
		changes      map[string][]byte
		outcome      connect.Outcome
	}{
		{l.uri("tls"), "is not trusted; a private CA", map[string][]byte{"ca.crt": other.PKI["ca.crt"]}, connect.OutcomeFailed},
		{l.uri("tls"), "refuses the client certificate", map[string][]byte{"tls.crt": other.PKI["tls.crt"], "tls.key": other.PKI["tls.key"]}, connect.OutcomeDenied},
		{l.uri("ssh"), "refuses the SSH key", map[string][]byte{"ssh-privatekey": other.Secret()["ssh-privatekey"]}, connect.OutcomeDenied},
		{l.uri("ssh"), "host key is not trusted", map[string][]byte{"known_hosts": []byte(ownName + " " + otherKey)}, connect.OutcomeFailed},
		{strings.TrimSpace(l.uri("ssh")) + "?socket=/nowhere", "sshd does not forward to /nowhere", nil, connect.OutcomeFailed},
		{"xen+tcp://" + l.TCP + "/system", "no connection driver", nil, connect.OutcomeFailed},
	} {
		l.use(test.uri, test.changes)
		var outcome connect.Outcome
		l.Env.Observe = func(got connect.Outcome, _ time.Duration) { outcome = got }
		if l.expect("Unknown", test.because); outcome != test.outcome {
			t.Errorf("%s counts as %s", test.because, outcome)
		}
	}
}

func TestADomainIsAbsentOrOffOnlyIfEveryHostSaysSo(t *testing.T) {
	a, b := newLab(t), newLab(t)
	a.use(a.uri("tcp")+b.uri("tcp"), nil)
	a.expect("Gone", "")
	a.put(doubles.Off)
	a.expect("StoppedOff", "shut off")
	b.put(doubles.Running)
	a.expect("Running", "")

	b.Stop()
	a.expect("Stopped", "")
	a.put(doubles.Terminated)
	a.expect("Unknown", b.TCP)
}

// The target answers before the domain arrives, and the source after it has left.
func TestADomainThatMigratesBetweenTwoAnswersIsNotLost(t *testing.T) {
	source, destination := newLab(t), newLab(t)
	for _, leftBehind := range []doubles.State{doubles.Terminated, doubles.Off} {
		for _, node := range []*nodes.Node{source.Node(machine), {Name: machine.Name}} {
			source.put(doubles.Running)
			destination.put(doubles.Terminated)
			source.use(source.uri("tcp")+destination.uri("tcp"), nil)
			var answers atomic.Int32
			migrated := make(chan struct{})
			source.Env.Observe = func(connect.Outcome, time.Duration) {
				if answers.Add(1) == 1 {
					destination.put(doubles.Running)
					source.put(leftBehind)
					close(migrated)
				}
			}
			source.Env.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if address == source.TCP {
					<-migrated
				}
				return loopback.Dial(ctx, network, address)
			}
			source.compare(source.Look(node)[0], "Running", "")
		}
	}
}

func TestASavedDomainIsNotOff(t *testing.T) {
	l := newLab(t)
	l.put(doubles.Running)
	domain, err := l.Admin.DomainLookupByName(machine.Name)
	l.must(err)
	l.must(l.Admin.DomainManagedSave(domain, 0))
	l.use(l.uri("tcp"), nil)
	l.expect("Stopped", "saved")
}

func TestATransientDomainThatStopsIsNotGone(t *testing.T) {
	l := newLab(t)
	domain, err := l.Admin.DomainCreateXML(libvirtdouble.Definition(machine), 0)
	l.must(err)
	look := l.Remember(l.Node(machine))
	l.must(l.Admin.DomainDestroy(domain))
	l.compare(look(), "Unknown", "transient")
}
