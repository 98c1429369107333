package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS returns the settings for a connection.
func (o HTTPOptions) TLS() (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		Certificates:       o.ClientCertificates,
		ServerName:         o.ServerName,
		InsecureSkipVerify: o.Insecure, //nolint:gosec // See HTTPOptions.
	}
	if o.CA != "" {
		pool, err := x509.SystemCertPool()
		if err != nil || o.InCluster || o.OnlyCA {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM([]byte(o.CA)) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		config.RootCAs = pool
	}
	if o.Pinned != nil && !o.Insecure {
		// crypto/tls would refuse a self-signed certificate before VerifyConnection saw it, so our check takes the place of its own.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(peer tls.ConnectionState) error {
			return o.verifySignedOrPinned(peer.PeerCertificates, config.RootCAs)
		}
	}
	return config, nil
}

func (o HTTPOptions) verifySignedOrPinned(chain []*x509.Certificate, roots *x509.CertPool) error {
	leaf := chain[0]
	intermediates := x509.NewCertPool()
	for _, intermediate := range chain[1:] {
		intermediates.AddCert(intermediate)
	}
	_, err := leaf.Verify(x509.VerifyOptions{DNSName: o.ServerName, Roots: roots, Intermediates: intermediates})
	if err == nil || o.Pinned(leaf) {
		return nil
	}
	return &tls.CertificateVerificationError{
		UnverifiedCertificates: chain,
		Err:                    fmt.Errorf("its thumbprint is not the configured one, and %w", err),
	}
}
