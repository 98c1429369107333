// Command demo shows the built operator at work on a throw-away local cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() { os.Exit(exitCode()) }

func exitCode() int {
	interactive := flag.Bool("shell", false, "Keep the cluster up and take commands, in place of the tour.")
	flag.Parse()

	// etcd and kube-apiserver would outlive a sudden end, such as that of `make demo | head`.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	play := tour
	if *interactive {
		play = shell
	}
	switch err := run(ctx, play); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "The demo was interrupted.")
		return 130
	default:
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		return 1
	}
}

func run(ctx context.Context, play func(context.Context, *stage) error) (err error) {
	// One folder for every temporary file, so that those of an interrupted build go too.
	temporary, err := os.MkdirTemp("", "node-cleanup-demo-")
	if err != nil {
		return err
	}
	s := &stage{screen: &screen{out: os.Stdout}}
	defer func() {
		s.screen.heading("Cleaning up")
		if left := errors.Join(s.close(), os.RemoveAll(temporary)); left != nil {
			s.screen.say("Something is left: %v", left)
			err = errors.Join(err, left)
			return
		}
		s.screen.say("The cluster is stopped, and its files are removed.")
	}()
	if err := os.Setenv("TMPDIR", temporary); err != nil {
		return err
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	return play(ctx, s)
}
