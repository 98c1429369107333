package testbed

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

// AwaitMetric waits until the operator that serves plain metrics at that address has the sample, which is a whole line.
func AwaitMetric(t *testing.T, address, sample string) {
	t.Helper()
	scraper := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: loopback.Dial, DisableKeepAlives: true}}
	Eventually(t, func() error {
		reply, err := scraper.Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if body, _ := io.ReadAll(reply.Body); !strings.Contains(string(body), sample+"\n") {
			return fmt.Errorf("the metrics lack %s", sample)
		}
		return nil
	})
}
