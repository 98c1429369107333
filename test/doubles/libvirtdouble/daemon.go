package libvirtdouble

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

const (
	// Driver is the in-memory one. Its state lasts for as long as any connection is open.
	Driver = "test:///default"
	nobody = 65534
)

// Daemon is a real libvirtd, with no driver but the test driver, and no right to anything outside its folder.
type Daemon struct {
	// Admin is a connection that may change things.
	Admin *golibvirt.Libvirt
	// Socket allows changes too, so that only the client can keep itself from them. TLS and TCP are addresses on loopback.
	Socket, TLS, TCP string
	// PKI holds the CA and a client's certificate and key, under the keys of a Secret.
	PKI map[string][]byte

	dir     string
	process *exec.Cmd
}

// StartDaemon needs libvirtd on PATH.
func StartDaemon() (_ *Daemon, err error) {
	d := &Daemon{}
	if d.dir, err = os.MkdirTemp("", "libvirtd"); err != nil {
		return nil, err
	}
	if err = d.start(); err != nil {
		log, _ := os.ReadFile(filepath.Join(d.dir, "log"))
		d.Stop()
		return nil, fmt.Errorf("starting libvirtd: %w\n%s", err, log)
	}
	return d, nil
}

func (d *Daemon) start() error {
	var tlsErr, tcpErr error
	d.TLS, tlsErr = loopback.FreeAddress()
	d.TCP, tcpErr = loopback.FreeAddress()
	_, tlsPort, _ := net.SplitHostPort(d.TLS)
	_, tcpPort, _ := net.SplitHostPort(d.TCP)
	const config = `listen_addr = "127.0.0.1"
listen_tcp = 1
auth_tcp = "none"
auth_unix_rw = "none"
tls_port = %q
tcp_port = %q
unix_sock_dir = "%[3]s"
ca_file = "%[3]s/ca.crt"
cert_file = "%[3]s/tls.crt"
key_file = "%[3]s/tls.key"
log_outputs = "3:file:%[3]s/log"
`
	server, client := NewPKI()
	server["conf"], d.PKI, d.Socket = fmt.Appendf(nil, config, tlsPort, tcpPort, d.dir), client, filepath.Join(d.dir, "libvirt-sock")
	d.process = exec.CommandContext(context.Background(), "libvirtd", "--listen", "--config", filepath.Join(d.dir, "conf"), "--pid-file", filepath.Join(d.dir, "pid"))
	d.process.Env = []string{"HOME=" + d.dir, "XDG_RUNTIME_DIR=" + d.dir, "XDG_CONFIG_HOME=" + d.dir, "XDG_CACHE_HOME=" + d.dir, "LIBVIRT_DRIVER_DIR=" + d.dir}
	errs := []error{tlsErr, tcpErr}
	if os.Geteuid() == 0 {
		d.process.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		errs = append(errs, os.Chown(d.dir, nobody, nobody))
	}
	for name, content := range server {
		errs = append(errs, os.WriteFile(filepath.Join(d.dir, name), content, 0o644))
	}
	err := errors.Join(append(errs, d.process.Start())...)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		d.Admin = golibvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(d.Socket)))
		if err = d.Admin.ConnectToURI(Driver); err == nil {
			break
		}
	}
	return err
}

// Stop ends the daemon, and removes its folder.
func (d *Daemon) Stop() {
	if d.process != nil && d.process.Process != nil {
		_ = d.process.Process.Kill()
		_ = d.process.Wait()
	}
	_ = os.RemoveAll(d.dir)
}
