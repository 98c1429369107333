package doubles

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"
)

// Fault is a way in which a provider misbehaves.
type Fault string

// Faults that a Fleet produces by itself.
const (
	None Fault = ""
	// WrongScope hides every machine, as valid credentials for another project do.
	WrongScope  Fault = "wrong scope"
	ServerError Fault = "500"
	Unavailable Fault = "503"
	HTML404     Fault = "HTML 404"
	EmptyObject Fault = "200 {}"
	Hang        Fault = "hang"
	Oversized   Fault = "oversized reply"
)

// Faults that each double produces, in its provider's own words.
const (
	Unauthorized Fault = "401"
	Forbidden    Fault = "403"
	// Throttled asks for a pause of ThrottleFor, where the provider has a way to say so.
	Throttled Fault = "429"
	// FailedPage fails a list's second page, or cuts an unpaged list short.
	FailedPage Fault = "failed page"
)

// ThrottleFor is the pause that a Throttled double asks for.
const ThrottleFor = 2 * time.Minute

// SetFault makes the provider misbehave until the next call of SetFault.
func (f *Fleet) SetFault(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

// Fault returns the fault in force.
func (f *Fleet) Fault() Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fault
}

// SetLatency delays every call.
func (f *Fleet) SetLatency(latency time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latency = latency
}

// Calls counts the requests that have reached the double.
func (f *Fleet) Calls() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls
}

// Call counts a request, delays it by the latency, and returns the fault in force.
func (f *Fleet) Call() Fault {
	f.mu.Lock()
	f.calls++
	fault, latency := f.fault, f.latency
	f.mu.Unlock()
	time.Sleep(latency)
	return fault
}

// padding is shared, so that a test of the client's memory does not measure the double's.
var padding = sync.OnceValue(func() []byte { return bytes.Repeat([]byte(" "), 1<<20) })

// Intercept counts the calls to an API, and answers in its place under the faults that look the same everywhere.
func (f *Fleet) Intercept(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch f.Call() {
		case ServerError:
			// Proxies do echo headers, which is how credentials get into errors.
			http.Error(w, "upstream failed for "+r.Header.Get("Authorization")+" "+r.Header.Get("X-Auth-Token"), http.StatusInternalServerError)
		case Unavailable:
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
		case HTML404:
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, "<html><body><h1>404 Not Found</h1></body></html>")
		case EmptyObject:
			WriteJSON(w, http.StatusOK, struct{}{})
		case Hang:
			// The server notices a closed connection only once the body is read.
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case Oversized:
			w.Header().Set("Content-Type", "application/json")
			for range 64 {
				if _, err := w.Write(padding()); err != nil {
					return
				}
			}
		default:
			if f.refuses(r) {
				http.Error(w, "refused by the proxy", http.StatusForbidden)
				return
			}
			api.ServeHTTP(w, r)
		}
	})
}

// WriteJSON sends a JSON reply.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Double is one provider's API, served on loopback from a Fleet.
type Double interface {
	// Secret returns the data of a Secret with the endpoint and the credential now in force.
	Secret() map[string][]byte
	// Credentials lists the secret values now in force, none of which may show in a message.
	Credentials() []string
	// Rotate replaces the credential. The old one, and sessions opened with it, are refused.
	Rotate()
	// ProviderID returns the native providerID of a machine.
	ProviderID(machine Machine) string
	Close()
}
