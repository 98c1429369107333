package sim

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// machine is the truth about one machine and its kubelet.
type machine struct {
	slot
	id, name, uuid, nodeName string
	address                  netip.Addr
	created                  time.Time

	// state replaced formerly at changed. A cloud that lags still shows the former.
	state, formerly infra.State
	changed         time.Time
	boots           int

	skew time.Duration
	// foreign is true if the machine joined from another project.
	foreign bool
	// slowStatus is the time from the kubelet's first renewal to its first status.
	slowStatus time.Duration
	// mayRegister is true from a boot until the kubelet has had a Node.
	mayRegister bool

	// Each counts the faults that are in force.
	booting, cutOff, sick, renamed int
	noGet, noList, noMember        int

	// shownWith lists the pools and Secrets that the cloud has shown it to, and shownIn is the last call that showed it running.
	shownWith [][2]int
	shownIn   int
	// outlived is true once the cloud has shown it running after its end.
	outlived bool

	// listing is how the cloud shows the machine, its state and name aside.
	listing infra.Machine
}

func (m *machine) has(t trait) bool { return m.traits&t != 0 }

func (m *machine) exists() bool { return m.state != infra.StateTerminated }

// reaches says whether the kubelet runs, and gets through to the API server.
func (m *machine) reaches() bool { return m.state == infra.StateRunning && m.booting+m.cutOff == 0 }

func (w *world) newMachine(place slot) *machine {
	n := len(w.machines) + 1
	m := &machine{
		slot: place, name: "m" + strconv.Itoa(n), uuid: fmt.Sprintf("%08x-0000-4000-8000-0000000000aa", n), address: netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}),
		created: w.Now(), changed: w.Now(), state: infra.StateRunning, formerly: infra.StateRunning, slowStatus: time.Duration(n%4) * 10 * time.Second,
	}
	m.nodeName, m.id = m.name, idPrefix+"a/"+m.name
	if m.has(secondZone) {
		m.id = idPrefix + "b/" + m.name
	}
	m.file()
	w.machines = append(w.machines, m)
	return m
}

func (w *world) setState(m *machine, state infra.State) {
	if !m.exists() || m.state == state {
		return
	}
	m.state, m.formerly, m.changed = state, m.state, w.Now()
	w.followKubelet(m)
}

// boot starts the kubelet afresh, which is the only time that it registers.
func (w *world) boot(m *machine, takes time.Duration) {
	m.boots++
	m.mayRegister = true
	w.afflict(m, &m.booting, takes)
}

// afflict holds one of a machine's faults in force for that long.
func (w *world) afflict(m *machine, fault *int, span time.Duration) {
	*fault++
	w.followKubelet(m)
	w.After(span, func() {
		*fault--
		w.followKubelet(m)
	})
}

// The variants of a replacement, as bits.
const (
	sameName = 1 << iota
	sameAddress
	sameNodeName
	sameID
)

// replace destroys a slot's machine, and creates another that inherits some of its keys.
func (w *world) replace(i int, e event) {
	w.setState(w.current[i], infra.StateTerminated)
	w.After(min(e.span, 20*time.Minute), func() {
		old := w.current[i]
		if old.exists() {
			return
		}
		m := w.newMachine(old.slot)
		if e.variant&sameName != 0 {
			m.name, m.nodeName = old.name, old.nodeName
			if e.variant&sameNodeName == 0 {
				m.nodeName = w.suffixed(m.name)
			}
		}
		if e.variant&sameAddress != 0 {
			m.address = old.address
		}
		if w.ids == namesAsIDs && e.variant&sameName != 0 || w.ids == recycledIDs && e.variant&sameID != 0 {
			m.id = old.id
		}
		m.file()
		w.current[i] = m
		w.narrate("machine %s is created, for the Node %s", m.id, m.nodeName)
		w.boot(m, time.Minute)
	})
}

// suffixed names a Node as k3s does with --with-node-id.
func (w *world) suffixed(name string) string { return fmt.Sprintf("%s-%08x", name, w.next()) }

// reinstall has the same machine join under a new Node name.
func (w *world) reinstall(m *machine, takes time.Duration) {
	w.boot(m, takes)
	m.nodeName = w.suffixed(m.name)
}
