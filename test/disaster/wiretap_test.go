package disaster

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// wiretap stands between the operator and the API server, and notes each write that succeeds.
type wiretap struct {
	Config *rest.Config

	mu     sync.Mutex
	writes []string
	kinds  []string
}

// newWiretap calls afterWrite, if set, once the first write of each kind has happened and before the operator hears of it.
func newWiretap(t *testing.T, bed *testbed.Bed, afterWrite func(kind string) (killed bool)) *wiretap {
	target, err := url.Parse(bed.Operator.Host)
	testbed.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bed.Operator.CAData)

	// Connections that break are the point here, and not worth a line each.
	tap, quiet := &wiretap{}, log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
			if r.In.Method != http.MethodGet {
				// A write that is under way when the operator is killed may succeed, and must then be counted.
				r.Out = r.Out.WithContext(context.WithoutCancel(r.Out.Context()))
			}
		},
		Transport:     &http.Transport{DialContext: loopback.Dial, TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(reply *http.Response) error {
			path := reply.Request.URL.Path
			isLeaderElection := strings.Contains(path, controlplane.Namespace+"/leases")
			bookkeeping := strings.Contains(path, "/events") || strings.Contains(path, "accessreviews") || isLeaderElection
			if reply.Request.Method == http.MethodGet || reply.StatusCode >= 300 || bookkeeping {
				return nil
			}
			kind, first := tap.note(reply)
			if first && afterWrite != nil && afterWrite(kind) {
				return errors.New("the operator is dead")
			}
			return nil
		},
	})
	server.Config.ErrorLog = quiet
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })

	tap.Config = rest.CopyConfig(bed.Operator)
	tap.Config.Host = server.URL
	tap.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return tap
}

// note returns the write's kind, and says whether it is the first of that. Only a repeated check is none: a
// step that follows a fresh answer could never be taken if every check ended in a kill.
func (w *wiretap) note(reply *http.Response) (kind string, first bool) {
	write := reply.Request.Method + " " + reply.Request.URL.Path
	body, _ := io.ReadAll(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(body))
	kind = write + string(body)
	if record := (v1alpha1.NodeCleanup{}); strings.HasSuffix(write, "/status") && json.Unmarshal(body, &record) == nil {
		status := record.Status
		drain, _ := json.Marshal(status.Drain)
		kind = fmt.Sprint(write+string(status.Phase), status.Reason, status.Confirmed, status.Holds, string(drain))
		for _, leftover := range status.Leftovers {
			kind += string(leftover.Deletion)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	first = !slices.Contains(w.kinds, kind)
	w.writes, w.kinds = append(w.writes, write), append(w.kinds, kind)
	return kind, first
}

// count returns how many writes had that method, and a path that ends so.
func (w *wiretap) count(method, suffix string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := 0
	for _, write := range w.writes {
		if strings.HasPrefix(write, method+" ") && strings.HasSuffix(write, suffix) {
			count++
		}
	}
	return count
}

// repeats says whether a write to a path that ends so has left its object as it was.
func (w *wiretap) repeats(suffix string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, write := range w.writes {
		if strings.HasSuffix(write, suffix) && slices.Contains(w.kinds[:i], w.kinds[i]) {
			return true
		}
	}
	return false
}

func (w *wiretap) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes, w.kinds = nil, nil
}

func (w *wiretap) expect(t *testing.T, want int, method, suffix string) {
	t.Helper()
	if got := w.count(method, suffix); got != want {
		t.Errorf("%s ...%s succeeded %d times, want %d", method, suffix, got, want)
	}
}

// phoenix is an operator that is killed after each kind of write, and started again at once.
type phoenix struct {
	*wiretap

	mu      sync.Mutex
	process *controlplane.Process
	// logStart is where that process's lines begin in the log, which all starts share.
	logStart int
	kills    int
	// nextKill, if set, picks the one kind of write that ends the operator next.
	nextKill func(kind string) bool
}

func startPhoenix(t *testing.T, bed *testbed.Bed) *phoenix {
	p := &phoenix{}
	p.wiretap = newWiretap(t, bed, p.afterWrite)
	start := func() *controlplane.Process {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.process != nil {
			p.logStart = len(p.process.Log())
		}
		process, err := bed.StartOperator(bed.Binary, "phoenix", p.Config)
		if err != nil {
			panic(err)
		}
		p.process = process
		return process
	}

	process := start()
	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		for {
			select {
			case <-process.Exited():
				process = start()
			case <-t.Context().Done():
				process.Kill()
				return
			}
		}
	})
	t.Cleanup(func() {
		supervisor.Wait()
		testbed.CheckLog(t, process)
		t.Logf("the operator was killed %d times", p.kills)
	})
	return p
}

// liveUntilRecorded waits until the operator watches the Nodes, and spares it until it has put the member's record in that phase.
// Otherwise the write of some policy's status could end it just before it sees what the test does next.
func (p *phoenix) liveUntilRecorded(t *testing.T, member *testbed.Member, phase v1alpha1.Phase) {
	t.Helper()
	p.mu.Lock()
	p.nextKill = func(kind string) bool { return strings.Contains(kind, member.RecordName()+"/status"+string(phase)) }
	p.mu.Unlock()
	testbed.Eventually(t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		select {
		case <-p.process.Exited():
			return errors.New("the operator has yet to be started again")
		default:
		}
		if !strings.Contains(p.process.Log()[p.logStart:], "Watching the Nodes") {
			return errors.New("the operator does not watch yet")
		}
		return nil
	})
}

func (p *phoenix) kill() { p.afterWrite("") }

func (p *phoenix) afterWrite(kind string) (killed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nextKill != nil && !p.nextKill(kind) {
		return false
	}
	p.nextKill = nil
	p.kills++
	p.process.Kill()
	return true
}
