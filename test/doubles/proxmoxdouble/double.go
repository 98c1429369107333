// Package proxmoxdouble serves a Proxmox VE cluster from a Fleet, over TLS with a private CA.
// A machine's Number is its VMID, and its Place is its host.
package proxmoxdouble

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

// The names in the double's cluster. Host holds the machines that have no Place.
const (
	Region     = "cluster-1"
	Host       = "pve1"
	SecondHost = "pve2"
	ThirdHost  = "pve3"
	User       = "node-cleanup@pve"
	TokenID    = User + "!audit"
)

// Quirks are the ways in which this cluster differs from a healthy one that shows the credential everything.
type Quirks struct {
	NoQuorum, Standalone bool
	OfflineHost          string
	// Denied has NoAccess on its own path, and DeniedByPool on its pool's.
	Denied, DeniedByPool int
	// OutsidePool, if set, limits the credential to a pool that holds all VMs but this one.
	OutsidePool int
	// NoACLAudit keeps the credential from reading who has which role.
	NoACLAudit bool
	// SecondFactor makes a password insufficient.
	SecondFactor bool
	// Listed and Config override fields of a VM's entry in the list, and of its configuration.
	Listed, Config map[int]map[string]any
	// AfterList runs each time that the list of VMs has been made, before it is sent.
	AfterList func()
}

// Double is a Proxmox VE cluster of three hosts.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server

	mu     sync.Mutex
	quirks Quirks
	secret string
	ticket string
}

// Start serves the fleet on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet}
	d.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api2/json/access/ticket", d.login)
	for path, serve := range map[string]func(call){
		"cluster/status": status, "cluster/resources": resources, "cluster/nextid": nextID,
		"nodes/{node}/qemu/{vmid}/config": config, "nodes/{node}/qemu/{vmid}/status/current": currentStatus,
		"access/permissions": permissions, "access/acl": acl,
	} {
		mux.HandleFunc("GET /api2/json/"+path, d.authenticated(serve))
	}
	d.server = httptest.NewUnstartedServer(fleet.Intercept(mux))
	d.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.server.StartTLS()
	return d
}

// URL returns the cluster's address, with no path.
func (d *Double) URL() string { return d.server.URL }

// Entry returns the cluster's entry in the list of config.yaml.
func (d *Double) Entry(region string) string {
	return fmt.Sprintf("  - url: %s/api2/json\n    region: %s\n    token_id: %q\n    token_secret: %q\n", d.URL(), region, TokenID, d.Credentials()[0])
}

// Secret implements doubles.Double, with the cloud controller manager's file.
func (d *Double) Secret() map[string][]byte {
	return map[string][]byte{
		"config.yaml": []byte("clusters:\n" + d.Entry(Region)),
		"ca.crt":      pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.server.Certificate().Raw}),
	}
}

// Credentials implements doubles.Double: the token's secret, which is also the user's password, then the ticket.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []string{d.secret, d.ticket}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.mu.Lock()
	d.secret = rand.Text()
	d.mu.Unlock()
	d.RevokeTickets()
}

// RevokeTickets ends every session, and leaves the password valid.
func (d *Double) RevokeTickets() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ticket = "PVE:" + User + ":6A2E51C0::" + rand.Text() + "+/=="
}

// SetQuirks replaces the quirks.
func (d *Double) SetQuirks(quirks Quirks) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.quirks = quirks
}

// ProviderID implements doubles.Double.
func (d *Double) ProviderID(machine doubles.Machine) string {
	return fmt.Sprintf("proxmox://%s/%d", Region, machine.Number)
}

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}

func (d *Double) begin(w http.ResponseWriter, r *http.Request) (c call, secret, ticket string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return call{ResponseWriter: w, request: r, fleet: d.fleet, Quirks: d.quirks}, d.secret, d.ticket
}

func (d *Double) login(w http.ResponseWriter, r *http.Request) {
	c, secret, ticket := d.begin(w, r)
	switch {
	case c.refuse(r.PostFormValue("username") == User && r.PostFormValue("password") == secret):
	case c.SecondFactor:
		c.reply(object{"username": User, "ticket": "PVE:!tfa!partial", "NeedTFA": 1})
	default:
		c.reply(object{"username": User, "ticket": ticket, "CSRFPreventionToken": "6A2E51C0:unused"})
	}
}

func (d *Double) authenticated(serve func(call)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, secret, ticket := d.begin(w, r)
		if !c.refuse(r.Header.Get("Authorization") == "PVEAPIToken="+TokenID+"="+secret || r.Header.Get("Cookie") == "PVEAuthCookie="+ticket) {
			serve(c)
		}
	}
}
