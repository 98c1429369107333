package notify

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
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
		if err := senderTo(server.URL).Send(t.Context(), chat, Message{Text: "hello"}); err != nil {
			t.Error(err)
		}
	})
	if cost > 1 {
		t.Errorf("the reply cost %d MiB, although only its status matters", cost)
	}
}

func TestRetryAfterIsPassedOn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1200")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	err := senderTo(server.URL).Send(t.Context(), chat, Message{Text: "hello"})
	if asked, ok := errors.AsType[*PauseError](err); !ok || asked.Pause.Round(10*time.Minute) != 20*time.Minute {
		t.Errorf("got %v, %+v", err, asked)
	}
}

func TestDiscordIsAskedToConfirmAndKeepsItsThread(t *testing.T) {
	queries := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { queries <- r.URL.RawQuery }))
	defer server.Close()
	discord := v1alpha1.Notify{Format: v1alpha1.NotifyDiscord}
	if err := senderTo(server.URL+"/hook?thread_id=7").Send(t.Context(), discord, Message{Text: "hello"}); err != nil {
		t.Fatal(err)
	}
	if query := <-queries; query != "thread_id=7&wait=true" {
		t.Errorf("the query is %q", query)
	}
}
