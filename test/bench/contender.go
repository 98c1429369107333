package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// contender is a running controller.
type contender struct {
	*controlplane.Process
	profiler string
}

// policy is Automatic and has no rate limit. It is otherwise the default, but for that window.
func (r *rig) policy(name string, window v1alpha1.Duration) *v1alpha1.NodeCleanupPolicy {
	return &v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.NodeCleanupPolicySpec{
		Sources: []v1alpha1.Source{{HCloud: &v1alpha1.HCloudSource{Credential: testbed.Credential("hcloud")}}},
		Mode:    v1alpha1.ModeAutomatic, GraceWindow: window, Limits: v1alpha1.Limits{DeletionsPerHour: new(int32(max(r.size, 50)))},
	}}
}

// startOurs runs the operator with one policy, which has that window and those edits.
func (r *rig) startOurs(ctx context.Context, secret map[string][]byte, window v1alpha1.Duration, edits ...func(*v1alpha1.NodeCleanupPolicySpec)) (contender, error) {
	policy := r.policy("all", window)
	for _, edit := range edits {
		edit(&policy.Spec)
	}
	return r.startWith(ctx, secret, []*v1alpha1.NodeCleanupPolicy{policy})
}

func (r *rig) startWith(ctx context.Context, secret map[string][]byte, policies []*v1alpha1.NodeCleanupPolicy, flags ...string) (c contender, err error) {
	err = r.Client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: "hcloud"}, Data: secret})
	for _, policy := range policies {
		err = errors.Join(err, r.Client.Create(ctx, policy))
	}
	if err != nil {
		return c, err
	}
	if c.profiler, err = loopback.FreeAddress(); err != nil {
		return c, err
	}
	c.Process, err = r.StartOperator(r.Binary, "operator", r.Operator, append(flags, "--pprof-bind-address="+c.profiler)...)
	return c, err
}

// tuned are the flags that make the peer as fast as it goes.
var tuned = []string{"-workers=16", "-qps=500"}

func (r *rig) startPeer(ctx context.Context, secret map[string][]byte, flags ...string) (c contender, err error) {
	config, err := r.ServiceAccount(ctx, controlplane.Namespace, "peer")
	if err != nil {
		return c, err
	}
	kubeconfig, err := r.WriteKubeconfig("peer", config)
	if err != nil {
		return c, err
	}
	if c.profiler, err = loopback.FreeAddress(); err != nil {
		return c, err
	}
	c.Process, err = controlplane.StartProcess(filepath.Join(r.Dir, "peer.log"), *peerBinary, append(flags,
		"-kubeconfig="+kubeconfig, "-pprof-bind-address="+c.profiler, "-endpoint="+string(secret["endpoint"]), "-token="+string(secret["token"]))...)
	return c, err
}

// footprint is a process's use of the machine so far. Sizes are in MiB.
type footprint struct {
	heap, peakRSS float64
	cpu           time.Duration
}

func (c contender) footprint(ctx context.Context, name string) (footprint, error) {
	// Before the profile, which takes memory of its own.
	status, err1 := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID()))
	stat, err2 := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.PID()))
	// The first collection only ages what sync.Pool holds.
	profile, err3 := c.profile(ctx, "heap?gc=1")
	summary, err4 := c.profile(ctx, "heap?gc=1&debug=1")
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return footprint{}, err
	}
	if *profiles != "" {
		if err := os.WriteFile(filepath.Join(*profiles, name+".prof"), profile, 0o644); err != nil {
			return footprint{}, err
		}
	}
	heap, err1 := numberIn(summary, `# HeapAlloc = (\d+)`)
	peak, err2 := numberIn(status, `VmHWM:\s+(\d+) kB`)
	user, err3 := strconv.Atoi(strings.Fields(string(stat))[13])
	system, err4 := strconv.Atoi(strings.Fields(string(stat))[14])
	return footprint{heap / (1 << 20), peak / (1 << 10), time.Duration(user+system) * 10 * time.Millisecond}, errors.Join(err1, err2, err3, err4)
}

// profileCPU saves a profile of every five seconds, if profiles are wanted, until the process ends. go tool pprof adds them up.
func (c contender) profileCPU(ctx context.Context, name string) {
	for i := 0; *profiles != ""; i++ {
		if profile, err := c.profile(ctx, "profile?seconds=5"); err == nil {
			_ = os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-cpu-%d-%03d.prof", name, c.PID(), i)), profile, 0o644)
		}
		select {
		case <-c.Exited():
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (c contender) profile(ctx context.Context, query string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.profiler+"/debug/pprof/"+query, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	return io.ReadAll(reply.Body)
}

func numberIn(text []byte, pattern string) (float64, error) {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("nothing matches %s", pattern)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
