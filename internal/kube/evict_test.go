package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// slowServer accepts each eviction after a while. It is used on the virtual clock of synctest, and opens no connection.
type slowServer struct {
	takes func(pod string) time.Duration
	asked atomic.Int32
}

func (s *slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.asked.Add(1)
	select {
	case <-request.Context().Done():
		return nil, request.Context().Err()
	case <-time.After(s.takes(path.Base(path.Dir(request.URL.Path)))):
		return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(strings.NewReader(""))}, nil
	}
}

func (s *slowServer) client(t *testing.T) *Client {
	c, err := Connect(&rest.Config{Host: "http://127.0.0.1", Transport: s, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func eachTakes(span time.Duration) *slowServer {
	return &slowServer{takes: func(string) time.Duration { return span }}
}

func somePods(count int) []metav1.ObjectMeta {
	var pods []metav1.ObjectMeta
	for i := range count {
		pods = append(pods, metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("app-", i)})
	}
	return pods
}

func TestABatchOfEvictionsIsBoundedInCountAndTime(t *testing.T) {
	for name, test := range map[string]struct {
		takes             time.Duration
		asked, unanswered int
	}{
		"quick":    {takes: time.Millisecond, asked: 10},
		"slow":     {takes: 400 * time.Millisecond, asked: 3},
		"a second": {takes: time.Second, asked: 1},
		"hanging":  {takes: time.Hour, asked: 1, unanswered: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := eachTakes(test.takes)
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				refused, err := server.client(t).Evict(ctx, nil, somePods(25))
				unfinished, ok := errors.AsType[*lifecycle.UnfinishedError](err)
				if !ok || len(refused) > 0 {
					t.Fatalf("got %q and %v", refused, err)
				}
				if int(server.asked.Load()) != test.asked || len(unfinished.Unasked) != 25-test.asked || len(unfinished.Unanswered) != test.unanswered {
					t.Errorf("after %d requests, %v", server.asked.Load(), err)
				}
			})
		})
	}
}

func TestATrialThatGetsNoAnswerEndsAndCountsAsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &slowServer{takes: func(pod string) time.Duration {
			if pod == "app-3" {
				return time.Hour
			}
			return 0
		}}
		began := time.Now()
		refused, err := server.client(t).TryEvictions(t.Context(), nil, somePods(15))
		if err != nil || len(refused) != 1 || !strings.Contains(refused[0], "default/app-3, default/app-10 and 4 more") {
			t.Errorf("got %q and %v", refused, err)
		}
		if took := time.Since(began); took >= 30*time.Second {
			t.Errorf("after %s the sources' answer is too old to be used", took)
		}
	})
}

func TestATrialOfAFullNodeGetsThroughASlowWebhook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := eachTakes(time.Second)
		began := time.Now()
		refused, err := server.client(t).TryEvictions(t.Context(), nil, somePods(110))
		if err != nil || len(refused) > 0 || server.asked.Load() != 110 || time.Since(began) >= 30*time.Second {
			t.Errorf("got %q and %v after %d requests and %s", refused, err, server.asked.Load(), time.Since(began))
		}
	})
}

func TestATrialThatIsCalledOffIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := eachTakes(time.Hour).client(t).TryEvictions(ctx, nil, somePods(1))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
