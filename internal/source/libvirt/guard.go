package libvirt

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"

	golibvirt "github.com/digitalocean/go-libvirt"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// A packet starts with seven 32-bit words: its length, program, version, procedure, type, serial and status.
const (
	headerSize    = 28
	procedureAt   = 12
	procedureOpen = 1
)

var errBadPacket = fmt.Errorf("the reply is not libvirt's, or is larger than %d MiB", connect.MaxReply>>20)

// guard stands between the library and the daemon. The library opens every connection for
// writing, which amounts to root on the host, and allocates whatever length a reply claims.
type guard struct {
	net.Conn
	replies *bufio.Reader
	// unread is what is left of the packet that is being read.
	unread    int
	badPacket atomic.Bool
}

func newGuard(conn net.Conn) *guard { return &guard{Conn: conn, replies: bufio.NewReader(conn)} }

// Dial implements the library's Dialer.
func (g *guard) Dial() (net.Conn, error) { return g, nil }

// Write sets the read-only flag, which is the last word of the call that opens the connection.
// It takes only whole packets, so that this call cannot pass in parts.
func (g *guard) Write(packet []byte) (int, error) {
	if len(packet) < headerSize || int(binary.BigEndian.Uint32(packet)) != len(packet) {
		return 0, errors.New("the request is too long")
	}
	if binary.BigEndian.Uint32(packet[procedureAt:]) == procedureOpen {
		packet = slices.Clone(packet)
		packet[len(packet)-1] |= byte(golibvirt.ConnectRo)
	}
	return g.Conn.Write(packet)
}

// Read checks the length of each packet before the library sees it.
func (g *guard) Read(into []byte) (int, error) {
	if g.unread == 0 {
		word, err := g.replies.Peek(4)
		if err != nil {
			// The library tries again for ever after an error that calls itself temporary.
			return 0, net.ErrClosed
		}
		length := binary.BigEndian.Uint32(word)
		if length < headerSize || length > connect.MaxReply {
			g.badPacket.Store(true)
			return 0, errBadPacket
		}
		g.unread = int(length)
	}
	n, err := g.replies.Read(into[:min(len(into), g.unread)])
	if g.unread -= n; err != nil {
		return n, net.ErrClosed
	}
	return n, nil
}
