package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// capped runs the binary with at most the pod's 256 MiB of writable memory, past which it crashes.
func capped(t *testing.T, code int, args ...string) result {
	t.Helper()
	return call{program: "sh", env: []string{"GOMAXPROCS=2"}}.run(t, code, append([]string{"-c", `ulimit -d 262144 && exec "$0" "$@"`, bed.Binary}, args...)...)
}

func hugeFiles(t *testing.T) {
	var unknown strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&unknown, "field%d: 1, ", i)
	}
	for limit, file := range map[string]string{
		"aliases expand to more than 16 MiB": "a: &a " + strings.Repeat("x", 180_000) + "\nb: [" + strings.Repeat("*a, ", 20000) + "]\n",
		"more than 200000 lines and values":  "a: [" + strings.Repeat("1,", 7<<20) + "]\n",
		"and 19990 more":                     policyManifest("all", "{"+unknown.String()+hcloudSpec[1:]),
		"more than 10000 levels deep":        "a: " + strings.Repeat("[", 20000) + strings.Repeat("]", 20000),
		"16 MiB":                             "# " + strings.Repeat("x", 17<<20),
	} {
		refusal := capped(t, 2, "plan", "-f", save(t, "policy.yaml", file))
		if refusal.complains(limit); len(refusal.stderr) > 8<<10 {
			t.Errorf("the refusal takes %d bytes", len(refusal.stderr))
		}
	}
}

func (barePool) hugeReplies(t *testing.T) {
	const endless = "the list of servers does not end"
	for limit, serve := range map[string]http.HandlerFunc{
		"more than 100000 entries": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"servers":[` + strings.Repeat("{},", 3_000_000) + `{}]}`))
		},
		"larger than": func(w http.ResponseWriter, _ *http.Request) {
			for range 200 {
				if _, err := w.Write(bytes.Repeat([]byte(" "), 1<<20)); err != nil {
					return
				}
			}
		},
		endless: func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/servers") {
				w.WriteHeader(http.StatusNotFound)
				_, _ = w.Write([]byte(`{"error":{"code":"not_found","message":"not found"}}`))
				return
			}
			page, _ := strconv.Atoi(r.FormValue("page"))
			w.Header().Set("RateLimit-Limit", "3600")
			w.Header().Set("RateLimit-Remaining", "3599")
			_, _ = fmt.Fprintf(w, `{"servers":[{"id":%d,"name":"a","status":"running"}],"meta":{"pagination":{"page":%[1]d,"per_page":1,"next_page":%d}}}`, page, page+1)
		},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			serve(w, r)
		}))
		t.Cleanup(server.Close)
		secret := secretManifest(t, "hcloud", map[string][]byte{"token": bytes.Repeat([]byte("t"), 64), "endpoint": []byte(server.URL)})
		code := 3
		if limit == endless {
			// The survey reads its two Nodes by id, so it does not fail.
			code = 0
		}
		capped(t, code, "plan", "-f", save(t, "policy.yaml", policyManifest("all", hcloudSpec)+"---\n"+secret)).prints(limit, "0 deleted")
	}
}
