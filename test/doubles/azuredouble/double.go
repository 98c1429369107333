// Package azuredouble serves Microsoft Entra's token endpoint and Azure's compute API from a Fleet.
package azuredouble

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// The double's account.
const (
	Tenant       = "0c5e7d1a-4b7f-4e0b-9a55-3d2f6c8e1b01"
	ClientID     = "7a9d3c52-1e64-4f8a-b0c7-5e2a8d4f6c02"
	Subscription = "e3b1f6d8-92a4-4c17-8f3e-6b0d5a7c9e03"
	// Group is the usual resource group.
	Group = "Cluster-Nodes"
)

// A machine's Place is one of these or the name of a Uniform scale set, after "<group>/" if it
// is not in Group. With no Place it is in the Uniform set "pool". Any other set ends with its last member.
const (
	Standalone = "standalone"
	Flexible   = "flexible"
	usualSet   = "pool"
)

// Double is the API.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server

	mu                        sync.Mutex
	clientSecret, accessToken string
	federatedToken            string
	certificate               *x509.Certificate
	signIns                   int
	override                  func(http.ResponseWriter, *http.Request) bool
}

// Start serves the fleet over TLS, which the SDK demands of an authority.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet}
	d.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /"+Tenant+"/v2.0/.well-known/openid-configuration", d.discover)
	mux.HandleFunc("POST /"+Tenant+"/oauth2/v2.0/token", d.issueToken)
	mux.Handle("GET /subscriptions/", fleet.Intercept(http.HandlerFunc(d.serveCompute)))
	d.server = httptest.NewUnstartedServer(mux)
	d.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.server.StartTLS()
	return d
}

// URL is both the authority and Resource Manager.
func (d *Double) URL() string { return d.server.URL }

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	config, _ := json.MarshalIndent(map[string]any{
		"cloud": "AzurePublicCloud", "tenantId": Tenant, "subscriptionId": Subscription, "resourceGroup": Group,
		"aadClientId": ClientID, "aadClientSecret": d.Credentials()[0], "useManagedIdentityExtension": false,
		"resourceManagerEndpoint": d.URL(), "activeDirectoryEndpoint": d.URL(),
	}, "", "\t")
	return map[string][]byte{
		"azure.json": config,
		"ca.crt":     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.server.Certificate().Raw}),
	}
}

// Credentials implements doubles.Double: the client secret, then the access token.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []string{d.clientSecret, d.accessToken}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clientSecret, d.accessToken = "8Q~+/"+rand.Text(), rand.Text()
}

// ProviderID implements doubles.Double.
func (d *Double) ProviderID(machine doubles.Machine) string { return "azure://" + locate(machine).id() }

// Override lets a test answer compute calls in the double's place, by returning true.
func (d *Double) Override(answer func(http.ResponseWriter, *http.Request) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.override = answer
}

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}
