package hostprobe

import (
	"context"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

func listen(t *testing.T) (net.Listener, netip.AddrPort) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener, netip.MustParseAddrPort(listener.Addr().String())
}

func TestAProbeSendsNothingAndHangsUp(t *testing.T) {
	listener, endpoint := listen(t)
	if got := New(nil)(t.Context(), []netip.AddrPort{endpoint})[endpoint]; got != existence.PortAccepts {
		t.Fatalf("got the state %d", got)
	}

	connection, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = connection.Close() }()
	if err := connection.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if sent, err := io.ReadAll(connection); err != nil || len(sent) > 0 {
		t.Errorf("the probe sent %q, and the read ended with %v", sent, err)
	}
}

func TestAClosedPortRefuses(t *testing.T) {
	listener, endpoint := listen(t)
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	if got := New(nil)(t.Context(), []netip.AddrPort{endpoint})[endpoint]; got != existence.PortRefuses {
		t.Errorf("got the state %d", got)
	}
}

func endpoints(count int) []netip.AddrPort {
	var all []netip.AddrPort
	for address := netip.MustParseAddr("127.1.0.1"); len(all) < count; address = address.Next() {
		all = append(all, netip.AddrPortFrom(address, 10250))
	}
	return all
}

func TestAnyOtherFailureIsSilence(t *testing.T) {
	for _, cause := range []error{syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EPERM, context.DeadlineExceeded} {
		probe := New(func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: cause}
		})
		endpoint := endpoints(1)[0]
		if got := probe(t.Context(), []netip.AddrPort{endpoint})[endpoint]; got != existence.PortSilent {
			t.Errorf("%v: got the state %d", cause, got)
		}
	}
}

func TestHostsThatTimeOutShareAWait(t *testing.T) {
	hang := func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for count, want := range map[int]time.Duration{1: Timeout, maxOpen: Timeout, maxOpen + 1: 2 * Timeout} {
		synctest.Test(t, func(t *testing.T) {
			started := time.Now()
			states := New(hang)(t.Context(), endpoints(count))
			if took := time.Since(started); took != want || len(states) != count {
				t.Errorf("%d hosts took %s on the test's clock, and gave %d states", count, took, len(states))
			}
		})
	}
}
