// Package gcedouble serves Compute Engine's instance reads, Google's token services and the metadata server from a Fleet.
package gcedouble

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"sync"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// Where a machine is, unless its Place names another zone.
const (
	Project = "shop-prod"
	Zone    = "europe-west1-b"
	Network = "default"
)

// AccountsProject is another project, on which the credential has no rights.
const AccountsProject = "shop-accounts"

// Double is one project.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server

	mu         sync.Mutex
	keyID      string
	tokens     []string
	downZone   string
	keyProject string
}

// Start serves the fleet on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet, keyProject: Project}
	d.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", d.serveToken)
	mux.HandleFunc("GET /computeMetadata/v1/{path...}", d.serveMetadata)
	mux.Handle("GET /compute/v1/projects/{project}/zones/{zone}/instances/{name}", d.compute(d.get))
	mux.Handle("GET /compute/v1/projects/{project}/zones/{zone}/instances", d.compute(d.list))
	mux.Handle("GET /compute/v1/projects/{project}/aggregated/instances", d.compute(d.aggregatedList))
	d.server = httptest.NewServer(fleet.Intercept(mux))
	return d
}

// URL is the root of every service.
func (d *Double) URL() string { return d.server.URL }

// Close implements doubles.Double.
func (d *Double) Close() { d.server.Close() }

// ProviderID implements doubles.Double. The id is a name, which a later machine can take over.
func (*Double) ProviderID(machine doubles.Machine) string {
	return "gce://" + Project + "/" + zoneOf(machine) + "/" + machine.Name
}

func zoneOf(machine doubles.Machine) string { return cmp.Or(machine.Place, Zone) }

// SetZoneDown fails that zone's calls, and leaves it out of the aggregated list with a warning. "" ends the outage.
func (d *Double) SetZoneDown(zone string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.downZone = zone
}

func (d *Double) zoneDown() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.downZone
}

// KeepAccountElsewhere makes the Secret's key one of AccountsProject. Its rights stay on Project.
func (d *Double) KeepAccountElsewhere() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keyProject = AccountsProject
}
