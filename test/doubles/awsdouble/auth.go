package awsdouble

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// The identities that the account knows.
const (
	// User owns the access key in the Secret.
	User = "arn:aws:iam::111122223333:user/node-cleanup"
	// PodRole is assumed with PodToken, by IRSA or Pod Identity.
	PodRole = "arn:aws:iam::111122223333:role/pod"
	// ReaderRole is assumed by any other identity, with ExternalID.
	ReaderRole = "arn:aws:iam::111122223333:role/reader"
	ExternalID = "cluster-7"
	PodToken   = "projected.service-account.token"
	// PodIdentityPath is where the Pod Identity agent answers.
	PodIdentityPath = "/v1/credentials"
)

type accessKey struct{ id, secret, token, owner string }

func randomText(length int) string { return rand.Text()[:length] }

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.key = accessKey{id: "AKIA" + randomText(16), secret: randomText(20) + "/+" + randomText(18), owner: User}
	d.keys = map[string]accessKey{d.key.id: d.key}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	credentials := []string{PodToken}
	for _, key := range d.keys {
		credentials = append(credentials, key.secret)
		if key.token != "" {
			credentials = append(credentials, key.token)
		}
	}
	return credentials
}

// LastCaller returns who signed the last call to EC2.
func (d *Double) LastCaller() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastCaller
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/((\d{8})/([-\w]+)/(\w+)/aws4_request), ?SignedHeaders=([-;\w]+), ?Signature=(\w+)$`)

// verify checks a Signature Version 4, and returns who signed and for which region.
func (d *Double) verify(r *http.Request, body []byte, service string) (owner, region string, ok bool) {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil || d.fleet.Fault() == doubles.Unauthorized {
		return "", "", false
	}
	scope, region, signedHeaders, signature := parts[2], parts[4], parts[6], parts[7]
	key, known := d.keys[parts[1]]
	if !known || parts[5] != service || key.token != r.Header.Get("X-Amz-Security-Token") {
		return "", "", false
	}

	signedAt, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if time.Now().Add(d.ahead).Sub(signedAt).Abs() > 5*time.Minute {
		return "", "", false
	}

	canonical := []string{r.Method, r.URL.EscapedPath(), r.URL.RawQuery}
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		canonical = append(canonical, name+":"+value)
	}
	canonical = append(canonical, "", signedHeaders, fmt.Sprintf("%x", sha256.Sum256(body)))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	sum := []byte("AWS4" + key.secret)
	for _, step := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(step))
		sum = mac.Sum(nil)
	}
	return key.owner, region, hex.EncodeToString(sum) == signature
}

type session struct {
	AccessKeyID     string    `xml:"AccessKeyId" json:"AccessKeyId"`
	SecretAccessKey string    `json:"SecretAccessKey"`
	SessionToken    string    `json:"Token"`
	Expiration      time.Time `json:"Expiration"`
}

func (d *Double) openSession(role string) session {
	key := accessKey{id: "ASIA" + randomText(16), secret: rand.Text(), token: rand.Text(), owner: role}
	d.keys[key.id] = key
	return session{key.id, key.secret, key.token, time.Now().Add(time.Hour).UTC().Truncate(time.Second)}
}

func (d *Double) assumeRole(r *http.Request, body []byte, form url.Values) (any, *refusal) {
	action, role := form.Get("Action"), form.Get("RoleArn")
	var trusted bool
	if action == "AssumeRoleWithWebIdentity" {
		if form.Get("WebIdentityToken") != PodToken {
			return nil, &refusal{http.StatusBadRequest, "InvalidIdentityToken", "Couldn't verify the token " + form.Get("WebIdentityToken")}
		}
		trusted = role == PodRole
	} else {
		if _, _, ok := d.verify(r, body, "sts"); !ok {
			return nil, &refusal{http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid."}
		}
		trusted = role == ReaderRole && form.Get("ExternalId") == ExternalID
	}
	if !trusted || form.Get("RoleSessionName") == "" {
		return nil, &refusal{http.StatusForbidden, "AccessDenied", "Not authorized to perform sts:" + action}
	}
	type result struct {
		XMLName     xml.Name
		Credentials session
	}
	return struct {
		XMLName xml.Name
		Result  result
	}{
		xml.Name{Space: "https://sts.amazonaws.com/doc/2011-06-15/", Local: action + "Response"},
		result{xml.Name{Local: action + "Result"}, d.openSession(role)},
	}, nil
}

func (d *Double) servePodIdentity(w http.ResponseWriter, r *http.Request) {
	if token := r.Header.Get("Authorization"); token != PodToken {
		http.Error(w, "invalid service account token "+token, http.StatusBadRequest)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	doubles.WriteJSON(w, http.StatusOK, d.openSession(PodRole))
}
