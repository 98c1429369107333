package connect

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/test/heap"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const mebibyte = 1 << 20

// repeat returns a handler that sends that many MiB of the text, with no Content-Length.
func repeat(status int, start, text string, mebibytes int) http.HandlerFunc {
	block := bytes.Repeat([]byte(text), mebibyte/len(text))
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, start)
		for range mebibytes {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	}
}

// serveTLS returns a function that makes one call to the handler.
func serveTLS(t *testing.T, protocol string, options HTTPOptions, handler http.HandlerFunc) func() (Reply, error) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = protocol == "HTTP2"
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	options.Insecure = true
	client, err := (&Env{Now: time.Now, Dial: loopback.Dial, Gate: &Gate{}}).HTTPClient(options)
	if err != nil {
		t.Fatal(err)
	}
	return func() (Reply, error) { return Call{URL: server.URL}.Send(t.Context(), client) }
}

func zipped(handler http.HandlerFunc) http.HandlerFunc {
	plain := httptest.NewRecorder()
	handler(plain, nil)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = plain.Body.WriteTo(packer)
	_ = packer.Close()
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	}
}

func TestRefusedRepliesCostAFixedAmountHoweverManyThereAre(t *testing.T) {
	const endless = 1000
	cookie := strings.Repeat("c", 8*mebibyte)
	for name, test := range map[string]struct {
		serve    http.HandlerFunc
		protocol string
		entryTag string
		says     string
	}{
		"endless":             {serve: repeat(200, "[", " ", endless), says: "larger than 32 MiB"},
		"endless over HTTP2":  {serve: repeat(200, "[", " ", endless), protocol: "HTTP2", says: "larger than 32 MiB"},
		"compressed":          {serve: zipped(repeat(200, "[", " ", 40)), says: "larger than 32 MiB"},
		"empty entries":       {serve: repeat(200, "[", "{},", 9), says: "more than 100000 entries"},
		"empty XML entries":   {serve: repeat(200, "<list>", "<item/>", 9), entryTag: "<item", says: "more than 100000 entries"},
		"opening brackets":    {serve: repeat(200, "", "[", 20), says: "10000 levels"},
		"a list that is cut":  {serve: repeat(200, `["`, "x", 20), says: "no whole list"},
		"a page of HTML":      {serve: repeat(200, "<html>", "<p>", 20), says: "no whole list"},
		"HTML instead of XML": {serve: repeat(200, "<html>", "<p>", 20), entryTag: "<item", says: "no whole list"},
		"a huge error":        {serve: repeat(502, "<html>", "<p>", 20), says: "HTTP 502 is larger than 1 MiB"},
		"a huge header": {says: "headers exceeded", serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", cookie)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			get := serveTLS(t, test.protocol, HTTPOptions{EntryTag: test.entryTag}, test.serve)
			cost := heap.Allocated(func() {
				if _, err := get(); !strings.Contains(fmt.Sprint(err), test.says) {
					t.Fatalf("got %v, want %q", err, test.says)
				}
				InParallel(make([]int, 32), 16, func(int, int) {
					if _, err := get(); err == nil {
						t.Error("the reply was accepted")
					}
				})
			})
			t.Logf("33 replies cost %d MiB", cost)
			if cost > heap.RefusedReplies {
				t.Errorf("that is more than %d MiB", heap.RefusedReplies)
			}
		})
	}
}

func TestAReplyOfTheLargestSizeArrivesWhole(t *testing.T) {
	for _, size := range []int{4, 32 << 10, 32<<10 + 1, MaxReply} {
		body := []byte(`["` + strings.Repeat("0123456", size/7+1)[:size-4] + `"]`)
		get := serveTLS(t, "HTTP2", HTTPOptions{}, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
		if reply, err := get(); err != nil || !bytes.Equal(reply.Body, body) {
			t.Errorf("%d bytes: got %d, %v", size, len(reply.Body), err)
		}
	}
}

func TestOneProvidersFloodLeavesRoomForOrdinaryReplies(t *testing.T) {
	floods := make([]Reservation, 16)
	for i := range floods {
		defer floods[i].Release()
		var err error
		for err == nil {
			err = floods[i].Grow(2 * mebibyte)
		}
	}
	long := serveTLS(t, "", HTTPOptions{}, repeat(200, "[", " ", 2))
	if _, err := long(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a long list got %v", err)
	}

	page := `["` + strings.Repeat("x", mebibyte-4) + `"]`
	get := serveTLS(t, "", HTTPOptions{}, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	if reply, err := get(); err != nil || string(reply.Body) != page {
		t.Errorf("got %d bytes, %v", len(reply.Body), err)
	}
}

func TestEntriesAreCountedWhereverAReplyIsSplit(t *testing.T) {
	const reply = `{"a": "\\", "b": "\"[,", "c": [1, {"d": 2, "e": "<<item/><ite<item"}, [3, 4]]}`
	for cut := range len(reply) {
		document := outline{entryTag: "<item"}
		err := errors.Join(document.scan([]byte(reply[:cut])), document.scan([]byte(reply[cut:])))
		if err != nil || document.jsonEntries != 3 || document.xmlEntries != 2 {
			t.Errorf("split at %d: got %+v, %v", cut, document, err)
		}
	}
}
