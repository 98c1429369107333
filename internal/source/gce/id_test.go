package gce

import (
	"errors"
	"net/url"
	"path"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// projectOfID is empty for an id that must be refused.
var projectOfID = map[string]string{
	"gce://shop/us-central1-a/vm-1":                 "shop",
	"gce://example.com:shop/us-central1-a/vm-1":     "example.com:shop",
	"gce://shop/us-central1-a":                      "",
	"gce:///us-central1-a/vm-1":                     "",
	"gce://shop/us-central1-a/vm-1/":                "",
	"gce://../us-central1-a/vm-1":                   "",
	"gce://shop/us-central1-a/vm-1?alt=media":       "",
	"gce://shop/us-central1-a/VM-1":                 "",
	"gce://shop/us-central1-a/vm-1.c.shop.internal": "shop",
}

func TestProviderIDForms(t *testing.T) {
	for providerID, want := range projectOfID {
		id, err := (&provider{}).Parse(providerID)
		if id.Scope != want || want != "" && path.Base(id.Key) != "vm-1" || id.NamesScope != (want != "") || (err == nil) != (want != "") || errors.Is(err, infra.ErrNotMine) {
			t.Errorf("%q: got %+v, %v", providerID, id, err)
		}
	}
}

func FuzzProviderID(f *testing.F) {
	for providerID := range projectOfID {
		f.Add(providerID)
	}
	f.Fuzz(func(t *testing.T, providerID string) {
		place, name, err := parseID(providerID)
		if err != nil {
			return
		}
		for _, part := range []string{place.project, place.zone, name} {
			if url.PathEscape(part) != part || path.Dir("/a/"+part+"/b") != "/a/"+part || !strings.HasPrefix(providerID, place.providerID(name)) {
				t.Errorf("accepted the part %q", part)
			}
		}
	})
}
