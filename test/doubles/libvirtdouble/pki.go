package libvirtdouble

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// NewPKI makes a CA, and returns ca.crt, tls.crt and tls.key for a server on loopback and for a client.
func NewPKI() (server, client map[string][]byte) {
	template := func(name string) *x509.Certificate {
		return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true}
	}
	ca, caKey := template("ca"), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ca.IsCA, ca.KeyUsage = true, x509.KeyUsageCertSign
	ca = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, ca, ca, &caKey.PublicKey, caKey))))
	issue := func(name string, usage x509.ExtKeyUsage) map[string][]byte {
		leaf, key := template(name), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		leaf.IPAddresses, leaf.KeyUsage, leaf.ExtKeyUsage = []net.IP{{127, 0, 0, 1}}, x509.KeyUsageDigitalSignature|x509.KeyUsageKeyEncipherment, []x509.ExtKeyUsage{usage}
		return map[string][]byte{
			"ca.crt":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}),
			"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, leaf, ca, &key.PublicKey, caKey))}),
			"tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
		}
	}
	return issue("server", x509.ExtKeyUsageServerAuth), issue("client", x509.ExtKeyUsageClientAuth)
}

// must is for steps that fail only if the double itself is wrong, or libvirtd is missing.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
