package connect

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

func newClient(t *testing.T) *http.Client {
	client, err := (&Env{Now: time.Now, Dial: loopback.Dial, Gate: &Gate{}}).HTTPClient(HTTPOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestACallIsEncodedByWhatItPosts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Echo", r.Method)
		w.WriteHeader(http.StatusTeapot)
		_, _ = fmt.Fprintf(w, "%s|%s|%s", r.Header.Get("Content-Type"), r.Header.Get("Authorization"), body)
	}))
	defer server.Close()
	sign := func(r *http.Request) error {
		r.Header.Set("Authorization", fmt.Sprint(r.Header.Get("Content-Type"), " of ", r.ContentLength))
		return nil
	}
	for want, call := range map[string]Call{
		"GET |key|": {Header: http.Header{"Authorization": {"key"}}},
		"POST application/x-www-form-urlencoded||a=b%26c":       {Post: url.Values{"a": {"b&c"}}},
		`POST application/json|application/json of 9|{"a":"b"}`: {Post: map[string]string{"a": "b"}, Sign: sign},
	} {
		call.URL = server.URL
		reply, err := call.Send(t.Context(), newClient(t))
		if got := reply.Header.Get("Echo") + " " + string(reply.Body); err != nil || reply.Status != http.StatusTeapot || got != want {
			t.Errorf("got %d %s, %v; want %s", reply.Status, got, err, want)
		}
	}
}

func TestAFailedCallNamesItsCauseAndNotItsURL(t *testing.T) {
	untrusted, closed := httptest.NewTLSServer(nil), httptest.NewServer(nil)
	defer untrusted.Close()
	closed.Close()
	for want, call := range map[string]Call{
		"the API is not trusted; a private CA": {URL: untrusted.URL + "/hunter2"},
		"the API: dial tcp":                    {URL: closed.URL + "/hunter2"},
		"the API: net/url: invalid control":    {URL: closed.URL + "/hunter2\n"},
		"the API: json: unsupported type":      {URL: closed.URL, Post: func() {}},
		"the API: no key":                      {URL: closed.URL, Sign: func(*http.Request) error { return errors.New("no key") }},
	} {
		_, err := call.Send(t.Context(), newClient(t))
		if message := NoReply("the API", err).Error(); !strings.HasPrefix(message, want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("got %s, want %s", message, want)
		}
	}
}
