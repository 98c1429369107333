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

var (
	size       = flag.Int("nodes", 5000, "Nodes in the cluster; a tenth of them are NotReady")
	parts      = flag.String("parts", "safety,idle,speed,reaction,scale", "what to measure; scale repeats speed with ten times the Nodes, and needs it")
	realHour   = flag.Bool("real-hour", false, "count cloud calls over a real hour, rather than a minute with a window 60 times shorter")
	peerBinary = flag.String("peer", "bin/bench-peer", "the peer's binary")
	profiles   = flag.String("profiles", "", "folder for heap profiles")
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
	measures := map[string]func(*rig, context.Context, *report) error{"safety": (*rig).safety, "idle": (*rig).idle, "speed": (*rig).speed}
	for _, part := range wanted {
		if measures[part] == nil && part != "reaction" && (part != "scale" || !slices.Contains(wanted, "speed")) {
			return fmt.Errorf("-parts: %q is none of safety, idle, speed, reaction, and scale together with speed", part)
		}
	}
	if slices.ContainsFunc(wanted, func(part string) bool { return measures[part] != nil }) {
		err = withRig(ctx, dir, *size, func(r *rig) error {
			for _, part := range wanted {
				if measure := measures[part]; measure != nil {
					log.Print("measuring ", part)
					if err := measure(r, ctx, out); err != nil {
						return fmt.Errorf("%s: %w", part, err)
					}
				}
			}
			return nil
		})
	}
	if err == nil && slices.Contains(wanted, "reaction") {
		err = withRig(ctx, dir, 0, func(r *rig) error { return r.reaction(ctx, out) })
	}
	if err == nil && slices.Contains(wanted, "scale") {
		err = withRig(ctx, dir, 10**size, func(r *rig) error { return r.scale(ctx, out) })
	}
	fmt.Println(out)
	return err
}

func withRig(ctx context.Context, dir string, size int, use func(*rig) error) error {
	r, err := startRig(ctx, dir, size)
	if err != nil {
		return err
	}
	return errors.Join(use(r), r.stop())
}

func (r *rig) scale(ctx context.Context, out *report) error {
	large, err := r.oursSweep(ctx)
	if err != nil {
		return err
	}
	floor, err := r.bareWrites(ctx)
	if err != nil {
		return err
	}
	small, at := out.sweep, fmt.Sprintf("At %d Nodes: ", r.size)
	out.growth(at+"window's end to the last delete", "%.1f s", large.took.Seconds(), small.took.Seconds())
	out.note(at+"the API server's own time for our writes", fmt.Sprintf("%.1f s", floor.Seconds()), "")
	out.growth(at+"CPU time from start to the last delete", "%.1f s", large.cpu.Seconds(), small.cpu.Seconds())
	out.growth(at+"live heap after the deletes", "%.1f MiB", large.heap, small.heap)
	out.growth(at+"peak RSS", "%.0f MiB", large.peakRSS, small.peakRSS)
	return nil
}
