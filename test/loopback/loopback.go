// Package loopback keeps tests on this machine.
package loopback

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// Dial connects to a loopback address, or a socket in the temporary folder, and refuses any other, before any lookup or packet.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	if own := network == "unix" && strings.HasPrefix(filepath.Clean(address), filepath.Clean(os.TempDir())+"/"); !own && !ip.IsLoopback() {
		return nil, fmt.Errorf("tests reach loopback only, not %s", address)
	}
	return (&net.Dialer{}).DialContext(ctx, network, address)
}

// closedPort is where anything goes that an SDK would send elsewhere.
const closedPort = "127.0.0.1:1"

// Isolate removes cloud credentials from this process's environment, and so from
// its children's, and points proxies and metadata services at a closed loopback port.
func Isolate() {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		for _, prefix := range []string{"AWS_", "AZURE_", "GOOGLE_", "GCE_", "OS_", "OCI_", "HCLOUD_", "ROBOT_", "PROXMOX_", "GOVC_", "LIBVIRT_", "TALOS", "IDENTITY_", "MSI_", "NO_PROXY", "KUBECONFIG"} {
			if strings.HasPrefix(strings.ToUpper(name), prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"GCE_METADATA_HOST":           closedPort,
		"OCI_METADATA_BASE_URL":       "http://" + closedPort,
		"HTTP_PROXY":                  "http://" + closedPort,
		"HTTPS_PROXY":                 "http://" + closedPort,
	} {
		_ = os.Setenv(name, value)
	}
}

// The kernel hands out no port in this range by itself, so no other server or connection takes one before its program binds it.
const (
	firstPort = 12000
	portCount = 18000
)

// portsTried starts at random, to keep the suites that run side by side apart.
var portsTried = func() *atomic.Int64 {
	count := &atomic.Int64{}
	count.Store(rand.Int64N(portCount))
	return count
}()

// FreeAddress returns a loopback address that nothing listens on, for a program that is about to start.
func FreeAddress() (address string, err error) {
	const maxTries = 100
	for range maxTries {
		address = fmt.Sprint("127.0.0.1:", firstPort+portsTried.Add(1)%portCount)
		var listener net.Listener
		listener, err = (&net.ListenConfig{}).Listen(context.Background(), "tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}
