// Package vspheredouble serves a Fleet from govmomi's simulator, vcsim, over TLS with a private CA.
// A machine's Place is its datacenter. vcsim knows neither permissions nor lost hosts, so the Quirks set those by hand.
package vspheredouble

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// The names in the double's vCenter.
const (
	User             = "node-cleanup@vsphere.local"
	Datacenter       = "DC0"
	SecondDatacenter = "DC1"
)

// Quirks are the ways in which this vCenter differs from a healthy one.
type Quirks struct {
	// Hidden is the number of a machine that the account may not see.
	Hidden int
	// HostState, if set, is the connection state of the second datacenter's host.
	HostState types.HostSystemConnectionState
	// Edit changes the VMs of the machines with these numbers.
	Edit map[int]func(*mo.VirtualMachine)
}

// Double is a vCenter with two datacenters, each with a host and a VM of vcsim's own.
type Double struct {
	fleet  *doubles.Fleet
	model  *simulator.Model
	inner  *simulator.Server
	server *httptest.Server

	// mu is held throughout each call.
	mu              sync.Mutex
	quirks          Quirks
	password        string
	logins, logouts int
	// sessions are the cookies that vcsim has set and that still count.
	sessions map[string]bool
	// mirrored are the fleet's VMs in the simulator.
	mirrored []types.ManagedObjectReference
}

// Start serves the fleet on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet, model: simulator.VPX()}
	d.model.Datacenter, d.model.Cluster, d.model.Machine = 2, 0, 1
	d.model.ServiceContent.About.ApiVersion, d.model.ServiceContent.About.InstanceUuid = "8.0.3.0", uuid.NewString()
	if err := d.model.Create(); err != nil {
		panic(err)
	}
	d.Rotate()
	d.model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.User(User)}
	d.inner = d.model.Service.NewServer()
	d.model.Map().Handler = d.beforeMethod
	d.model.Map().SessionManager().ValidLogin = func(login *types.Login) bool {
		d.logins++
		return login.UserName == User && login.Password == d.password && fleet.Fault() != doubles.Unauthorized
	}
	d.server = httptest.NewUnstartedServer(fleet.Intercept(http.HandlerFunc(d.serve)))
	d.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.server.StartTLS()
	return d
}

func (d *Double) serve(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fleet.Fault() == doubles.Throttled {
		w.Header().Set("Retry-After", fmt.Sprint(doubles.ThrottleFor.Seconds()))
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if cookies := r.Cookies(); len(cookies) == 0 || !d.sessions[cookies[0].Value] || d.fleet.Fault() == doubles.Unauthorized {
		r.Header.Del("Cookie")
	}
	d.model.Service.ServeMux.ServeHTTP(w, r)
	if cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie")); err == nil {
		d.sessions[cookie.Value] = true
	}
}

func (d *Double) beforeMethod(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	denied := &types.NoPermission{Object: &method.This, PrivilegeId: "System.View"}
	switch body := method.Body.(type) {
	case *types.Logout:
		d.logouts++
	case *types.CreateContainerView:
		if d.fleet.Fault() == doubles.Forbidden {
			return nil, denied
		}
		d.mirror(ctx)
	case *types.RetrievePropertiesEx:
		if body.SpecSet[0].ObjectSet[0].Obj == reference(d.quirks.Hidden) {
			return nil, denied
		}
	case *types.ContinueRetrievePropertiesEx:
		if d.fleet.Fault() == doubles.FailedPage {
			return nil, &types.SystemError{Reason: "the page is lost"}
		}
	}
	return nil, nil
}

// Address returns the host and the port.
func (d *Double) Address() (host, port string) {
	host, port, _ = net.SplitHostPort(d.server.Listener.Addr().String())
	return host, port
}

// Certificate returns the server's own.
func (d *Double) Certificate() *x509.Certificate { return d.server.Certificate() }

// Secret implements doubles.Double, with the controller's keys and its file.
func (d *Double) Secret() map[string][]byte {
	const file = "global:\n  port: %s\n  secretName: vsphere\nvcenter:\n  main:\n    server: %s\n    datacenters:\n      - %s\n      - %s\n"
	host, port := d.Address()
	return map[string][]byte{
		"vsphere.conf":     fmt.Appendf(nil, file, port, host, Datacenter, SecondDatacenter),
		host + ".username": []byte(User), host + ".password": []byte(d.Credentials()[0]),
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.Certificate().Raw}),
	}
}

// Credentials implements doubles.Double: the password, then the sessions.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.AppendSeq([]string{d.password}, maps.Keys(d.sessions))
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.ExpireSessions()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.password = rand.Text()
}

// ExpireSessions ends every session, as idleness does.
func (d *Double) ExpireSessions() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions = map[string]bool{}
}

// Sessions counts the attempts to log in, and the logouts.
func (d *Double) Sessions() (logins, logouts int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logins, d.logouts
}

// SetQuirks replaces the quirks.
func (d *Double) SetQuirks(quirks Quirks) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.quirks = quirks
}

// ProviderID implements doubles.Double.
func (d *Double) ProviderID(machine doubles.Machine) string { return "vsphere://" + machine.UUID }

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
	d.inner.Close()
	d.model.Remove()
}
