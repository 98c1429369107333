package talosdouble

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"slices"
	"sync/atomic"
	"time"

	talosx509 "github.com/siderolabs/crypto/x509"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/role"
)

// The roles that tests need most.
const (
	Reader = role.Reader
	Admin  = role.Admin
)

const lifetime = 24 * time.Hour

// Talosconfig returns a talosconfig with a new certificate for that role, and the double as its endpoint.
func (d *Double) Talosconfig(granted role.Role) []byte {
	return d.TalosconfigFor(granted, time.Now().Add(lifetime), d.endpoint)
}

// InClusterTalosconfig returns what Talos writes for a ServiceAccount. Its user needs Dial.
func (d *Double) InClusterTalosconfig(granted role.Role) []byte {
	return d.TalosconfigFor(granted, time.Now().Add(lifetime), "talos.default")
}

// TalosconfigFor returns a talosconfig with those endpoints, whose certificate expires at that time.
func (d *Double) TalosconfigFor(granted role.Role, expiry time.Time, endpoints ...string) []byte {
	issued := d.authority.issue(&x509.Certificate{
		Subject: pkix.Name{Organization: []string{string(granted)}}, NotAfter: expiry,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return must(clientconfig.NewConfig("double", endpoints, certificatePEM(d.authority.root), &talosx509.PEMEncodedCertificateAndKey{
		Crt: certificatePEM(issued),
		// Talos labels its keys so.
		Key: pem.EncodeToMemory(&pem.Block{Type: "ED25519 PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(issued.PrivateKey))}),
	}).Bytes())
}

// ReplaceCertificates refuses, from the next connection on, every talosconfig
// made so far, as if it had expired. Ask for a new one afterwards.
func (d *Double) ReplaceCertificates() { d.authority.refusedUpTo.Store(d.authority.serial.Load()) }

func (d *Double) serverTLS() *tls.Config {
	clients := x509.NewCertPool()
	clients.AddCert(d.authority.root.Leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		ClientAuth: tls.RequireAndVerifyClientCert,
		ClientCAs:  clients,
		// As in Talos, a machine's certificate names its own addresses and no other's.
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			addresses := []net.IP{net.IPv4(127, 0, 0, 1)}
			if address, ok := d.dialledBy(hello.Conn.RemoteAddr()); ok {
				addresses = append(addresses, address.AsSlice())
			}
			return d.authority.issue(&x509.Certificate{
				IPAddresses: addresses, DNSNames: []string{"talos", "talos.default"}, NotAfter: time.Now().Add(lifetime),
				ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			}), nil
		},
		VerifyConnection: func(state tls.ConnectionState) error {
			client := state.PeerCertificates[0]
			if client.SerialNumber.Int64() <= d.authority.refusedUpTo.Load() {
				return errors.New("the certificate has been replaced")
			}
			if !slices.Equal(client.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
				return errors.New("the certificate is not for clients alone")
			}
			return nil
		},
	}
}

type authority struct {
	root                *tls.Certificate
	serial, refusedUpTo atomic.Int64
}

func newAuthority() *authority {
	a := &authority{}
	a.root = a.issue(&x509.Certificate{
		Subject: pkix.Name{Organization: []string{"talos"}}, NotAfter: time.Now().Add(365 * lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// issue signs a certificate for a new key. The first one is the root, and signs itself.
func (a *authority) issue(template *x509.Certificate) *tls.Certificate {
	seed := make([]byte, ed25519.SeedSize)
	must(rand.Read(seed))
	key := ed25519.NewKeyFromSeed(seed)
	template.SerialNumber = big.NewInt(a.serial.Add(1))
	template.NotBefore = time.Now().Add(-lifetime)
	template.KeyUsage |= x509.KeyUsageDigitalSignature

	signer := a.root
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: must(x509.ParseCertificate(signed))}
}

func certificatePEM(certificate *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})
}
