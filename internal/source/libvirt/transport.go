package libvirt

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// denied is a refusal of our credential.
type denied struct{ error }

// handshake turns a plain connection into one that speaks libvirt's protocol.
// The library's own dialers read the pod's files, and heed no context.
type handshake func(context.Context, net.Conn) (net.Conn, error)

func newHandshake(h host, env *connect.Env) (handshake, error) {
	switch h.transport {
	case "ssh":
		return sshHandshake(h, env)
	case "tls":
		return tlsHandshake(h, env)
	}
	return func(_ context.Context, conn net.Conn) (net.Conn, error) { return conn, nil }, nil
}

func tlsHandshake(h host, env *connect.Env) (handshake, error) {
	certificate := env.Secret.Value("tls.crt", "clientcert.pem")
	key := env.Secret.Value("tls.key", "clientkey.pem")
	if certificate == "" || key == "" {
		return nil, env.Secret.Missing("the keys tls.crt and tls.key, for TLS")
	}
	env.Conceal(key)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return nil, errors.New("tls.crt and tls.key are not a PEM certificate and that certificate's key")
	}
	name, _, _ := net.SplitHostPort(h.address)
	config, err := connect.HTTPOptions{CA: env.Secret.CA("cacert.pem"), ServerName: name}.TLS()
	if err != nil {
		return nil, err
	}
	config.Certificates = []tls.Certificate{pair}
	return func(ctx context.Context, plain net.Conn) (net.Conn, error) {
		conn := tls.Client(plain, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		// The daemon sends a 1 once it has accepted our certificate, and otherwise hangs up.
		var verdict [1]byte
		_, err := io.ReadFull(conn, verdict[:])
		if err != nil || verdict[0] != 1 {
			return nil, denied{errors.New("it refuses the client certificate; check its CA and tls_allowed_dn_list")}
		}
		return conn, nil
	}, nil
}
