package libvirt

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/heap"
)

func words(values ...uint32) (encoded []byte) {
	for _, value := range values {
		encoded = binary.BigEndian.AppendUint32(encoded, value)
	}
	return encoded
}

// answer returns the packet that answers a call. It claims to be longer than it is by missing bytes.
func answer(call []byte, status uint32, body []byte, missing int) []byte {
	const reply = 1
	packet := words(uint32(headerSize + len(body) + missing))
	packet = append(packet, call[4:16]...)
	packet = append(packet, words(reply)...)
	packet = append(packet, call[20:24]...)
	packet = append(packet, words(status)...)
	return append(packet, body...)
}

// playDaemon is a host that misbehaves at the first call of that procedure, and answers all before it with zeros.
func playDaemon(conn net.Conn, procedure uint32, misbehave func(conn net.Conn, call []byte)) {
	defer func() { _ = conn.Close() }()
	for {
		call := make([]byte, headerSize)
		if _, err := io.ReadFull(conn, call); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(call))-headerSize)
		if binary.BigEndian.Uint32(call[procedureAt:]) == procedure {
			misbehave(conn, call)
			return
		}
		_, _ = conn.Write(answer(call, 0, words(0, 0), 0))
	}
}

func TestWhatBrokenHostsClaimToSendIsNotAllocated(t *testing.T) {
	const huge = 100 << 20
	sends := func(status uint32, body []byte, missing int) func(net.Conn, []byte) {
		return func(conn net.Conn, call []byte) { _, _ = conn.Write(answer(call, status, body, missing)) }
	}
	block := make([]byte, 1<<20)
	for name, test := range map[string]struct {
		procedure uint32
		misbehave func(net.Conn, []byte)
	}{
		"a long packet":        {procedureListAllDomains, sends(0, nil, 30<<20)},
		"many domains":         {procedureListAllDomains, sends(0, words(huge/40), 0)},
		"a long name":          {procedureListAllDomains, sends(0, words(1, huge), 0)},
		"many ways to sign in": {procedureAuthList, sends(0, words(huge/4), 0)},
		"a long error":         {procedureListAllDomains, sends(1, words(1, 0, 1, huge), 0)},
		"answers to no call": {procedureListAllDomains, func(conn net.Conn, call []byte) {
			copy(call[20:], words(9999))
			for range 20 {
				_, _ = conn.Write(answer(call, 0, nil, len(block)))
				_, _ = conn.Write(block)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var hosts []string
			for i := range 8 {
				hosts = append(hosts, fmt.Sprintf("qemu:///system?socket=/host-%d", i))
			}
			env := &connect.Env{Secret: withHosts(strings.Join(hosts, "\n")), Dial: func(context.Context, string, string) (net.Conn, error) {
				ours, theirs := net.Pipe()
				go playDaemon(theirs, test.procedure, test.misbehave)
				return ours, nil
			}}
			provider, err := New(v1alpha1.LibvirtSource{}, env)
			if err != nil {
				t.Fatal(err)
			}
			var inventory infra.Inventory
			cost := heap.Allocated(func() { inventory, _ = provider.List(t.Context(), infra.ByName) })
			if gap := inventory.Gaps[infra.ByName]; cost > heap.RefusedReplies || !strings.Contains(fmt.Sprint(gap), "is not libvirt's") {
				t.Errorf("it cost %d MiB, and the error is: %v", cost, gap)
			}
		})
	}
}
