package gcedouble

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// PodToken is the service account token that workload identity federation exchanges at /token.
const PodToken = "projected.service-account.token"

const (
	account     = "node-cleanup@" + Project + ".iam.gserviceaccount.com"
	scopePrefix = "https://www.googleapis.com/auth/"
)

// signingKey is slow to make, so all doubles share it. The key's id is what rotates.
var signingKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

func privateKeyPEM() string {
	der, _ := x509.MarshalPKCS8PrivateKey(signingKey())
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keyID, d.tokens = rand.Text(), nil
}

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	key, _ := json.MarshalIndent(map[string]string{
		"type":           "service_account",
		"project_id":     d.keyProject,
		"private_key_id": d.keyID,
		"private_key":    privateKeyPEM(),
		"client_email":   account,
		"token_uri":      d.URL() + "/token",
	}, "", "  ")
	return map[string][]byte{"credentials.json": key, "endpoint": []byte(d.URL())}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]string{PodToken, strings.Split(privateKeyPEM(), "\n")[10]}, d.tokens...)
}

func (d *Double) serveToken(w http.ResponseWriter, r *http.Request) {
	var granted bool
	switch r.PostFormValue("grant_type") {
	case "urn:ietf:params:oauth:grant-type:jwt-bearer":
		granted = d.verify(r.PostFormValue("assertion"))
	case "urn:ietf:params:oauth:grant-type:token-exchange":
		granted = r.PostFormValue("subject_token") == PodToken && r.PostFormValue("scope") == scopePrefix+"cloud-platform"
	}
	if !granted {
		doubles.WriteJSON(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "Invalid grant " + r.PostForm.Encode()})
		return
	}
	d.grant(w)
}

// verify checks a service account's signed assertion, and that it asks for no more than reading.
func (d *Double) verify(assertion string) bool {
	parts := strings.Split(assertion, ".")
	if len(parts) != 3 {
		return false
	}
	var fields struct{ Kid, Iss, Aud, Scope string }
	for _, part := range parts[:2] {
		decoded, _ := base64.RawURLEncoding.DecodeString(part)
		_ = json.Unmarshal(decoded, &fields)
	}
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	d.mu.Lock()
	defer d.mu.Unlock()
	return fields.Kid == d.keyID && fields.Iss == account && fields.Aud == d.URL()+"/token" && fields.Scope == scopePrefix+"compute.readonly" &&
		rsa.VerifyPKCS1v15(&signingKey().PublicKey, crypto.SHA256, digest[:], signature) == nil
}

func (d *Double) grant(w http.ResponseWriter) {
	token := "ya29." + rand.Text()
	d.mu.Lock()
	d.tokens = append(d.tokens, token)
	d.mu.Unlock()
	doubles.WriteJSON(w, http.StatusOK, object{"access_token": token, "expires_in": 3599, "token_type": "Bearer"})
}

func (d *Double) authorized(r *http.Request) bool {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	d.mu.Lock()
	defer d.mu.Unlock()
	return bearer && slices.Contains(d.tokens, token)
}

func (d *Double) serveMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Metadata-Flavor", "Google")
	switch path := r.PathValue("path"); {
	case r.Header.Get("Metadata-Flavor") != "Google":
		http.Error(w, "Missing required header: Metadata-Flavor", http.StatusForbidden)
	case path == "instance/service-accounts/default/token":
		d.grant(w)
	case path == "project/project-id":
		_, _ = io.WriteString(w, Project)
	default:
		http.NotFound(w, r)
	}
}
