// Package hrobotdouble serves the part of the Hetzner Robot webservice that reads servers.
package hrobotdouble

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"sync/atomic"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

const user = "#ws+cleanup"

type object = map[string]any

// Double is one account. Robot knows no power state, so a machine that is Off is ready,
// one that is Halted is ready and cancelled, and a Strange one is in process.
type Double struct {
	fleet        *doubles.Fleet
	server       *httptest.Server
	password     atomic.Value
	failedLogins atomic.Int64
}

// Start serves the API on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet}
	d.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /server", d.listServers)
	mux.HandleFunc("GET /server/{number}", d.getServer)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "NOT_FOUND", "Not Found") })
	d.server = httptest.NewServer(fleet.Intercept(d.guard(mux)))
	return d
}

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	return map[string][]byte{"robot-user": []byte(user), "robot-password": []byte(d.Credentials()[0]), "robot-endpoint": []byte(d.server.URL)}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string {
	password := d.password.Load().(string)
	return []string{password, base64.StdEncoding.EncodeToString([]byte(user + ":" + password))}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() { d.password.Store(rand.Text()) }

// FailedLogins counts the calls that were refused for their credential. The real Robot blocks the caller at three.
func (d *Double) FailedLogins() int { return int(d.failedLogins.Load()) }

// ProviderID implements doubles.Double.
func (*Double) ProviderID(machine doubles.Machine) string {
	return fmt.Sprintf("hrobot://%d", machine.Number)
}

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}

func (d *Double) guard(api http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, password, _ := r.BasicAuth()
		switch fault := d.fleet.Fault(); {
		case fault == doubles.Unauthorized || name != user || password != d.password.Load():
			d.failedLogins.Add(1)
			refuse(w, http.StatusUnauthorized, "UNAUTHORIZED", "Unauthorized")
		case fault == doubles.Forbidden:
			refuse(w, http.StatusForbidden, "FORBIDDEN", "Forbidden")
		case fault == doubles.Throttled:
			doubles.WriteJSON(w, http.StatusForbidden, object{"error": object{
				"status": http.StatusForbidden, "code": "RATE_LIMIT_EXCEEDED", "message": "rate limit exceeded",
				"max_request": 200, "interval": int(doubles.ThrottleFor.Seconds()),
			}})
		default:
			api.ServeHTTP(w, r)
		}
	}
}

func (d *Double) listServers(w http.ResponseWriter, _ *http.Request) {
	var entries []object
	for _, machine := range d.fleet.All() {
		if machine.State != doubles.Terminated {
			entries = append(entries, entryOf(machine))
		}
	}
	switch {
	case len(entries) == 0:
		refuse(w, http.StatusNotFound, "SERVER_NOT_FOUND", "No server found")
	case d.fleet.Fault() == doubles.FailedPage:
		whole, _ := json.Marshal(entries)
		_, _ = w.Write(whole[:len(whole)/2])
	default:
		doubles.WriteJSON(w, http.StatusOK, entries)
	}
}

func (d *Double) getServer(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("number"))
	if machine, found := d.fleet.Get(number); found && machine.State != doubles.Terminated {
		doubles.WriteJSON(w, http.StatusOK, entryOf(machine))
	} else {
		refuse(w, http.StatusNotFound, "SERVER_NOT_FOUND", "Server not found")
	}
}

func entryOf(machine doubles.Machine) object {
	server := object{
		"server_number": machine.Number, "server_name": machine.Name, "status": "ready", "cancelled": machine.State == doubles.Halted,
		"server_ip": machine.IP, "ip": []string{machine.IP}, "server_ipv6_net": nil, "subnet": nil,
		"product": "AX42", "dc": "FSN1-DC1", "traffic": "unlimited", "paid_until": "2030-01-31",
	}
	if machine.State == doubles.Strange {
		server["status"] = "in process"
	}
	if ip, _ := netip.ParseAddr(machine.IP); ip.Is6() {
		network := netip.PrefixFrom(ip, 64).Masked().Addr().String()
		server["server_ip"], server["ip"] = nil, nil
		server["server_ipv6_net"], server["subnet"] = network, []object{{"ip": network, "mask": "64"}}
	}
	return object{"server": server}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	doubles.WriteJSON(w, status, object{"error": object{"status": status, "code": code, "message": message}})
}
