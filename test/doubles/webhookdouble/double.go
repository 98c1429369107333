// Package webhookdouble serves the webhook protocol, over TLS with a private CA.
package webhookdouble

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// Prefix starts the double's providerIDs.
const Prefix = "inventory://"

const (
	apiVersion = "webhook.nodecleanup.dev/v1"
	perPage    = 1000
)

type object = map[string]any

type question struct {
	APIVersion  string   `json:"apiVersion"`
	Scope       string   `json:"scope"`
	ProviderIDs []string `json:"providerIDs"`
	PageToken   string   `json:"pageToken"`
}

// sees says whether the machine is in the question's scope, which is a machine's Place, or empty for all.
func (q question) sees(machine doubles.Machine) bool {
	return q.Scope == "" || q.Scope == machine.Place
}

// Double is an inventory of the Fleet's machines.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server
	token  atomic.Value
}

// Start serves the protocol on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet}
	d.Rotate()
	mux := http.NewServeMux()
	mux.Handle("POST /v1/lookup", d.guard(d.lookup))
	mux.Handle("POST /v1/list", d.guard(d.list))
	d.server = httptest.NewUnstartedServer(fleet.Intercept(mux))
	d.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.server.StartTLS()
	return d
}

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	return map[string][]byte{
		"url":    []byte(d.server.URL),
		"token":  []byte(d.Credentials()[0]),
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.server.Certificate().Raw}),
	}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string { return []string{d.token.Load().(string)} }

// Rotate implements doubles.Double.
func (d *Double) Rotate() { d.token.Store(rand.Text()) }

// ProviderID implements doubles.Double.
func (*Double) ProviderID(machine doubles.Machine) string {
	return Prefix + strconv.Itoa(machine.Number)
}

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}

func (d *Double) guard(answer func(question) (status int, reply object)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var asked question
		var status int
		var reply object
		switch fault := d.fleet.Fault(); {
		case fault == doubles.Unauthorized || r.Header.Get("Authorization") != "Bearer "+d.Credentials()[0]:
			status, reply = http.StatusUnauthorized, object{"message": "unknown token"}
		case fault == doubles.Forbidden:
			status, reply = http.StatusForbidden, object{"message": "the token may not read this scope"}
		case fault == doubles.Throttled:
			w.Header().Set("Retry-After", strconv.Itoa(int(doubles.ThrottleFor.Seconds())))
			status, reply = http.StatusTooManyRequests, object{"message": "too many requests"}
		case json.NewDecoder(r.Body).Decode(&asked) != nil || asked.APIVersion != apiVersion:
			status, reply = http.StatusBadRequest, object{"message": "expected " + apiVersion}
		default:
			status, reply = answer(asked)
		}
		doubles.WriteJSON(w, status, reply)
	}
}

func (d *Double) lookup(asked question) (int, object) {
	results := []object{}
	for _, id := range asked.ProviderIDs {
		number, _ := strconv.Atoi(strings.TrimPrefix(id, Prefix))
		result := object{"providerID": id, "outcome": "Absent"}
		if machine, found := d.fleet.Get(number); found && asked.sees(machine) {
			result["outcome"], result["machine"] = "Found", d.machineOf(machine)
		}
		results = append(results, result)
	}
	if d.fleet.Fault() == doubles.FailedPage {
		results = results[:len(results)/2]
	}
	return http.StatusOK, object{"apiVersion": apiVersion, "results": results}
}

// list pages by machine number, so that a deletion hides no other machine.
func (d *Double) list(asked question) (int, object) {
	if asked.PageToken != "" && d.fleet.Fault() == doubles.FailedPage {
		return http.StatusInternalServerError, object{"message": "the database went away"}
	}
	all := d.fleet.All()
	from, _ := strconv.Atoi(asked.PageToken)
	start, _ := slices.BinarySearchFunc(all, from, func(machine doubles.Machine, number int) int { return machine.Number - number })
	machines := []object{}
	for _, machine := range all[start:] {
		if len(machines) == perPage {
			return http.StatusOK, object{"apiVersion": apiVersion, "machines": machines, "nextPageToken": strconv.Itoa(machine.Number)}
		}
		if asked.sees(machine) {
			machines = append(machines, d.machineOf(machine))
		}
	}
	return http.StatusOK, object{"apiVersion": apiVersion, "machines": machines, "complete": true}
}

func (d *Double) machineOf(machine doubles.Machine) object {
	states := [...]string{
		doubles.Running: "Running", doubles.Off: "Off", doubles.Halted: "Suspended", doubles.Strange: "Commissioning", doubles.Terminated: "Terminated",
	}
	return object{
		"providerID": d.ProviderID(machine), "state": states[machine.State], "created": machine.Created,
		"names": []string{machine.Name}, "addresses": append([]string{}, strings.Fields(machine.IP)...), "systemUUID": machine.UUID,
	}
}
