package ocidouble

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// SessionLife is how long a session token claims to last.
const SessionLife = 20 * time.Minute

const sessionPrefix = "ST$"

var hostCertificate = sync.OnceValue(func() []byte {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: instancePrefix + "host", OrganizationalUnit: []string{"opc-certtype:instance", "opc-tenant:" + Tenancy}},
		NotAfter: time.Now().AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &sharedKey().PublicKey, sharedKey())
	if err != nil {
		panic(err)
	}
	return der
})

// Sessions counts the session tokens issued.
func (d *Double) Sessions() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sessions
}

func serveMetadata(w http.ResponseWriter, r *http.Request) {
	certificate := encodePEM("CERTIFICATE", hostCertificate())
	document, ok := map[string]string{
		"instance/region": "iad", "identity/cert.pem": certificate, "identity/intermediate.pem": certificate, "identity/key.pem": Key(),
	}[r.PathValue("document")]
	switch {
	case r.Header.Get("Authorization") != "Bearer Oracle":
		w.WriteHeader(http.StatusUnauthorized)
	case !ok:
		http.NotFound(w, r)
	default:
		_, _ = io.WriteString(w, document)
	}
}

func (d *Double) exchangeCertificate(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Certificate, PublicKey   []byte
		IntermediateCertificates [][]byte
	}
	signed, digest := signatureOf(r), sha256.Sum256(hostCertificate())
	if json.NewDecoder(r.Body).Decode(&asked) == nil && slices.Equal(asked.Certificate, hostCertificate()) && len(asked.IntermediateCertificates) > 0 &&
		signed["keyId"] == Tenancy+"/fed-x509-sha256/"+withColons(digest[:]) && signed.proves(r, &sharedKey().PublicKey, "x-content-sha256") {
		if token, ok := d.openSession(asked.PublicKey); ok {
			doubles.WriteJSON(w, http.StatusOK, object{"token": token})
			return
		}
	}
	refuseCredential(w)
}

// ControlPlane is the part of an OKE control plane that trades that service account token for a session.
func (d *Double) ControlPlane(serviceAccountToken string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ PodKey string }
		_ = json.NewDecoder(r.Body).Decode(&asked)
		block, _ := pem.Decode([]byte(asked.PodKey))
		if block != nil && r.URL.Path == "/resourcePrincipalSessionTokens" && r.Header.Get("Authorization") == "Bearer "+serviceAccountToken && r.Header.Get("Opc-Request-Id") != "" {
			if token, ok := d.openSession(block.Bytes); ok {
				// The reply is a JSON string of JSON in base64, with no newline.
				inner, _ := json.Marshal(object{"token": sessionPrefix + token})
				outer, _ := json.Marshal(inner)
				_, _ = w.Write(outer)
				return
			}
		}
		w.WriteHeader(http.StatusForbidden)
	})
}

func (d *Double) openSession(publicKey []byte) (string, bool) {
	parsed, _ := x509.ParsePKIXPublicKey(publicKey)
	key, ok := parsed.(*rsa.PublicKey)
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"jti": rand.Text(), "res_tenant": Tenancy, "iat": time.Now().Unix(), "exp": time.Now().Add(SessionLife).Unix(),
	}).SignedString(sharedKey())
	if !ok || err != nil {
		return "", false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions++
	d.keys[sessionPrefix+token] = key
	return token, true
}
