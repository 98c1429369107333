package redfish

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const httpsPort = "443"

// httpsSchemes are https, and Metal3's names for Redfish over it.
var httpsSchemes = []string{"https", "redfish", "redfish-virtualmedia", "idrac-redfish", "idrac-virtualmedia", "ilo5-redfish", "ilo5-virtualmedia"}

var errNoAddress = errors.New("its url is no address such as https://10.0.9.11")

// parseAddress reads an entry's url. A host alone will do.
func parseAddress(written string) (string, error) {
	written = strings.TrimSpace(written)
	if written == "" {
		return "", errors.New("it has no url")
	}
	if ip, err := netip.ParseAddr(written); err == nil {
		written = net.JoinHostPort(ip.String(), httpsPort)
	}
	if !strings.Contains(written, "://") {
		written = "https://" + written
	}
	parsed, err := url.Parse(written)
	if err != nil {
		return "", errNoAddress
	}
	path := strings.Trim(parsed.Path, "/") + "/"
	switch {
	case !slices.Contains(httpsSchemes, strings.TrimSuffix(parsed.Scheme, "+https")):
		return "", errors.New("its url must start with https://, as the password is sent only to a verified peer")
	case parsed.User != nil:
		return "", errors.New("its url holds a credential; put that under username and password")
	case path != "/" && !strings.HasPrefix(path, "redfish/"):
		return "", errors.New("its url has a path that is not under /redfish; leave the path out")
	}
	return addressOf(parsed)
}

// addressOf returns a URL's host and port in one spelling, so that no BMC is taken for two.
func addressOf(u *url.URL) (string, error) {
	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
	} else if !isHostName(host) {
		return "", errNoAddress
	}
	port := httpsPort
	if u.Port() != "" {
		number, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || number == 0 {
			return "", errNoAddress
		}
		port = strconv.FormatUint(number, 10)
	}
	return strings.TrimSuffix(net.JoinHostPort(host, port), ":"+httpsPort), nil
}

// isHostName is false for a mistyped IPv4 address or a range of them, such as 10.0.9.011 or 10.0.9.11-20.
func isHostName(host string) bool {
	if strings.Trim(host, "0123456789.-") == "" {
		return false
	}
	plain := strings.ReplaceAll(strings.TrimSuffix(host, "."), "_", "-")
	return len(validation.IsDNS1123Subdomain(plain)) == 0
}
