package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	maxHosts = 256
	// readOnlySocket refuses every change, whatever a client asks for.
	readOnlySocket = "/var/run/libvirt/libvirt-sock-ro"
)

var (
	defaultPorts = map[string]string{"ssh": "22", "tls": "16514", "tcp": "16509", "unix": ""}
	comment      = regexp.MustCompile(`(?m)(^|\s)#.*$`)
)

// host is one of libvirt's connection URIs.
type host struct {
	// transport is a key of defaultPorts.
	transport string
	// address is a host and port, or for unix the socket.
	address string
	user    string
	socket  string
	// driver is the URI as the daemon is given it, such as qemu:///system.
	driver string
}

// readHosts splits the Secret's URIs at white space or commas. Its errors quote no URI, as one may hold a password.
func readHosts(secret *connect.Secret) ([]host, error) {
	file, err := secret.Require("hosts", "uri", "uris")
	if err != nil {
		return nil, err
	}
	var hosts []host
	withoutComments := comment.ReplaceAllString(file, "$1")
	for i, line := range strings.Split(withoutComments, "\n") {
		for uri := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
			if uri == "-" {
				// The user has typed the hosts as a YAML list.
				continue
			}
			parsed, err := parseHost(strings.Trim(uri, `"'`))
			if err != nil {
				return nil, fmt.Errorf("line %d of the Secret's hosts: %w", i+1, err)
			}
			if !slices.Contains(hosts, parsed) {
				hosts = append(hosts, parsed)
			}
		}
	}
	if len(hosts) == 0 || len(hosts) > maxHosts {
		return nil, fmt.Errorf("the Secret's hosts must hold from 1 to %d URIs, one on each line", maxHosts)
	}
	return hosts, nil
}

func parseHost(uri string) (host, error) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme == "" || len(parsed.Path) < 2 {
		return host{}, errors.New("expected a URI such as qemu+ssh://user@host/system")
	}
	driver, transport := splitScheme(parsed)
	if err := validateURI(parsed, transport); err != nil {
		return host{}, err
	}
	port := cmp.Or(parsed.Port(), defaultPorts[transport])
	h := host{
		transport: transport,
		address:   net.JoinHostPort(strings.ToLower(parsed.Hostname()), port),
		user:      parsed.User.Username(),
		socket:    cmp.Or(parsed.Query().Get("socket"), readOnlySocket),
		driver:    driver + "://" + strings.TrimSuffix(parsed.Path, "/"),
	}
	if transport == "unix" {
		h.address = h.socket
	}
	return h, nil
}

// splitScheme takes a scheme such as qemu+ssh apart. A scheme with no transport gets the one that libvirt would use.
func splitScheme(uri *url.URL) (driver, transport string) {
	driver, transport, _ = strings.Cut(uri.Scheme, "+")
	switch {
	case strings.HasPrefix(transport, "libssh"):
		return driver, "ssh"
	case transport != "":
		return driver, transport
	case uri.Host == "":
		return driver, "unix"
	default:
		return driver, "tls"
	}
}

func validateURI(uri *url.URL, transport string) error {
	if _, known := defaultPorts[transport]; !known {
		return errors.New("the transport must be ssh, tls, tcp or unix")
	}
	if _, hasPassword := uri.User.Password(); hasPassword {
		return errors.New("a password is not supported; use an SSH key or a client certificate")
	}
	needsHost := transport != "unix"
	hasHost := uri.Hostname() != ""
	if hasHost != needsHost {
		return errors.New("a URI names a host, unless its transport is unix")
	}
	if transport == "ssh" && uri.User.Username() == "" {
		return errors.New("ssh needs a user, as in qemu+ssh://user@host/system")
	}
	return nil
}
