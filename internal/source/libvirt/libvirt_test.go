package libvirt

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func withHosts(hosts string) *connect.Secret {
	return &connect.Secret{Name: "libvirt", Data: map[string][]byte{"hosts": []byte(hosts), "tls.crt": []byte("hunter2"), "id_rsa": []byte("hunter2")}}
}

func TestHostsAreReadAsPeopleTypeThem(t *testing.T) {
	const want = "[{ssh a.test:22 me " + readOnlySocket + " qemu:///system} {tls [fd00::1]:16514  " + readOnlySocket + " qemu:///system}]"
	for _, file := range []string{
		"qemu+ssh://me@a.test/system\nqemu+tls://[fd00::1]/system",
		"# rack 1\r\n QEMU+SSH://me@A.test:22/system/?keyfile=/k # old\r\n\r\nqemu://[fd00::1]/system\r\n",
		"qemu+libssh2://me@a.test/system, qemu://[fd00::1]/system,qemu+ssh://me@a.test/system",
		"- 'qemu+ssh://me@a.test/system'\n- \"qemu://[fd00::1]/system\"",
	} {
		if got, err := readHosts(withHosts(file)); fmt.Sprint(got) != want || err != nil {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
}

func TestABadSecretIsExplainedAndNotQuoted(t *testing.T) {
	for file, cause := range map[string]string{
		"# none":                              "from 1 to 256 URIs",
		"qemu:///system\nhunter2":             "line 2 of the Secret's hosts: expected a URI",
		"qemu+tcp://a.test":                   "expected a URI",
		"qemu+ext:///system?command=hunter2":  "the transport must be",
		"qemu+ssh://me:hunter2@a.test/system": "a password is not supported",
		"qemu+ssh://a.test/system":            "ssh needs a user",
		"qemu+tcp:///system":                  "names a host",
		"qemu+ssh://me@a.test/system":         "not an SSH private key",
		"qemu://a.test/system":                "needs the keys tls.crt and tls.key",
	} {
		if _, err := New(v1alpha1.LibvirtSource{}, &connect.Env{Secret: withHosts(file)}); !strings.Contains(fmt.Sprint(err), cause) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %v", file, err)
		}
	}
}

func TestOnlyAHostsOwnKeyIsTrusted(t *testing.T) {
	key, err := ssh.NewPublicKey(ed25519.PublicKey(make([]byte, ed25519.PublicKeySize)))
	if err != nil {
		t.Fatal(err)
	}
	line := " " + string(ssh.MarshalAuthorizedKey(key))
	for file, want := range map[string]int{
		"# a.test:22 SSH-2.0\nnonsense\nb.test,A.test" + line: 1, knownhosts.HashHostname("a.test") + line: 1,
		"b.test" + line: 0, "[a.test]:2222" + line: 0, knownhosts.HashHostname("b.test") + line: 0,
		"a.test" + line + "@revoked *" + line: 0, "@cert-authority a.test" + line: 0,
	} {
		if got := hostKeys(file, "a.test"); len(got) != want {
			t.Errorf("%q: %d keys", file, len(got))
		}
	}
}

// The test driver cannot migrate, so these states are set by hand.
func TestTheCopyThatAMigrationLeavesBehindIsNeverOff(t *testing.T) {
	var leftBehind, off domain
	leftBehind.takeState(golibvirt.DomainShutoff, golibvirt.DomainShutoffMigrated)
	off.takeState(golibvirt.DomainShutoff, golibvirt.DomainShutoffShutdown)
	for want, copies := range map[infra.State][]domain{
		infra.StateHalted: {leftBehind}, infra.StateOff: {leftBehind, off, leftBehind}, infra.StateRunning: {off, {active: true, running: true}, {active: true}},
	} {
		if got := machinesOf(copies); len(got) != 1 || got[0].State != want {
			t.Errorf("%+v: got %+v", copies, got)
		}
	}
}

func TestAGuestHasItsHWUUID(t *testing.T) {
	for definition, want := range map[string]string{"<domain><uuid>own</uuid></domain>": "own", "<domain><hwuuid>shown</hwuuid></domain>": "shown"} {
		if d := (domain{systemUUID: "own"}); d.takeDefinition(definition) != nil || d.systemUUID != want {
			t.Errorf("%s: got %s", definition, d.systemUUID)
		}
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("qemu+ssh://me@a.test:22/system?socket=/s # one\nqemu:///system")
	f.Fuzz(func(t *testing.T, file string) {
		hosts, _ := readHosts(withHosts(file))
		for _, h := range hosts {
			if _, known := defaultPorts[h.transport]; !known || !strings.Contains(h.driver, ":///") {
				t.Errorf("accepted %+v", h)
			}
		}
	})
}
