package libvirt

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"

	golibvirt "github.com/digitalocean/go-libvirt"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// packetCopies is how often a packet is in memory: with SSH, with the guard and with the library.
const packetCopies = 3

var errBadPacket = fmt.Errorf("the reply is not libvirt's, or is larger than %d MiB", maxPacket>>20)

// guard stands between the library and the daemon. The library opens every connection for
// writing, which amounts to root on the host, and allocates whatever length a reply claims.
type guard struct {
	net.Conn
	replies *bufio.Reader
	// unread is what is left of the packet that is being read.
	unread []byte
	// unanswered counts the calls that have had no reply.
	unanswered atomic.Int32
	// refusal is why the guard has ended the connection, if it has.
	refusal atomic.Pointer[error]
}

func newGuard(conn net.Conn) *guard { return &guard{Conn: conn, replies: bufio.NewReader(conn)} }

// Dial implements the library's Dialer.
func (g *guard) Dial() (net.Conn, error) { return g, nil }

// Write sets the read-only flag, which is the last word of the call that opens the connection.
// Write takes only whole packets, so that the opening call cannot pass in parts.
func (g *guard) Write(packet []byte) (int, error) {
	if len(packet) < headerSize || int(binary.BigEndian.Uint32(packet)) != len(packet) {
		return 0, errors.New("the request is too long")
	}
	if binary.BigEndian.Uint32(packet[procedureAt:]) == procedureOpen {
		packet = slices.Clone(packet)
		packet[len(packet)-1] |= byte(golibvirt.ConnectRo)
	}
	g.unanswered.Add(1)
	return g.Conn.Write(packet)
}

// Read gives the library only packets that have arrived whole, and have been checked.
func (g *guard) Read(into []byte) (int, error) {
	if len(g.unread) == 0 {
		packet, err := g.nextPacket()
		if err != nil {
			// The library tries again for ever after an error that calls itself temporary.
			return 0, net.ErrClosed
		}
		g.unread = packet
	}
	n := copy(into, g.unread)
	g.unread = g.unread[n:]
	return n, nil
}

func (g *guard) nextPacket() ([]byte, error) {
	word, err := g.replies.Peek(wordSize)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(word)
	if length < headerSize || length > maxPacket {
		return nil, g.refuse(errBadPacket)
	}
	// We subscribe to no events, so each packet must answer a call.
	stillUnanswered := g.unanswered.Add(-1)
	if stillUnanswered < 0 {
		return nil, g.refuse(errBadPacket)
	}
	var memory connect.Reservation
	defer memory.Release()
	if err := memory.Grow(packetCopies * int(length)); err != nil {
		return nil, g.refuse(err)
	}
	packet := make([]byte, length)
	if _, err := io.ReadFull(g.replies, packet); err != nil {
		return nil, err
	}
	if !holdsWhatItClaims(packet) {
		return nil, g.refuse(errBadPacket)
	}
	return packet, nil
}

func (g *guard) refuse(why error) error {
	g.refusal.Store(&why)
	return why
}
