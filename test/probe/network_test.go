//go:build probe

package probe

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const kubeletPort = 10250

// namespace is a network namespace that one thread holds. It ends with that thread, when the test does.
type namespace struct {
	t *testing.T
	// thread names the namespace to ip.
	thread int
	work   chan func()
}

func newNamespace(t *testing.T) *namespace {
	t.Helper()
	n := &namespace{t: t, work: make(chan func())}
	entered := make(chan error)
	go func() {
		// The thread is never unlocked, so no other goroutine comes to run in the namespace.
		runtime.LockOSThread()
		n.thread = syscall.Gettid()
		entered <- syscall.Unshare(syscall.CLONE_NEWNET)
		for work := range n.work {
			work()
		}
	}()
	t.Cleanup(func() { close(n.work) })
	must(t, <-entered)
	return n
}

// do runs a function in the namespace. The sockets that it opens and the programs that it starts are in there too.
func (n *namespace) do(work func() error) {
	n.t.Helper()
	done := make(chan error)
	n.work <- func() { done <- work() }
	must(n.t, <-done)
}

func (n *namespace) run(format string, args ...any) {
	n.t.Helper()
	n.do(func() error { return run(fmt.Sprintf(format, args...)) })
}

func (n *namespace) setIPv4(setting, value string) {
	n.t.Helper()
	n.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/"+setting, []byte(value), 0o600) })
}

// filter adds one nftables rule at that hook.
func (n *namespace) filter(hook, rule string) {
	n.t.Helper()
	n.run("nft add table ip test")
	n.run("nft add chain ip test %s { type filter hook %[1]s priority 0 ; }", hook)
	n.run("nft add rule ip test %s %s", hook, rule)
}

func run(line string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	words := strings.Fields(line)
	if output, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", line, err, output)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host is a machine on a link of its own to the router.
type host struct {
	*namespace
	// link is the router's end.
	link    string
	address netip.Addr
}

// site is a router between the operator and two hosts: a silent Node's, and a Ready Node's whose kubelet listens.
type site struct {
	router         *namespace
	suspect, ready *host
}

// sites keeps the tests' addresses apart.
var sites atomic.Int32

// newSite takes its addresses from 198.18.0.0/15, which is set aside for tests.
func newSite(t *testing.T) *site {
	t.Helper()
	number := sites.Add(1)
	prefix := fmt.Sprintf("198.18.%d", number)
	s := &site{router: newNamespace(t)}
	s.router.setIPv4("ip_forward", "1")
	// Each dial must get its own ICMP error.
	s.router.setIPv4("icmp_ratemask", "0")

	link := fmt.Sprint("site", number)
	must(t, run(fmt.Sprintf("ip link add %s type veth peer name uplink netns %d", link, s.router.thread)))
	must(t, run(fmt.Sprintf("ip address add %s.1/30 dev %s", prefix, link)))
	must(t, run("ip link set "+link+" up"))
	s.router.run("ip link set lo up")
	s.router.run("ip address add %s.2/30 dev uplink", prefix)
	s.router.run("ip link set uplink up")
	must(t, run(fmt.Sprintf("ip route add %s.0/24 via %[1]s.2", prefix)))

	s.suspect = s.addHost("suspect", netip.MustParseAddr(prefix+".5"))
	s.ready = s.addHost("ready", netip.MustParseAddr(prefix+".9"))
	s.ready.listen()
	return s
}

func (s *site) addHost(link string, gateway netip.Addr) *host {
	h := &host{namespace: newNamespace(s.router.t), link: link, address: gateway.Next()}
	// A new namespace takes this setting from the machine.
	h.setIPv4("ip_forward", "0")
	h.setIPv4("icmp_ratemask", "0")
	s.router.run("ip link add name %s type veth peer name eth0 netns %d", link, h.thread)
	s.router.run("ip address add %s/30 dev %s", gateway, link)
	s.router.run("ip link set dev %s up", link)
	h.run("ip address add %s/30 dev eth0", h.address)
	h.run("ip link set eth0 up")
	h.run("ip route add default via %s", gateway)
	return h
}

func (h *host) endpoint() netip.AddrPort { return netip.AddrPortFrom(h.address, kubeletPort) }

// listen opens the kubelet's port. Nothing accepts or reads, as with a process that is frozen.
func (h *host) listen() {
	h.do(func() error {
		listener, err := new(net.ListenConfig).Listen(h.t.Context(), "tcp", h.endpoint().String())
		if err == nil {
			h.t.Cleanup(func() { _ = listener.Close() })
		}
		return err
	})
}

// die leaves the link up and has the host answer nothing, not even ARP, as behind a switch.
func (h *host) die() { h.run("ip address flush dev eth0") }
