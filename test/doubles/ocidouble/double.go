// Package ocidouble serves OCI's Core Services API from a Fleet, and the exchanges by which a pod signs in.
package ocidouble

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// The double's account.
const (
	Tenancy = "ocid1.tenancy.oc1..aaaaaaaatenancy"
	User    = "ocid1.user.oc1..aaaaaaaauser"
	Region  = "us-ashburn-1"
	// Compartment is the usual one. A machine's Place is the OCID of another.
	Compartment = "ocid1.compartment.oc1..aaaaaaaanodes"

	instancePrefix = "ocid1.instance.oc1.iad.anuwcljt"
)

// Making an RSA key is slow, so all doubles share one, and differ in its fingerprint.
var sharedKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// Key returns the user's private key, as PKCS #1 in PEM.
func Key() string { return encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(sharedKey())) }

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// Double is the API.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server

	mu          sync.Mutex
	fingerprint string
	// keys holds the user's key and those of sessions, by key id.
	keys     map[string]*rsa.PublicKey
	sessions int
	override func(http.ResponseWriter, *http.Request) bool
}

// Start serves the fleet.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet}
	d.Rotate()
	core := http.NewServeMux()
	core.HandleFunc("GET /20160918/instances/{id}", d.getInstance)
	core.HandleFunc("GET /20160918/instances", d.listInstances)
	core.HandleFunc("GET /20160918/vnicAttachments", d.listAttachments)
	core.HandleFunc("GET /20160918/privateIps", d.listPrivateIPs)

	mux := http.NewServeMux()
	mux.Handle("/20160918/", fleet.Intercept(d.guard(core)))
	mux.HandleFunc("GET /opc/v2/{document...}", serveMetadata)
	mux.HandleFunc("POST /v1/x509", d.exchangeCertificate)
	d.server = httptest.NewServer(mux)
	return d
}

// URL is that of the API and of the auth service. The metadata service is under /opc/v2.
func (d *Double) URL() string { return d.server.URL }

// Fingerprint returns the fingerprint now in force.
func (d *Double) Fingerprint() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fingerprint
}

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	return map[string][]byte{
		"endpoint": []byte(d.URL()),
		"cloud-provider.yaml": fmt.Appendf(nil, "auth:\n  region: %s\n  tenancy: %s\n  user: %s\n  fingerprint: %s\n  key: |\n    %s\ncompartment: %s\n",
			Region, Tenancy, User, d.Fingerprint(), strings.ReplaceAll(strings.TrimSpace(Key()), "\n", "\n    "), Compartment),
	}
}

// Credentials implements doubles.Double: a line of the key, and the session tokens.
func (d *Double) Credentials() []string {
	credentials := []string{strings.Split(Key(), "\n")[10]}
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.keys {
		if token, ok := strings.CutPrefix(id, sessionPrefix); ok {
			credentials = append(credentials, token)
		}
	}
	return credentials
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	var digest [16]byte
	_, _ = rand.Read(digest[:])
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fingerprint = withColons(digest[:])
	d.keys = map[string]*rsa.PublicKey{Tenancy + "/" + User + "/" + d.fingerprint: &sharedKey().PublicKey}
}

func withColons(digest []byte) string {
	return strings.Join(strings.Fields(fmt.Sprintf("% x", digest)), ":")
}

// ProviderID implements doubles.Double.
func (d *Double) ProviderID(machine doubles.Machine) string { return "oci://" + ocid(machine) }

// Override lets a test answer API calls in the double's place, by returning true.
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
