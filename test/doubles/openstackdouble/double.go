// Package openstackdouble serves Keystone and Nova from a Fleet, over TLS with a private CA.
// A machine's Place is its cell. The cell named SecondRegion is in that region, and all others are in Region.
package openstackdouble

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// The names in the double's cloud.
const (
	Region       = "RegionOne"
	SecondRegion = "RegionTwo"
	ProjectID    = "3d5c0e1b7a9f4c62a8e4b1f09c7d2e55"
	ProjectName  = "kubernetes"
	UserID       = "9b1e44f0c2d7436fa05d8c3e6a7b1290"
	UserName     = "node-cleanup"
	CredentialID = "c41f7d09e85b4a3c9e2706b5d1a8f374"
	TrustID      = "70e2a9c4d15f48b6b3c8f0a61d9e4527"
)

// Quirks are the ways in which this cloud differs from a healthy, current one.
type Quirks struct {
	// Password, if set, is the user's password in place of the application credential's secret.
	Password string
	// KeystoneStatus, if set, is Keystone's answer to everything.
	KeystoneStatus int
	// NewestMinor is the x of Nova's newest microversion 2.x. The default is 100.
	NewestMinor int
	// PageSize is Nova's max_limit. The default is 1000.
	PageSize int
	// IgnoreMarker serves the first page again and again.
	IgnoreMarker bool
	// DownCell and DownRegion do not answer.
	DownCell, DownRegion string
	// NeutronDown fails every reply that would describe a server in full.
	NeutronDown bool
	// Status and Task override those of the machines with these numbers.
	Status, Task map[int]string
}

// Double is an OpenStack cloud with two regions.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server

	mu     sync.Mutex
	quirks Quirks
	secret string
	token  string
	logins int
}

// Start serves the fleet on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet}
	d.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /identity/v3/auth/tokens", d.login)
	mux.HandleFunc("GET /{region}/v2.1/servers/detail", d.nova(listServers))
	mux.HandleFunc("GET /{region}/v2.1/servers/{id}", d.nova(showServer))
	d.server = httptest.NewUnstartedServer(fleet.Intercept(mux))
	d.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.server.StartTLS()
	return d
}

// AuthURL returns Keystone's address, with no version.
func (d *Double) AuthURL() string { return d.server.URL + "/identity" }

// Secret implements doubles.Double, with an application credential in cloud.conf.
func (d *Double) Secret() map[string][]byte {
	const conf = "[Global]\nauth-url=%s/v3\nregion=%s\napplication-credential-id=%s\napplication-credential-secret=%q\nca-file=/etc/config/ca.crt\n"
	return map[string][]byte{
		"cloud.conf": fmt.Appendf(nil, conf, d.AuthURL(), Region, CredentialID, d.Credentials()[0]),
		"ca.crt":     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.server.Certificate().Raw}),
	}
}

// Credentials implements doubles.Double: the application credential's secret, then the token.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []string{d.secret, d.token}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.RevokeTokens()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.secret = rand.Text()
}

// RevokeTokens ends every session, and leaves the credential valid.
func (d *Double) RevokeTokens() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.token = "gAAAAA" + rand.Text()
}

// Logins counts the attempts to log in.
func (d *Double) Logins() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logins
}

// SetQuirks replaces the quirks.
func (d *Double) SetQuirks(quirks Quirks) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.quirks = quirks
}

// ProviderID implements doubles.Double.
func (d *Double) ProviderID(machine doubles.Machine) string { return "openstack:///" + machine.UUID }

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}

// refuse answers under the faults that Keystone and Nova put in the same words.
func (d *Double) refuse(w http.ResponseWriter, authentic bool) bool {
	switch fault := d.fleet.Fault(); {
	case fault == doubles.Throttled:
		w.Header().Set("Retry-After", fmt.Sprint(doubles.ThrottleFor.Seconds()))
		keystoneError(w, http.StatusTooManyRequests)
	case fault == doubles.Unauthorized || !authentic:
		keystoneError(w, http.StatusUnauthorized)
	default:
		return false
	}
	return true
}
