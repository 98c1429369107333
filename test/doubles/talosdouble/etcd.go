package talosdouble

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"nodecleanup.dev/node-cleanup/internal/text"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// settleTimeout allows for a machine that is busy with other tests.
const settleTimeout = time.Minute

// Etcd is a real etcd cluster on loopback, with one process for each control plane.
type Etcd struct {
	dir       string
	processes map[string]*etcdProcess

	mu            sync.Mutex
	removals      int
	before, after Hook
}

// Hook runs inside a call, and may block. Its context ends when the caller goes away.
type Hook func(ctx context.Context)

type etcdProcess struct {
	machine            Member
	peerURL, clientURL string
	command            *exec.Cmd
	client             *clientv3.Client
	exited             chan struct{}
}

// StartEtcd runs that etcd binary for each control plane that the double has now, and
// returns once they have a leader. The double's etcd calls go there, and Close stops it.
func (d *Double) StartEtcd(ctx context.Context, binary string) (*Etcd, error) {
	dir, err := os.MkdirTemp("", "talosdouble-etcd-")
	if err != nil {
		return nil, err
	}
	etcd := &Etcd{dir: dir, processes: map[string]*etcdProcess{}}
	d.mu.Lock()
	controlPlanes := slices.DeleteFunc(slices.Clone(d.members), func(m Member) bool { return !m.ControlPlane })
	d.mu.Unlock()
	if err := etcd.start(ctx, binary, controlPlanes); err != nil {
		etcd.Close()
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.etcd = etcd
	return etcd, nil
}

func (d *Double) currentEtcd() *Etcd {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.etcd
}

func (e *Etcd) start(ctx context.Context, binary string, machines []Member) error {
	var urls, initial []string
	for len(urls) < 2*len(machines) {
		address, err := loopback.FreeAddress()
		if err != nil {
			return err
		}
		if !slices.Contains(urls, "http://"+address) {
			urls = append(urls, "http://"+address)
		}
	}
	for i, machine := range machines {
		e.processes[machine.Name] = &etcdProcess{machine: machine, peerURL: urls[2*i], clientURL: urls[2*i+1]}
		initial = append(initial, machine.Name+"="+urls[2*i])
	}
	for name, process := range e.processes {
		if err := process.start(binary, filepath.Join(e.dir, name), strings.Join(initial, ",")); err != nil {
			return err
		}
	}
	for name, process := range e.processes {
		if _, err := process.members(ctx); err != nil {
			log, _ := os.ReadFile(filepath.Join(e.dir, name+".log"))
			return fmt.Errorf("%s: %w: %s", name, err, text.Line(string(log[max(0, len(log)-1000):])))
		}
	}
	return nil
}

func (p *etcdProcess) start(binary, dir, initialCluster string) error {
	log, err := os.Create(dir + ".log")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	if p.client, err = clientv3.New(clientv3.Config{Endpoints: []string{p.clientURL}, Logger: zap.NewNop()}); err != nil {
		return err
	}
	p.command = exec.Command(binary, "--name", p.machine.Name, "--data-dir", dir, "--initial-cluster", initialCluster,
		"--listen-peer-urls", p.peerURL, "--initial-advertise-peer-urls", p.peerURL,
		"--listen-client-urls", p.clientURL, "--advertise-client-urls", p.clientURL,
		"--unsafe-no-fsync", "--log-level", "error")
	p.command.Stdout, p.command.Stderr = log, log
	endWithParent(p.command)
	if err := p.command.Start(); err != nil {
		return err
	}
	p.exited = make(chan struct{})
	go func() {
		_ = p.command.Wait()
		close(p.exited)
	}()
	return nil
}

func (p *etcdProcess) running() bool {
	if p == nil || p.exited == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *etcdProcess) kill() {
	if p.running() {
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// members waits out any election, as the list needs a quorum.
func (p *etcdProcess) members(ctx context.Context) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for p.running() {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		list, err := p.client.MemberList(attempt)
		cancel()
		if err == nil {
			ids := map[string]string{}
			for _, member := range list.Members {
				ids[member.Name] = strconv.FormatUint(member.ID, 16)
			}
			return ids, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, errors.New("the etcd process has ended")
}

// Members returns each member's ID, in hex, by its machine's name. It waits until
// every running process has a quorum, so call it after Kill to wait for a new leader.
func (e *Etcd) Members(ctx context.Context) (map[string]string, error) {
	var ids map[string]string
	for _, process := range e.processes {
		listed, err := process.members(ctx)
		if err == nil {
			ids = listed
		} else if process.running() {
			return nil, err
		}
	}
	if ids == nil {
		return nil, errors.New("no etcd process runs")
	}
	return ids, nil
}

// Kill ends a machine's etcd process, and leaves its member in the cluster.
// The machine still answers until it is removed from the double.
func (e *Etcd) Kill(name string) { e.processes[name].kill() }

// Leave takes a machine's member out of the cluster and ends its process, as a graceful
// reset does. It is no removal, and runs no hook. After a start, etcd allows it in 5 seconds.
func (e *Etcd) Leave(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	leaving := e.processes[name]
	for {
		ids, err := e.Members(ctx)
		if err != nil || ids[name] == "" {
			leaving.kill()
			return err
		}
		for _, process := range e.processes {
			if process != leaving && process.running() {
				// The next list tells whether it worked.
				attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
				_, _ = process.client.MemberRemove(attempt, must(strconv.ParseUint(ids[name], 16, 64)))
				cancel()
				break
			}
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// Removals counts the members that were removed through the Talos API.
func (e *Etcd) Removals() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.removals
}

// OnRemoval sets what runs just before a removal, and just after it but before the reply.
// Either may be nil. If the caller goes away during the first, nothing is removed.
func (e *Etcd) OnRemoval(before, after Hook) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.before, e.after = before, after
}

func (e *Etcd) remove(ctx context.Context, through *etcdProcess, id uint64) error {
	e.mu.Lock()
	before, after := e.before, e.after
	e.mu.Unlock()
	if before != nil {
		before(ctx)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Once begun it is seen through, so that the count is right.
	begun, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if _, err := through.client.MemberRemove(clientv3.WithRequireLeader(begun), id); err != nil {
		return err
	}
	e.mu.Lock()
	e.removals++
	e.mu.Unlock()
	if after != nil {
		after(ctx)
	}
	return nil
}

// Close ends the processes and deletes their data.
func (e *Etcd) Close() {
	for _, process := range e.processes {
		process.kill()
		if process.client != nil {
			_ = process.client.Close()
		}
	}
	_ = os.RemoveAll(e.dir)
}

// shortHostname is what Talos names a machine's etcd member.
func shortHostname(machine Member) string {
	short, _, _ := strings.Cut(machine.Hostname, ".")
	return short
}
