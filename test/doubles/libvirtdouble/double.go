// Package libvirtdouble keeps a Fleet as the domains of a real libvirtd, behind an SSH server of our own that can misbehave.
package libvirtdouble

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// Double is one host. Its domains follow the fleet at each connection.
type Double struct {
	*Daemon
	fleet    *doubles.Fleet
	listener net.Listener
	hostKey  ssh.Signer

	mu       sync.Mutex
	key      ed25519.PrivateKey
	mirrored map[int]doubles.Machine
}

// Start serves the fleet on loopback. It needs libvirtd on PATH.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{
		Daemon: must(StartDaemon()), fleet: fleet, hostKey: must(ssh.NewSignerFromKey(newKey())), key: newKey(), mirrored: map[int]doubles.Machine{},
		listener: must((&net.ListenConfig{}).Listen(context.Background(), "tcp", "127.0.0.1:0")),
	}
	go func() {
		for {
			conn, err := d.listener.Accept()
			if err != nil {
				return
			}
			go d.serve(conn)
		}
	}()
	return d
}

func newKey() ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	return must(key, err)
}

func (d *Double) serve(plain net.Conn) {
	defer func() { _ = plain.Close() }()
	fault := d.fleet.Call()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, shown ssh.PublicKey) (*ssh.Permissions, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if fault == doubles.Unauthorized || !bytes.Equal(shown.Marshal(), must(ssh.NewPublicKey(d.key.Public())).Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(d.hostKey)
	_, channels, requests, err := ssh.NewServerConn(plain, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		if fault == doubles.Forbidden || asked.ChannelType() != "direct-streamlocal@openssh.com" || !bytes.Contains(asked.ExtraData(), []byte("/libvirt-sock-ro")) {
			_ = asked.Reject(ssh.Prohibited, "open failed")
		} else if channel, _, err := asked.Accept(); err == nil {
			d.forward(channel, fault)
			_ = channel.Close()
		}
	}
}

func (d *Double) forward(client ssh.Channel, fault doubles.Fault) {
	replies := map[doubles.Fault]string{
		doubles.ServerError: "\x00\x00\x00\x01", doubles.Unavailable: "", doubles.HTML404: "<html>404 Not Found</html>", doubles.EmptyObject: "{}", doubles.Oversized: "\x04\x00\x00\x00",
	}
	if reply, broken := replies[fault]; broken {
		_, _ = io.WriteString(client, reply)
		return
	}
	if fault == doubles.Hang {
		_, _ = io.Copy(io.Discard, client)
		return
	}
	d.Mirror()
	daemon := must(loopback.Dial(context.Background(), "unix", d.Socket))
	go func() {
		_, _ = io.Copy(daemon, client)
		_ = daemon.Close()
	}()
	if fault == doubles.FailedPage {
		_, _ = io.CopyN(client, daemon, 64<<10)
	} else {
		_, _ = io.Copy(client, daemon)
	}
}

// Mirror makes the domains what the fleet says. A connection that is not through SSH needs it first.
func (d *Double) Mirror() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for number, was := range d.mirrored {
		if is, exists := d.fleet.Get(number); !exists || is != was {
			domain := must(d.Admin.DomainLookupByUUID(golibvirt.UUID(uuid.MustParse(was.UUID))))
			if domain.ID >= 0 {
				check(d.Admin.DomainDestroy(domain))
			}
			check(d.Admin.DomainUndefine(domain))
			delete(d.mirrored, number)
		}
	}
	for _, machine := range d.fleet.All() {
		if _, done := d.mirrored[machine.Number]; done || machine.State == doubles.Terminated {
			continue
		}
		domain := must(d.Admin.DomainDefineXML(Definition(machine)))
		if d.mirrored[machine.Number] = machine; machine.State != doubles.Off {
			check(d.Admin.DomainCreate(domain))
		}
		if machine.State == doubles.Halted || machine.State == doubles.Strange {
			check(d.Admin.DomainSuspend(domain))
		}
	}
}

// Definition returns the XML of a machine's domain.
func Definition(machine doubles.Machine) string {
	return fmt.Sprintf("<domain type='test'><name>%s</name><uuid>%s</uuid><memory>1024</memory><os><type>hvm</type></os></domain>", machine.Name, machine.UUID)
}

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	address := d.listener.Addr().String()
	return map[string][]byte{
		"hosts": []byte("test+ssh://reader@" + address + "/default\n"), "ssh-privatekey": []byte(d.Credentials()[0]),
		"known_hosts": []byte(knownhosts.Line([]string{address}, d.hostKey.PublicKey()) + "\n"),
	}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []string{string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(d.key))}))}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.key = newKey()
}

// ProviderID implements doubles.Double.
func (d *Double) ProviderID(machine doubles.Machine) string { return "libvirt://" + machine.UUID }

// Close implements doubles.Double.
func (d *Double) Close() {
	_ = d.listener.Close()
	d.Stop()
}
