//go:build kubelet

package kubelet

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// cable is a TCP proxy between a kubelet and the API server, which a test can cut.
type cable struct {
	address, target string

	mu sync.Mutex
	// plugged ends when the cable is cut, and takes every connection with it.
	plugged context.Context
	unplug  context.CancelFunc
}

func newCable(t *testing.T, target string) *cable {
	t.Helper()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	c := &cable{address: listener.Addr().String(), target: target}
	c.mend()
	t.Cleanup(func() { _ = listener.Close(); c.cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.carry(near)
		}
	}()
	return c
}

func (c *cable) carry(near net.Conn) {
	defer func() { _ = near.Close() }()
	c.mu.Lock()
	ctx, hangUp := context.WithCancel(c.plugged)
	c.mu.Unlock()
	defer hangUp()
	far, err := loopback.Dial(ctx, "tcp", c.target)
	if err != nil {
		return
	}
	defer func() { _ = far.Close() }()
	go func() { _, _ = io.Copy(far, near); hangUp() }()
	go func() { _, _ = io.Copy(near, far); hangUp() }()
	<-ctx.Done()
}

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unplug()
}

func (c *cable) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plugged, c.unplug = context.WithCancel(context.Background())
}
