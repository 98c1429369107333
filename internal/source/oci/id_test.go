package oci

import (
	"errors"
	"net/http"
	"regexp"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/test/doubles/ocidouble"
)

// regionOfID holds the region, "" for an unusable id, or "-" for another provider's.
var regionOfID = map[string]string{
	"oci://ocid1.instance.oc1.iad.abc":             "us-ashburn-1",
	"ocid1.instance.oc1.PHX.abc":                   "us-phoenix-1",
	"ocid1.instance.oc1.eu-frankfurt-1.abc":        "eu-frankfurt-1",
	"ocid1.instance.oc1.eu-frankfurt-1.future.abc": "eu-frankfurt-1",
	"ocid1.instance.oc1.xx-named-1.abc":            "xx-named-1",
	"ocid1.instance.oc1.xx-unheard-1.abc":          "",
	"ocid1.instance.oc1..abc":                      "",
	"ocid1.instance.oc1.iad.":                      "",
	"ocid1.instance.oc1.iad.abc/../../users":       "",
	"ocid1.instance.oc1.iad@host.test/.abc":        "",
	"oci://vm-1":                                   "",
	"ocid1.virtualnode.oc1.iad.abc":                "-",
	"aws:///eu-west-1a/i-0123456789abcdef0":        "-",
}

func TestTheOCIDNamesTheRegion(t *testing.T) {
	for id, want := range regionOfID {
		got, err := parseID(id, []string{"xx-named-1"})
		if errors.Is(err, infra.ErrNotMine) {
			got.Scope = "-"
		}
		if got.Scope != want {
			t.Errorf("%s: got %+v, %v", id, got, err)
		}
	}
}

// hostRecorder sends nothing.
type hostRecorder struct{ host string }

func (h *hostRecorder) RoundTrip(r *http.Request) (*http.Response, error) {
	h.host = r.URL.Scheme + "://" + r.URL.Host
	return nil, errors.ErrUnsupported
}

func TestCallsStayInTheCredentialsRealm(t *testing.T) {
	key, err := parseKey(ocidouble.Key(), "")
	if err != nil {
		t.Fatal(err)
	}
	for home, want := range map[string]string{"iad": "https://iaas.us-phoenix-1.oraclecloud.com", "us-langley-1": "https://iaas.us-phoenix-1.oraclegovcloud.com"} {
		in, _ := findRegion(home)
		var recorder hostRecorder
		c := &client{http: &http.Client{Transport: &recorder}}
		c.Now, c.Token = time.Now, identity{signingKey: signingKey{key: key}, home: in}
		if _, err := c.get(t.Context(), "us-phoenix-1", "/instances", nil, nil); !errors.Is(err, errors.ErrUnsupported) || recorder.host != want {
			t.Errorf("from %s: got %s, %v", home, recorder.host, err)
		}
	}
}

func FuzzProviderID(f *testing.F) {
	for id := range regionOfID {
		f.Add(id)
	}
	harmless := regexp.MustCompile(`^oci://ocid1\.instance\.[-a-z0-9.]+ [-a-z0-9]+$`)
	f.Fuzz(func(t *testing.T, id string) {
		if got, err := parseID(id, nil); err == nil {
			if again, _ := parseID(got.Key, nil); again != got || !harmless.MatchString(got.Key+" "+got.Scope) {
				t.Errorf("%q gave %+v, and then %+v", id, got, again)
			}
		}
	})
}
