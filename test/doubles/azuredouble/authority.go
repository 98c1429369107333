package azuredouble

import (
	"crypto/rand"
	"crypto/x509"
	"net/http"

	"github.com/golang-jwt/jwt/v5"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// TrustCertificate lets the application sign in with that certificate's key.
func (d *Double) TrustCertificate(certificate *x509.Certificate) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.certificate = certificate
}

// TrustFederatedToken lets the application sign in with that service account token.
func (d *Double) TrustFederatedToken(token string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.federatedToken = token
}

// SignIns counts the requests for a token.
func (d *Double) SignIns() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.signIns
}

func (d *Double) discover(w http.ResponseWriter, _ *http.Request) {
	tenant := d.URL() + "/" + Tenant
	doubles.WriteJSON(w, http.StatusOK, map[string]string{
		"issuer": tenant + "/v2.0", "authorization_endpoint": tenant + "/oauth2/v2.0/authorize", "token_endpoint": tenant + "/oauth2/v2.0/token",
	})
}

func (d *Double) issueToken(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signIns++
	proven := r.PostFormValue("client_secret") == d.clientSecret || d.trusts(r.PostFormValue("client_assertion"))
	if !proven || r.PostFormValue("client_id") != ClientID || r.PostFormValue("grant_type") != "client_credentials" {
		doubles.WriteJSON(w, http.StatusUnauthorized, object{
			"error": "invalid_client", "error_codes": []int{7000215},
			"error_description": "AADSTS7000215: Invalid client secret provided. Trace ID: " + rand.Text(),
		})
		return
	}
	doubles.WriteJSON(w, http.StatusOK, object{"token_type": "Bearer", "expires_in": 3599, "ext_expires_in": 3599, "access_token": d.accessToken})
}

func (d *Double) trusts(assertion string) bool {
	if d.certificate == nil {
		return assertion != "" && assertion == d.federatedToken
	}
	_, err := jwt.Parse(assertion, func(*jwt.Token) (any, error) { return d.certificate.PublicKey, nil }, jwt.WithSubject(ClientID))
	return err == nil
}
