// Package hclouddouble serves the part of the Hetzner Cloud API that reads servers and networks.
package hclouddouble

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// The project's networks. A machine is in the first, unless its Place is OtherNetwork.
const (
	Network        = "cluster"
	NetworkID      = 4711
	OtherNetwork   = "other"
	OtherNetworkID = 4712
)

const (
	defaultPerPage = 25
	mostPerPage    = 50
)

// Double is one project with the Fleet's machines, and a second, empty one.
type Double struct {
	fleet      *doubles.Fleet
	server     *httptest.Server
	otherToken string

	mu    sync.Mutex
	token string
	limit int
}

// Start serves the API on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet, token: newToken(), otherToken: newToken(), limit: 3600}
	mux := http.NewServeMux()
	mux.Handle("GET /v1/servers", d.guard(d.listServers))
	mux.Handle("GET /v1/servers/{id}", d.guard(d.getServer))
	mux.Handle("GET /v1/networks", d.guard(listNetworks))
	mux.Handle("GET /v1/networks/{id}", d.guard(getNetwork))
	d.server = httptest.NewServer(fleet.Intercept(mux))
	return d
}

func newToken() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte { return d.secret(d.Credentials()[0]) }

// OtherProjectSecret returns a Secret with a valid token of an empty project.
func (d *Double) OtherProjectSecret() map[string][]byte { return d.secret(d.otherToken) }

func (d *Double) secret(token string) map[string][]byte {
	return map[string][]byte{"token": []byte(token), "endpoint": []byte(d.server.URL + "/v1")}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []string{d.token, d.otherToken}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.token = newToken()
}

// SetRateLimit sets the calls an hour that RateLimit-Limit reports, 3,600 at first.
// Only the Throttled fault refuses a call for its rate.
func (d *Double) SetRateLimit(callsPerHour int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.limit = callsPerHour
}

// ProviderID implements doubles.Double.
func (*Double) ProviderID(machine doubles.Machine) string {
	return fmt.Sprintf("hcloud://%d", machine.Number)
}

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}

// guard checks the token, and tells the handler whether it is of the project that has the machines.
func (d *Double) guard(handle func(w http.ResponseWriter, r *http.Request, ours bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		ours, limit := r.Header.Get("Authorization") == "Bearer "+d.token, d.limit
		d.mu.Unlock()
		fault := d.fleet.Fault()
		if fault == doubles.Unauthorized || !ours && r.Header.Get("Authorization") != "Bearer "+d.otherToken {
			refuse(w, http.StatusUnauthorized, "unauthorized", "unable to authenticate")
			return
		}

		remaining, refill := limit-1, time.Second
		if fault == doubles.Throttled {
			// The reset is when the whole quota is back.
			remaining, refill = 0, time.Hour
		}
		w.Header().Set("RateLimit-Limit", strconv.Itoa(limit))
		w.Header().Set("RateLimit-Remaining", strconv.Itoa(remaining))
		w.Header().Set("RateLimit-Reset", strconv.FormatInt(time.Now().Add(refill).Unix(), 10))
		w.Header().Set("X-Correlation-Id", rand.Text())
		switch fault {
		case doubles.Throttled:
			refuse(w, http.StatusTooManyRequests, "rate_limit_exceeded", fmt.Sprintf("limit of %d requests per hour reached", limit))
		case doubles.Forbidden:
			refuse(w, http.StatusForbidden, "forbidden", "insufficient permissions for this request")
		default:
			handle(w, r, ours && fault != doubles.WrongScope)
		}
	}
}

func (d *Double) getServer(w http.ResponseWriter, r *http.Request, ours bool) {
	number, _ := strconv.Atoi(r.PathValue("id"))
	machine, found := d.fleet.Get(number)
	if !ours || !found || machine.State == doubles.Terminated {
		refuse(w, http.StatusNotFound, "not_found", "server not found")
		return
	}
	doubles.WriteJSON(w, http.StatusOK, object{"server": serverOf(machine)})
}

func (d *Double) listServers(w http.ResponseWriter, r *http.Request, ours bool) {
	page, perPage := positive(r, "page", 1), min(positive(r, "per_page", defaultPerPage), mostPerPage)
	if page == 2 && d.fleet.Fault() == doubles.FailedPage {
		refuse(w, http.StatusInternalServerError, "server_error", "internal server error")
		return
	}
	// No order is promised unless one is asked for.
	inOrder := slices.Backward[[]doubles.Machine]
	if sort := r.URL.Query().Get("sort"); sort == "id" || sort == "id:asc" {
		inOrder = slices.All[[]doubles.Machine]
	}
	servers, total := []server{}, 0
	for _, machine := range inOrder(d.fleet.All()) {
		if ours && machine.State != doubles.Terminated {
			if total/perPage == page-1 {
				servers = append(servers, serverOf(machine))
			}
			total++
		}
	}
	doubles.WriteJSON(w, http.StatusOK, object{"servers": servers, "meta": metaOf(page, perPage, total)})
}

func getNetwork(w http.ResponseWriter, r *http.Request, ours bool) {
	for _, network := range networks() {
		if ours && fmt.Sprint(network["id"]) == r.PathValue("id") {
			doubles.WriteJSON(w, http.StatusOK, object{"network": network})
			return
		}
	}
	refuse(w, http.StatusNotFound, "not_found", "network not found")
}

func listNetworks(w http.ResponseWriter, r *http.Request, ours bool) {
	name := r.URL.Query().Get("name")
	found := slices.DeleteFunc(networks(), func(network object) bool { return !ours || name != "" && network["name"] != name })
	doubles.WriteJSON(w, http.StatusOK, object{"networks": found, "meta": metaOf(1, defaultPerPage, len(found))})
}

func positive(r *http.Request, parameter string, otherwise int) int {
	if value, err := strconv.Atoi(r.URL.Query().Get(parameter)); err == nil && value > 0 {
		return value
	}
	return otherwise
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	doubles.WriteJSON(w, status, object{"error": object{"code": code, "message": message, "details": nil}})
}
