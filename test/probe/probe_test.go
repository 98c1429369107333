//go:build probe

package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/hostprobe"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

// What a plain dial meets.
const (
	connects = "connects"
	refused  = "connection refused"
	noRoute  = "no route to host"
	timesOut = "time-out"
)

func liveBehind(rule string) func(*site) {
	return func(s *site) {
		s.suspect.listen()
		s.suspect.filter("input", "tcp dport 10250 "+rule)
	}
}

func deadAndRefusedWithAllOthers(rule string) func(*site) {
	return func(s *site) {
		s.suspect.die()
		s.router.filter("forward", "tcp dport 10250 "+rule)
	}
}

func deadAndRefusedAlone(rule string) func(*site) {
	return func(s *site) {
		s.suspect.die()
		s.router.filter("forward", "ip daddr "+s.suspect.address.String()+" tcp dport 10250 "+rule)
	}
}

func TestTheProbeThroughARouter(t *testing.T) {
	const accepts, refuses, silent = existence.PortAccepts, existence.PortRefuses, existence.PortSilent
	const byICMP, byReset = "reject with icmp type port-unreachable", "reject with tcp reset"
	for name, test := range map[string]struct {
		given func(*site)
		// meets shows that the network is as the case says.
		meets string
		state existence.PortState
		// holds is a part of the doubt that holds the Node, or empty if the probe has no opinion.
		holds string
	}{
		"live, and its kubelet is dead":                     {func(*site) {}, refused, refuses, "refuses a connection"},
		"live, and its kubelet is frozen":                   {func(s *site) { s.suspect.listen() }, connects, accepts, "accepts a connection"},
		"live, and its firewall drops":                      {liveBehind("drop"), timesOut, silent, ""},
		"live, and its firewall says admin-prohibited":      {liveBehind("reject with icmp type admin-prohibited"), noRoute, silent, ""},
		"live, and its firewall says host-prohibited":       {liveBehind("reject with icmp type host-prohibited"), noRoute, silent, ""},
		"dead, and ARP fails":                               {func(s *site) { s.suspect.die() }, noRoute, silent, ""},
		"dead, and the router refuses for all, by ICMP":     {deadAndRefusedWithAllOthers(byICMP), refused, refuses, ""},
		"dead, and the router refuses for all, by a reset":  {deadAndRefusedWithAllOthers(byReset), refused, refuses, ""},
		"dead, and the router refuses for it alone by ICMP": {deadAndRefusedAlone(byICMP), refused, refuses, "or a firewall answers for it"},
		"dead, and the router resets for it alone":          {deadAndRefusedAlone(byReset), refused, refuses, "or a firewall answers for it"},
		"dead, and the router's ARP entry is still cached": {func(s *site) {
			s.router.run("ip neighbour replace %s lladdr 02:00:00:00:00:01 dev %s nud permanent", s.suspect.address, s.suspect.link)
			s.suspect.die()
		}, timesOut, silent, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			test.given(s)
			endpoint := s.suspect.endpoint()
			if got := dial(t, endpoint); got != test.meets {
				t.Fatalf("a plain dial meets %q, want %q", got, test.meets)
			}
			if got := hostprobe.New(nil)(t.Context(), []netip.AddrPort{endpoint})[endpoint]; got != test.state {
				t.Errorf("the probe gives the state %d, want %d", got, test.state)
			}
			if got := s.doubt(t); (got == "") != (test.holds == "") || !strings.Contains(got, test.holds) {
				t.Errorf("the doubt is %q, want %q", got, test.holds)
			}
		})
	}
}

func dial(t *testing.T, endpoint netip.AddrPort) string {
	dialer := net.Dialer{Timeout: hostprobe.Timeout}
	connection, err := dialer.DialContext(t.Context(), "tcp", endpoint.String())
	if err == nil {
		must(t, connection.Close())
		return connects
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return timesOut
	}
	return err.Error()
}

// doubt asks a default lease policy about the silent Node, as the operator does. It returns the message of HostAnswers, or is empty.
func (s *site) doubt(t *testing.T) string {
	t.Helper()
	suspect := s.suspect.node(corev1.ConditionUnknown)
	ready := s.ready.node(corev1.ConditionTrue)
	builder := &registry.Builder{
		Memory: &existence.Memory{},
		Now:    time.Now,
		Leases: func(context.Context, []string) (map[string]nodes.Lease, error) {
			return map[string]nodes.Lease{ready.Name: {Exists: true, RenewTime: time.Now()}}, nil
		},
	}
	object := &v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{Sources: []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}}}}
	p := policy.Resolve(object, false)
	pool := policy.NewSet(p).Pool(p, []*nodes.Node{suspect, ready})
	answer := builder.Groups(t.Context(), p, nil)[0].Round(t.Context(), pool, []existence.Question{{Node: suspect}})[0]

	// The probe can only add a doubt, so the verdict is the same in every case.
	if decisive := existence.Decisive(answer.Sources); decisive.Outcome != existence.Presumed {
		t.Fatalf("the verdict is %+v", decisive)
	}
	doubts := existence.Doubts(answer.Sources)
	if len(doubts) == 0 {
		return ""
	}
	if len(doubts) > 1 || doubts[0].Reason != v1alpha1.ReasonHostAnswers {
		t.Fatalf("the doubts are %+v", doubts)
	}
	return doubts[0].Message
}

// node returns the host's Node, which has been in that state for a day.
func (h *host) node(ready corev1.ConditionStatus) *nodes.Node {
	yesterday := metav1.NewTime(time.Now().AddDate(0, 0, -1))
	return nodes.From(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: h.link, UID: types.UID(h.link), CreationTimestamp: yesterday},
		Status: corev1.NodeStatus{
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: yesterday}},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: h.address.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
		},
	})
}
