package redfish

import (
	"crypto/sha1" //nolint:gosec // Only its size is used.
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// fingerprintLabel is what openssl and others print before a fingerprint.
var fingerprintLabel = regexp.MustCompile(`(?i)^\s*sha-?\d+( fingerprint)?\s*[=:]`)

// parseFingerprint returns a fingerprint as formatFingerprint writes it.
func parseFingerprint(written string) (string, error) {
	if written == "" {
		return "", nil
	}
	unlabelled := fingerprintLabel.ReplaceAllString(written, "")
	digits := strings.Join(strings.Fields(strings.ReplaceAll(unlabelled, ":", "")), "")
	sum, err := hex.DecodeString(digits)
	if err == nil && len(sum) == sha1.Size {
		return "", errors.New("its fingerprint is SHA-1, and must be SHA-256")
	}
	if err != nil || len(sum) != sha256.Size {
		return "", errors.New("its fingerprint is not the 64 hex digits of a SHA-256")
	}
	return formatFingerprint(sum), nil
}

func formatFingerprint(sum []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}

func fingerprintOf(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.Raw)
	return formatFingerprint(sum[:])
}

// tlsConfig verifies the BMC within the handshake, and so before any request. It tells saw of each fingerprint, trusted or not.
func (e entry) tlsConfig(host string, roots *x509.CertPool, saw func(fingerprint string)) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		// crypto/tls would refuse a self-signed certificate before VerifyConnection saw it, so our check takes the place of its own.
		InsecureSkipVerify: true, //nolint:gosec // See VerifyConnection.
		VerifyConnection: func(peer tls.ConnectionState) error {
			fingerprint := fingerprintOf(peer.PeerCertificates[0])
			saw(fingerprint)
			if e.fingerprint == "" {
				return verifySigned(peer.PeerCertificates, host, roots)
			}
			if fingerprint != e.fingerprint {
				return fmt.Errorf("%w, as it has another fingerprint than its entry", errUntrusted)
			}
			return nil
		},
	}
}

// verifySigned words its own errors, since those of crypto/x509 hold the time of the call.
func verifySigned(chain []*x509.Certificate, host string, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, intermediate := range chain[1:] {
		intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: intermediates})
	if err == nil {
		return nil
	}
	flaw := "is signed by no known CA"
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		flaw = "is for another name"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		flaw = "has expired, or is not valid yet"
	}
	return fmt.Errorf("%w, as it %s; give its entry a fingerprint, or use a valid certificate with its CA in ca.crt", errUntrusted, flaw)
}
