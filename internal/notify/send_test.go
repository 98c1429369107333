package notify

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"nodecleanup.dev/node-cleanup/test/heap"
)

func TestAMessageCountsAsSentAlthoughTheReceiversReplyNeverEnds(t *testing.T) {
	block := bytes.Repeat([]byte(" "), 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	cost := heap.Allocated(func() {
		if err := senderTo(server.URL).Send(t.Context(), "chat", Message{Text: "hello"}); err != nil {
			t.Error(err)
		}
	})
	if cost > 1 {
		t.Errorf("the reply cost %d MiB, although only its status matters", cost)
	}
}
