package api

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
)

// Socket is where the Talos API of the machine at that address listens.
func Socket(address netip.Addr) string {
	return netip.AddrPortFrom(address, constants.ApidPort).String()
}

// parseEndpoints returns each endpoint as host:port. It leaves out the
// in-cluster Service, whose name needs a DNS that may be down with the Nodes.
func parseEndpoints(given []string) ([]string, error) {
	var endpoints []string
	for i, endpoint := range given {
		endpoint = strings.TrimSpace(endpoint)
		if endpoint == "" {
			continue
		}
		host, port, ok := splitEndpoint(endpoint)
		if !ok {
			return nil, fmt.Errorf("its endpoint number %d must be one host name or address, with or without a port", i+1)
		}
		if !isInClusterService(host) {
			endpoints = append(endpoints, net.JoinHostPort(host, port))
		}
	}
	return endpoints, nil
}

func isInClusterService(host string) bool {
	return host == "talos.default" || host == "talos.default.svc" || strings.HasPrefix(host, "talos.default.svc.")
}

func splitEndpoint(endpoint string) (host, port string, ok bool) {
	port = strconv.Itoa(constants.ApidPort)
	if _, err := netip.ParseAddr(endpoint); err == nil {
		return endpoint, port, true
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "//" + endpoint
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || !isOneBareHost(parsed) {
		return "", "", false
	}
	if parsed.Scheme == "https" {
		port = "443"
	}
	port = cmp.Or(parsed.Port(), port)
	_, err = strconv.ParseUint(port, 10, 16)
	return parsed.Hostname(), port, err == nil
}

// isOneBareHost is false for a list of hosts, and for a URL with a user or a path.
func isOneBareHost(endpoint *url.URL) bool {
	if endpoint.Hostname() == "" || strings.Contains(endpoint.Host, ",") {
		return false
	}
	return endpoint.User == nil && len(endpoint.Path) <= len("/")
}
