package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/hostprobe"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

const silentHosts = 500

// probe times one round of questions about Nodes whose addresses all time out, and then the operator's whole sweep of such Nodes.
func (r *rig) probe(ctx context.Context, out *report) error {
	var holes blackHoles
	defer holes.close()
	if err := holes.open(ctx, silentHosts); err != nil {
		return err
	}

	took, err := timeRound(ctx, r.silentNodes(holes.endpoints, 2_000_000))
	if err != nil {
		return err
	}
	out.row("One check of 500 silent Nodes whose addresses all time out", seconds(took), "",
		"one wait of "+seconds(hostprobe.Timeout), outcome(took < hostprobe.Timeout*3/2))

	probed, err := r.timeSweep(ctx, r.silentNodes(holes.endpoints, 2_000_000), v1alpha1.ProbeEnabled)
	if err != nil {
		return err
	}
	unprobed, err := r.timeSweep(ctx, r.silentNodes(holes.endpoints, 3_000_000), v1alpha1.ProbeDisabled)
	out.note("Deleting them after a window of 30 s, with the probe and without", seconds(probed)+", "+seconds(unprobed), "")
	return err
}

// silentNodes returns a Node at each endpoint, whose kubelet has been silent for an hour.
func (r *rig) silentNodes(endpoints []netip.AddrPort, firstNumber int) []*corev1.Node {
	var silent []*corev1.Node
	for i, endpoint := range endpoints {
		machine := doubles.NewMachine(firstNumber + i)
		machine.IP = endpoint.Addr().String()
		node := r.node(machine, false)
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(endpoint.Port())
		silent = append(silent, node)
	}
	return silent
}

// onSilence has lease presume those Nodes gone. No kubelet runs here to be a witness.
func onSilence(spec *v1alpha1.NodeCleanupPolicySpec) {
	spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "10m"}}}
	spec.Witnesses = v1alpha1.WitnessesOptional
	spec.Limits = v1alpha1.Limits{DeletionsPerHour: new(int32(2 * silentHosts)), MassFailurePercent: new(int32(100))}
}

// timeRound asks the operator's own sources and probe, with no API server.
func timeRound(ctx context.Context, silent []*corev1.Node) (time.Duration, error) {
	var cluster []*nodes.Node
	var questions []existence.Question
	for _, object := range silent {
		node := nodes.From(object)
		cluster = append(cluster, node)
		questions = append(questions, existence.Question{Node: node})
	}
	object := &v1alpha1.NodeCleanupPolicy{}
	onSilence(&object.Spec)
	p := policy.Resolve(object, false)
	noLeases := func(context.Context, []string) (map[string]nodes.Lease, error) { return nil, nil }
	builder := &registry.Builder{Memory: &existence.Memory{}, Now: time.Now, Leases: noLeases}
	group := builder.Groups(ctx, p, nil)[0]

	started := time.Now()
	answers := group.Round(ctx, policy.NewSet(p).Pool(p, cluster), questions)
	took := time.Since(started)
	if took < hostprobe.Timeout {
		return 0, fmt.Errorf("the round took %s, so no address timed out", took)
	}
	for _, answer := range answers {
		for _, doubt := range existence.Doubts(answer.Sources) {
			if doubt.Reason == v1alpha1.ReasonHostAnswers {
				return 0, errors.New("an address did not time out: " + doubt.Message)
			}
		}
	}
	return took, nil
}

// timeSweep runs the operator until it has deleted all of the Nodes.
func (r *rig) timeSweep(ctx context.Context, silent []*corev1.Node, rule v1alpha1.ProbeRule) (time.Duration, error) {
	if err := r.removeStored(ctx); err != nil {
		return 0, err
	}
	for _, node := range silent {
		if err := r.Client.Create(ctx, node); err != nil {
			return 0, err
		}
	}
	started := time.Now()
	ours, err := r.startOurs(ctx, nil, "30s", onSilence, func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Probe = rule })
	if err != nil {
		return 0, err
	}
	defer ours.Kill()
	err = poll(ctx, time.Second, func() (bool, error) {
		records, err := r.records(ctx)
		deleted := 0
		for _, record := range records {
			if record.Status.Phase == v1alpha1.PhaseDeleted {
				deleted++
			}
		}
		return deleted == len(silent), err
	})
	return time.Since(started), err
}

// blackHoles are loopback ports at which a connection times out. Linux drops a SYN for a listener whose queue is full.
type blackHoles struct {
	endpoints []netip.AddrPort
	sockets   []io.Closer
}

func (b *blackHoles) open(ctx context.Context, count int) error {
	for address := netip.MustParseAddr("127.3.0.1"); len(b.endpoints) < count; address = address.Next() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, 0).String())
		if err != nil {
			return err
		}
		b.sockets = append(b.sockets, listener)
		if err := shortenQueue(listener.(*net.TCPListener)); err != nil {
			return err
		}
		filler, err := (&net.Dialer{Timeout: time.Minute}).DialContext(ctx, "tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		b.sockets = append(b.sockets, filler)
		b.endpoints = append(b.endpoints, netip.MustParseAddrPort(listener.Addr().String()))
	}
	return nil
}

// shortenQueue leaves a listener room for one connection.
func shortenQueue(listener *net.TCPListener) error {
	socket, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	var listenErr error
	err = socket.Control(func(fd uintptr) { listenErr = syscall.Listen(int(fd), 0) })
	return errors.Join(err, listenErr)
}

func (b *blackHoles) close() {
	for _, socket := range b.sockets {
		_ = socket.Close()
	}
}
