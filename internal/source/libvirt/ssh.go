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
	config, err := sshConfig(h, env)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, plain net.Conn) (net.Conn, error) {
		conn, channels, requests, err := ssh.NewClientConn(plain, h.address, config)
		if err != nil {
			if strings.Contains(err.Error(), "unable to authenticate") {
				return nil, denied{fmt.Errorf("it refuses the SSH key for the user %s", h.user)}
			}
			return nil, err
		}
		forwarded, err := ssh.NewClient(conn, channels, requests).DialContext(ctx, "unix", h.socket)
		if err != nil {
			return nil, fmt.Errorf("sshd does not forward to %s; check that libvirt runs, and that the key may forward ports: %w", h.socket, err)
		}
		return forwarded, nil
	}, nil
}

func sshConfig(h host, env *connect.Env) (*ssh.ClientConfig, error) {
	key, err := env.Secret.Require("ssh-privatekey", "id_ed25519", "id_ecdsa", "id_rsa")
	if err != nil {
		return nil, err
	}
	env.Conceal(key)
	signer, err := ssh.ParsePrivateKey([]byte(key))
	if err != nil {
		return nil, errors.New("ssh-privatekey is not an SSH private key with no passphrase")
	}
	name := knownhosts.Normalize(h.address)
	trusted := hostKeys(env.Secret.Value("known_hosts"), name)
	if len(trusted) == 0 {
		return nil, env.Secret.Missing(fmt.Sprintf("the key known_hosts with a line for %s, as ssh-keyscan prints it", name))
	}
	return &ssh.ClientConfig{
		User: h.user,
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: func(_ string, _ net.Addr, shown ssh.PublicKey) error {
			if !containsKey(trusted, shown) {
				return errors.New("its host key is not trusted, as it is not the one in known_hosts")
			}
			return nil
		},
		// A host has keys of several kinds, and left to itself may show one that known_hosts lacks.
		HostKeyAlgorithms: algorithmsOf(trusted),
	}, nil
}

func algorithmsOf(keys []ssh.PublicKey) []string {
	var algorithms []string
	for _, key := range keys {
		if key.Type() == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			algorithms = append(algorithms, key.Type())
		}
	}
	return algorithms
}

func containsKey(keys []ssh.PublicKey, wanted ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), wanted.Marshal()) })
}

// hostKeys returns those of a host's keys in known_hosts that are not revoked. The library's reader takes only a file's path.
func hostKeys(knownHosts, name string) []ssh.PublicKey {
	var keys, revoked []ssh.PublicKey
	for line := range strings.Lines(knownHosts) {
		marker, names, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil {
			// The line is blank, a comment or damaged.
			continue
		}
		if marker == "revoked" {
			revoked = append(revoked, key)
			continue
		}
		namesHost := slices.ContainsFunc(names, func(written string) bool { return isName(written, name) })
		if marker == "" && namesHost {
			keys = append(keys, key)
		}
	}
	return slices.DeleteFunc(keys, func(key ssh.PublicKey) bool { return containsKey(revoked, key) })
}

// isName says whether a name in known_hosts, which may be hashed, is that of the host.
func isName(written, name string) bool {
	hashed, ok := strings.CutPrefix(written, "|1|")
	if !ok {
		return strings.EqualFold(written, name)
	}
	encodedSalt, digest, _ := strings.Cut(hashed, "|")
	salt, _ := base64.StdEncoding.DecodeString(encodedSalt) // A damaged salt matches nothing.
	hash := hmac.New(sha1.New, salt)
	hash.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)) == digest
}
