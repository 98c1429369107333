package ocidouble

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// signature holds the parameters of an Authorization header.
type signature map[string]string

func signatureOf(r *http.Request) signature {
	parameters := signature{}
	for pair := range strings.SplitSeq(strings.TrimPrefix(r.Header.Get("Authorization"), "Signature "), ",") {
		name, value, _ := strings.Cut(pair, "=")
		parameters[name] = strings.Trim(value, `"`)
	}
	return parameters
}

// proves says whether that key signed the request's date, its target and one more header.
func (s signature) proves(r *http.Request, key *rsa.PublicKey, header string) bool {
	covered := strings.Fields(s["headers"])
	if key == nil || r.Header.Get("Date") == "" {
		return false
	}
	for _, required := range []string{"date", "(request-target)", header} {
		if !slices.Contains(covered, required) {
			return false
		}
	}
	lines := make([]string, len(covered))
	for i, name := range covered {
		value := r.Header.Get(name)
		switch name {
		case "(request-target)":
			value = strings.ToLower(r.Method) + " " + r.RequestURI
		case "host":
			value = r.Host
		}
		lines[i] = name + ": " + value
	}
	digest := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	signed, err := base64.StdEncoding.DecodeString(s["signature"])
	return err == nil && rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signed) == nil
}
