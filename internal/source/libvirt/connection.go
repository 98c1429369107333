package libvirt

import (
	"context"
	"errors"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// daemon is the libvirt of one host.
type daemon struct {
	host
	env       *connect.Env
	handshake handshake
}

// visit runs the work on a read-only connection of its own, which counts as one call and is bounded like one.
func (d *daemon) visit(ctx context.Context, work func(*golibvirt.Libvirt) error) error {
	ctx, cancel := context.WithTimeout(ctx, connect.CallTimeout)
	defer cancel()
	started := time.Now()
	outcome := connect.OutcomeFailed
	defer func() { d.env.Record(outcome, time.Since(started)) }()

	err := d.connect(ctx, work)
	if err == nil {
		outcome = connect.OutcomeAnswered
		return nil
	}
	outcome, err = classifyFailure(ctx, err)
	return connect.NoReply("libvirt at "+d.address, err)
}

// classifyFailure returns how a failed visit counts in the metrics, and the error to show the user.
func classifyFailure(ctx context.Context, err error) (connect.Outcome, error) {
	if ctx.Err() != nil {
		return connect.OutcomeFailed, errors.New("it did not answer in time")
	}
	refusal, _ := errors.AsType[golibvirt.Error](err)
	code := golibvirt.ErrorNumber(refusal.Code)
	if code == golibvirt.ErrAuthFailed {
		return connect.OutcomeDenied, errors.New("it asks for SASL or polkit, which is not supported; use ssh, or tls with a client certificate")
	}
	_, isDenied := errors.AsType[denied](err)
	if isDenied || code == golibvirt.ErrAccessDenied {
		return connect.OutcomeDenied, err
	}
	return connect.OutcomeFailed, err
}

func (d *daemon) connect(ctx context.Context, work func(*golibvirt.Libvirt) error) error {
	network := "tcp"
	if d.transport == "unix" {
		network = "unix"
	}
	plain, err := d.env.DialContext(ctx, network, d.address)
	if err != nil {
		return err
	}
	// The library takes no context. Closing the connection ends its calls, and visit always ends the context.
	context.AfterFunc(ctx, func() { _ = plain.Close() })
	conn, err := d.handshake(ctx, plain)
	if err != nil {
		return err
	}
	guarded := newGuard(conn)
	client := golibvirt.NewWithDialer(guarded)
	err = client.ConnectToURI(golibvirt.ConnectURI(d.driver))
	if err == nil {
		err = work(client)
		// The daemon logs an error if a client just hangs up. What was read stands even if the close fails.
		_ = client.ConnectClose()
	}
	if refusal := guarded.refusal.Load(); refusal != nil {
		return *refusal
	}
	return err
}
