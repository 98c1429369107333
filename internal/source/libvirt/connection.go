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
	started, outcome := time.Now(), connect.OutcomeFailed
	defer func() { d.env.Record(outcome, time.Since(started)) }()

	err := d.connect(ctx, work)
	refusal, _ := errors.AsType[golibvirt.Error](err)
	_, isDenied := errors.AsType[denied](err)
	switch code := golibvirt.ErrorNumber(refusal.Code); {
	case err == nil:
		outcome = connect.OutcomeAnswered
		return nil
	case ctx.Err() != nil:
		err = errors.New("it did not answer in time")
	case code == golibvirt.ErrAuthFailed:
		outcome, err = connect.OutcomeDenied, errors.New("it asks for SASL or polkit, which is not supported; use ssh, or tls with a client certificate")
	case isDenied, code == golibvirt.ErrAccessDenied:
		outcome = connect.OutcomeDenied
	}
	return connect.NoReply("libvirt at "+d.address, err)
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
	if err = client.ConnectToURI(golibvirt.ConnectURI(d.driver)); err == nil {
		err = work(client)
		// Without this the daemon logs an error. What was read stands either way.
		_ = client.ConnectClose()
	}
	if refusal := guarded.refusal.Load(); refusal != nil {
		return *refusal
	}
	return err
}
