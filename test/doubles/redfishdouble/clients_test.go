//go:build redfish

package redfishdouble_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// debianPython is the interpreter that sees python3-sushy, whichever one is first on the PATH.
const debianPython = "/usr/bin/python3"

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

// chassis is one BMC with a machine that is on, and one that is off.
type chassis struct {
	*redfishdouble.BMC
	site    *redfishdouble.Double
	on, off doubles.Machine
}

func newChassis(t *testing.T, quirks redfishdouble.Quirks) chassis {
	fleet := &doubles.Fleet{}
	c := chassis{site: redfishdouble.Start(fleet), on: doubles.NewMachine(1), off: doubles.NewMachine(2)}
	t.Cleanup(c.site.Close)
	c.off.State = doubles.Off
	fleet.Put(c.on, c.off)
	c.BMC = c.site.Add(c.on.Number, c.off.Number)
	c.SetQuirks(quirks)
	return c
}

func run(t *testing.T, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, stderr.String())
	}
	return string(output), nil
}

func (c chassis) redfishtool(t *testing.T, password string, args ...string) (string, error) {
	return run(t, "redfishtool", append([]string{"-r", c.Address(), "-S", "Always", "-u", redfishdouble.Username, "-p", password}, args...)...)
}

func TestRedfishtoolFindsEachSystemByItsUUID(t *testing.T) {
	for name, quirks := range map[string]redfishdouble.Quirks{"plain": {}, "with redirects": {TrailingSlash: true}, "in pages": {PageSize: 1}} {
		t.Run(name, func(t *testing.T) {
			c := newChassis(t, quirks)
			for uuid, want := range map[string]string{c.on.UUID: "On", c.off.UUID: "Off"} {
				// Without -F, redfishtool prints the last system that it read, whichever one matched.
				output, err := c.redfishtool(t, c.site.Password(), "-F", "-M", "UUID:"+uuid, "Systems", "get")
				if err != nil {
					t.Fatal(err)
				}
				var system struct{ UUID, PowerState string }
				if err := json.Unmarshal([]byte(output), &system); err != nil || system.UUID != uuid || system.PowerState != want {
					t.Errorf("want %s to be %s, got %s (%v)", uuid, want, output, err)
				}
			}
		})
	}
}

func TestRedfishtoolIsRefusedAWrongPassword(t *testing.T) {
	c := newChassis(t, redfishdouble.Quirks{})
	if _, err := c.redfishtool(t, "wrong", "Systems", "list"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
}

// listSystems prints each system as sushy's own model has parsed it, and then how sushy takes a system that is not there.
const listSystems = `
import sys, sushy
url, ca, username, password = sys.argv[1:]
service = sushy.Sushy(url + "/redfish/v1", verify=ca, auth=sushy.auth.BasicAuth(username, password))
for system in service.get_system_collection().get_members():
    print(system.uuid, system.power_state.name)
try:
    service.get_system("/redfish/v1/Systems/none")
except sushy.exceptions.ResourceNotFoundError as error:
    print(error.code)
`

func (c chassis) sushy(t *testing.T, password string) (string, error) {
	ca := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(ca, c.site.CA(), 0o600); err != nil {
		t.Fatal(err)
	}
	return run(t, debianPython, "-c", listSystems, c.URL(), ca, redfishdouble.Username, password)
}

func TestSushyVerifiesTheCertificateAndParsesEachSystem(t *testing.T) {
	for name, quirks := range map[string]redfishdouble.Quirks{"plain": {}, "with redirects": {TrailingSlash: true}} {
		t.Run(name, func(t *testing.T) {
			c := newChassis(t, quirks)
			want := c.on.UUID + " ON\n" + c.off.UUID + " OFF\nBase.1.8.ResourceMissingAtURI\n"
			if got, err := c.sushy(t, c.site.Password()); err != nil || got != want {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
		})
	}
}

func TestSushyIsRefusedAWrongPassword(t *testing.T) {
	c := newChassis(t, redfishdouble.Quirks{})
	if _, err := c.sushy(t, "wrong"); err == nil || !strings.Contains(err.Error(), "AccessError") {
		t.Errorf("got %v", err)
	}
}
