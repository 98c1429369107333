// Command bench measures node-cleanup beside the node lifecycle controller of k8s.io/cloud-provider.
// It reads /proc, so it runs on Linux only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

const allParts = "quota,safety,idle,speed,status,records,churn,plan,policies,bmcs,reaction,claims,probe,scale"

var (
	size         = flag.Int("nodes", 5000, "Nodes in the cluster; a tenth of them are NotReady")
	parts        = flag.String("parts", allParts, "what to measure; scale repeats speed with ten times the Nodes, and needs it")
	realHour     = flag.Bool("real-hour", false, "count cloud calls over a real hour, rather than a minute with a window 60 times shorter")
	churnMinutes = flag.Int("churn-minutes", 20, "how long the operator runs under churn")
	peerBinary   = flag.String("peer", "bin/bench-peer", "the peer's binary")
	profiles     = flag.String("profiles", "", "folder for heap and CPU profiles")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "node-cleanup-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	out, wanted := &report{}, strings.Split(*parts, ",")
	for _, name := range wanted {
		if !slices.Contains(strings.Split(allParts, ","), name) || name == "scale" && !slices.Contains(wanted, "speed") {
			return fmt.Errorf("-parts: %q is none of %s, of which scale needs speed", name, allParts)
		}
	}
	defer func() { fmt.Println(out) }()
	if slices.Contains(wanted, "quota") {
		if err := quota(ctx, out); err != nil {
			return err
		}
	}
	// The parts of one cluster run in this order, as the last ones leave it changed.
	for _, cluster := range []struct {
		shape
		parts []part
	}{
		{shape{size: *size}, []part{{"safety", (*rig).safety}, {"idle", (*rig).idle}, {"speed", (*rig).speed}, {"status", (*rig).status}, {"churn", (*rig).churn}, {"plan", (*rig).plan}}},
		{shape{size: *size, labels: manyLabels}, []part{{"records", (*rig).fullRecords}}},
		{shape{size: quotaServers}, []part{{"policies", (*rig).policies}}},
		{shape{size: manyBMCs}, []part{{"bmcs", (*rig).bmcs}}},
		{shape{}, []part{{"reaction", (*rig).reaction}}},
		{databaseCluster, []part{{"claims", (*rig).claims}}},
		{shape{size: 20}, []part{{"probe", (*rig).probe}}},
		{shape{size: 10 * *size}, []part{{"scale", (*rig).scale}}},
	} {
		chosen := slices.DeleteFunc(cluster.parts, func(p part) bool { return !slices.Contains(wanted, p.name) })
		if err := measure(ctx, dir, cluster.shape, chosen, out); err != nil {
			return err
		}
	}
	return nil
}

type part struct {
	name    string
	measure func(*rig, context.Context, *report) error
}

func measure(ctx context.Context, dir string, cluster shape, parts []part, out *report) (err error) {
	if len(parts) == 0 {
		return nil
	}
	r, err := startRig(ctx, dir, cluster)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.stop()) }()
	for _, part := range parts {
		log.Print("measuring ", part.name)
		if err := part.measure(r, ctx, out); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}
