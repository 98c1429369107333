package redfishdouble

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// Quirks are the ways in which one BMC differs from the standard, or from the others.
type Quirks struct {
	// TrailingSlash redirects a path that has none with a 308, as an old iLO does.
	TrailingSlash bool
	// SwappedUUID reverses the bytes of the UUID's first three groups.
	SwappedUUID bool
	// PageSize, if set, splits the list of systems into pages.
	PageSize int
	// EditSystem, if set, changes each ComputerSystem before it is sent.
	EditSystem func(system map[string]any)
	// Handler, if set, answers every request in the BMC's place.
	Handler http.HandlerFunc
}

// Traffic is what a BMC has been sent.
type Traffic struct {
	Requests, FailedLogins int
	// Writes counts the requests that were no GET, such as one for a session.
	Writes int
	// MostAtOnce is the greatest number of requests that were under way together.
	MostAtOnce int
}

// BMC is the Redfish service of one or more machines.
type BMC struct {
	site    *Double
	numbers []int
	server  *httptest.Server
	api     http.Handler

	mu       sync.Mutex
	quirks   Quirks
	traffic  Traffic
	underWay int
}

func startBMC(site *Double, numbers []int) *BMC {
	b := &BMC{site: site, numbers: numbers}
	b.api = site.fleet.Intercept(http.HandlerFunc(b.serveAPI))
	b.server = httptest.NewUnstartedServer(http.HandlerFunc(b.serve))
	b.server.TLS = &tls.Config{Certificates: []tls.Certificate{site.authority.issue()}, MinVersion: tls.VersionTLS12}
	// Tests have clients refuse the certificate.
	b.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	b.server.StartTLS()
	return b
}

// URL is the BMC's entry in a list.
func (b *BMC) URL() string { return b.server.URL }

// Address is the BMC's host and port.
func (b *BMC) Address() string { return b.server.Listener.Addr().String() }

// Fingerprint returns the SHA-256 of the BMC's certificate, as openssl prints it.
func (b *BMC) Fingerprint() string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(b.server.Certificate().Raw)), " ", ":")
}

// SetQuirks replaces the BMC's quirks.
func (b *BMC) SetQuirks(quirks Quirks) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.quirks = quirks
}

func (b *BMC) currentQuirks() Quirks {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.quirks
}

// Traffic returns what the BMC has been sent so far.
func (b *BMC) Traffic() Traffic {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.traffic
}

func (b *BMC) close() {
	b.server.CloseClientConnections()
	b.server.Close()
}

func (b *BMC) serve(w http.ResponseWriter, r *http.Request) {
	b.begin(r)
	defer b.end()
	if handler := b.currentQuirks().Handler; handler != nil {
		handler(w, r)
		return
	}
	if len(b.machines()) == 0 {
		// The BMC has left with its servers. The port stays ours, so that no other test's server gets its calls.
		panic(http.ErrAbortHandler)
	}
	b.api.ServeHTTP(w, r)
}

func (b *BMC) begin(r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.traffic.Requests++
	if r.Method != http.MethodGet {
		b.traffic.Writes++
	}
	b.underWay++
	b.traffic.MostAtOnce = max(b.traffic.MostAtOnce, b.underWay)
}

func (b *BMC) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.underWay--
}

// admits counts a failed login. Like some real BMCs, it sends no challenge.
func (b *BMC) admits(r *http.Request) bool {
	name, password, _ := r.BasicAuth()
	if name == Username && password == b.site.Password() && b.site.fleet.Fault() != doubles.Unauthorized {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.traffic.FailedLogins++
	return false
}

func (b *BMC) machines() []doubles.Machine {
	var machines []doubles.Machine
	for _, number := range b.numbers {
		machine, found := b.site.fleet.Get(number)
		if found && machine.State != doubles.Terminated {
			machines = append(machines, machine)
		}
	}
	return machines
}
