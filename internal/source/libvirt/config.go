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
	mostHosts = 256
	// readOnlySocket refuses every change, whatever a client asks for.
	readOnlySocket = "/var/run/libvirt/libvirt-sock-ro"
)

var (
	usualPorts = map[string]string{"ssh": "22", "tls": "16514", "tcp": "16509", "unix": ""}
	comment    = regexp.MustCompile(`(?m)(^|\s)#.*$`)
)

// host is one of libvirt's connection URIs.
type host struct {
	// transport is a key of usualPorts. address is a host and port, or for unix the socket.
	transport, address string
	user, socket       string
	// driver is the URI as the daemon is given it, such as qemu:///system.
	driver string
}

// readHosts takes URIs apart by white space or commas. Its errors quote none, as a password may have been put there.
func readHosts(secret *connect.Secret) ([]host, error) {
	file, err := secret.Require("hosts", "uri", "uris")
	if err != nil {
		return nil, err
	}
	var hosts []host
	for i, line := range strings.Split(comment.ReplaceAllString(file, "$1"), "\n") {
		for uri := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
			if uri == "-" {
				// It was typed as a YAML list.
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
	if len(hosts) == 0 || len(hosts) > mostHosts {
		return nil, fmt.Errorf("the Secret's hosts must hold from 1 to %d URIs, one on each line", mostHosts)
	}
	return hosts, nil
}

func parseHost(uri string) (host, error) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme == "" || len(parsed.Path) < 2 {
		return host{}, errors.New("expected a URI such as qemu+ssh://user@host/system")
	}
	driver, transport, _ := strings.Cut(parsed.Scheme, "+")
	switch {
	case strings.HasPrefix(transport, "libssh"):
		transport = "ssh"
	case transport == "" && parsed.Host == "":
		transport = "unix"
	case transport == "":
		transport = "tls"
	}
	port, known := usualPorts[transport]
	h := host{
		transport: transport, address: net.JoinHostPort(strings.ToLower(parsed.Hostname()), cmp.Or(parsed.Port(), port)),
		user: parsed.User.Username(), socket: cmp.Or(parsed.Query().Get("socket"), readOnlySocket), driver: driver + "://" + strings.TrimSuffix(parsed.Path, "/"),
	}
	switch _, hasPassword := parsed.User.Password(); {
	case !known:
		return host{}, errors.New("the transport must be ssh, tls, tcp or unix")
	case hasPassword:
		return host{}, errors.New("a password is not supported; use an SSH key or a client certificate")
	case (transport == "unix") != (parsed.Hostname() == ""):
		return host{}, errors.New("a URI names a host, unless its transport is unix")
	case transport == "ssh" && h.user == "":
		return host{}, errors.New("ssh needs a user, as in qemu+ssh://user@host/system")
	case transport == "unix":
		h.address = h.socket
	}
	return h, nil
}
