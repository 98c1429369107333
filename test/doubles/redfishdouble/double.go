// Package redfishdouble serves the BMCs of a Fleet, each with TLS on a loopback port of its own.
package redfishdouble

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// Username is that of the read-only account on every BMC.
const Username = "reader"

// Double is the BMCs of one site. They share an account and a CA.
type Double struct {
	fleet     *doubles.Fleet
	authority *authority
	password  atomic.Value

	mu   sync.Mutex
	bmcs []*BMC
}

// Start serves nothing yet. A machine gets its BMC from Add, or else from the next call of Secret.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet, authority: newAuthority()}
	d.Rotate()
	return d
}

// Add starts one BMC for the machines with those numbers. It answers for as long as any of them is in the Fleet.
func (d *Double) Add(numbers ...int) *BMC {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := startBMC(d, numbers)
	d.bmcs = append(d.bmcs, b)
	return b
}

// Of returns the BMC of a machine, and starts one if need be.
func (d *Double) Of(number int) *BMC {
	for _, b := range d.all() {
		if slices.Contains(b.numbers, number) {
			return b
		}
	}
	return d.Add(number)
}

func (d *Double) all() []*BMC {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.bmcs)
}

// Secret implements doubles.Double. It lists every BMC, those that no longer answer too.
func (d *Double) Secret() map[string][]byte {
	for _, machine := range d.fleet.All() {
		d.Of(machine.Number)
	}
	var list strings.Builder
	fmt.Fprintf(&list, "username: %s\npassword: %s\nbmcs:\n", Username, d.Password())
	for _, b := range d.all() {
		fmt.Fprintf(&list, "  - url: %s\n", b.URL())
	}
	return map[string][]byte{"bmcs.yaml": []byte(list.String()), "ca.crt": d.CA()}
}

// CA returns the PEM certificate that has signed those of the BMCs.
func (d *Double) CA() []byte { return d.authority.pem() }

// Password returns the password now in force.
func (d *Double) Password() string { return d.password.Load().(string) }

// SetPassword replaces the password.
func (d *Double) SetPassword(password string) { d.password.Store(password) }

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string {
	return []string{d.Password(), base64.StdEncoding.EncodeToString([]byte(Username + ":" + d.Password()))}
}

// Rotate implements doubles.Double.
func (d *Double) Rotate() { d.SetPassword(rand.Text()) }

// ProviderID implements doubles.Double. A server with no cloud has none.
func (*Double) ProviderID(doubles.Machine) string { return "" }

// Close implements doubles.Double.
func (d *Double) Close() {
	for _, b := range d.all() {
		b.close()
	}
}
