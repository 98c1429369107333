package libvirt

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // known_hosts hashes its names with it.
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// sshHandshake has sshd forward to the daemon's socket, so that no command runs on the host.
func sshHandshake(h host, env *connect.Env) (handshake, error) {
	key, err := env.Secret.Require("ssh-privatekey", "id_ed25519", "id_ecdsa", "id_rsa")
	if err != nil {
		return nil, err
	}
	env.Conceal(key)
	signer, err := ssh.ParsePrivateKey([]byte(key))
	if err != nil {
		return nil, errors.New("ssh-privatekey is not an SSH private key with no passphrase")
	}
	trusted := hostKeys(env.Secret.Value("known_hosts"), knownhosts.Normalize(h.address))
	if len(trusted) == 0 {
		return nil, env.Secret.Missing(fmt.Sprintf("the key known_hosts with a line for %s, as ssh-keyscan prints it", knownhosts.Normalize(h.address)))
	}
	config := &ssh.ClientConfig{User: h.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	config.HostKeyCallback = func(_ string, _ net.Addr, shown ssh.PublicKey) error {
		if slices.ContainsFunc(trusted, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), shown.Marshal()) }) {
			return nil
		}
		return errors.New("its host key is not trusted, as it is not the one in known_hosts")
	}
	// Otherwise the host may show a key of a kind that we do not have.
	for _, key := range trusted {
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
		}
	}
	return func(ctx context.Context, plain net.Conn) (net.Conn, error) {
		conn, channels, requests, err := ssh.NewClientConn(plain, h.address, config)
		if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
			return nil, denied{fmt.Errorf("it refuses the SSH key for the user %s", h.user)}
		} else if err != nil {
			return nil, err
		}
		forwarded, err := ssh.NewClient(conn, channels, requests).DialContext(ctx, "unix", h.socket)
		if err != nil {
			return nil, fmt.Errorf("sshd does not forward to %s; check that libvirt runs, and that the key may forward ports: %w", h.socket, err)
		}
		return forwarded, nil
	}, nil
}

// hostKeys returns a host's keys from known_hosts, unless one is revoked. The library's reader takes only a file's path.
func hostKeys(knownHosts, name string) (keys []ssh.PublicKey) {
	var revoked []string
	for line := range strings.Lines(knownHosts) {
		switch marker, names, key, _, _, err := ssh.ParseKnownHosts([]byte(line)); {
		case err != nil:
		case marker == "revoked":
			revoked = append(revoked, string(key.Marshal()))
		case marker == "" && slices.ContainsFunc(names, func(written string) bool { return isName(written, name) }):
			keys = append(keys, key)
		}
	}
	return slices.DeleteFunc(keys, func(key ssh.PublicKey) bool { return slices.Contains(revoked, string(key.Marshal())) })
}

func isName(written, name string) bool {
	hashed, ok := strings.CutPrefix(written, "|1|")
	if !ok {
		return strings.EqualFold(written, name)
	}
	encodedSalt, digest, _ := strings.Cut(hashed, "|")
	salt, _ := base64.StdEncoding.DecodeString(encodedSalt) // A bad one matches nothing.
	hash := hmac.New(sha1.New, salt)
	hash.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)) == digest
}
