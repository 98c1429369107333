package sim

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// installation is one system on one machine.
type installation struct{ uuid, machineID string }

// machine is the truth about one machine and its kubelet.
type machine struct {
	slot
	installation
	id, name, nodeName string
	address            netip.Addr
	created            time.Time
	// number, and the address of the BMC, pass to no other machine.
	number int
	bmc    string

	// The machine went from formerly to state at the time changed. A cloud that lags still shows formerly.
	state, formerly infra.State
	changed         time.Time
	boots           int

	// skew is how far the kubelet's clock is ahead.
	skew time.Duration
	// foreign is true if the machine joined from another project.
	foreign bool
	// slowStatus is the time from the kubelet's first renewal to its first status.
	slowStatus time.Duration
	// mayRegister is true from a boot until the kubelet has had a Node.
	mayRegister bool
	// registersAt is when a kubelet that is starting will register. It is zero until the kubelet reaches the API server.
	registersAt time.Time
	// lastNode is the last Node that a kubelet on the machine has used.
	lastNode types.UID
	// absence is set while the kubelet waits for a Node.
	absence *absence

	// Faults can overlap, so each of these counts how many of its kind are in force.
	booting, cutOff, sick, renamed int
	lockedOut, crashed, noBMC      int
	// These faults hide the machine from the cloud's Get, from its List, and from the member list.
	noGet, noList, noMember int

	// shownWith lists the pools and Secrets to which the cloud has shown the machine.
	shownWith [][2]int
	// shownIn is the last call that showed the machine running.
	shownIn int
	// outlived is true once the cloud has shown the machine running after its end.
	outlived bool

	// listing is how the cloud shows the machine, its state and name aside.
	listing infra.Machine
}

func (m *machine) has(t trait) bool { return m.traits&t != 0 }

func (m *machine) exists() bool { return m.state != infra.StateTerminated }

// reaches says whether the kubelet runs, and gets through to the API server.
func (m *machine) reaches() bool {
	return m.isReachable() && m.lockedOut == 0 && m.crashed == 0
}

// bootID is never the same for two machines, not even for clones.
func (m *machine) bootID() string { return strconv.Itoa(m.number) + "-" + strconv.Itoa(m.boots) }

func (w *world) newMachine(place slot) *machine {
	number := len(w.machines) + 1
	name := "m" + strconv.Itoa(number)
	zone := "a"
	if place.traits&secondZone != 0 {
		zone = "b"
	}
	m := &machine{
		slot:       place,
		number:     number,
		bmc:        "bmc://" + name,
		id:         idPrefix + zone + "/" + name,
		name:       name,
		nodeName:   name,
		address:    netip.AddrFrom4([4]byte{10, 0, byte(number >> 8), byte(number)}),
		created:    w.Now(),
		changed:    w.Now(),
		state:      infra.StateRunning,
		formerly:   infra.StateRunning,
		slowStatus: time.Duration(number%4) * 10 * time.Second,
	}
	m.uuid = fmt.Sprintf("%08x-0000-4000-8000-0000000000aa", number)
	m.machineID = name
	m.file()
	w.machines = append(w.machines, m)
	return m
}

func (w *world) setState(m *machine, state infra.State) {
	if !m.exists() || m.state == state {
		return
	}
	m.formerly = m.state
	m.state = state
	m.changed = w.Now()
	w.followKubelet(m)
}

// boot starts the kubelet afresh, which is the only time that a kubelet registers its Node.
func (w *world) boot(m *machine, takes time.Duration) {
	m.boots++
	m.mayRegister = true
	m.registersAt = time.Time{}
	w.afflict(m, &m.booting, takes)
}

// bootFrom is boot from a disk that may have been wiped.
func (w *world) bootFrom(d disk, m *machine, takes time.Duration) {
	w.boot(m, takes)
	if d == wipedDisk {
		m.machineID = m.name + "-" + strconv.Itoa(m.boots)
	}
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
			// An overlapping replacement has filled the slot.
			return
		}
		m := w.newMachine(old.slot)
		w.inheritKeys(m, old, e.variant)
		if e.disk == clonedDisk {
			m.machineID = old.machineID
		}
		m.file()
		w.current[i] = m
		w.narrate("machine %s is created, for the Node %s", m.id, m.nodeName)
		w.boot(m, time.Minute)
	})
}

// inheritKeys gives a new machine those of the old one's keys that the variant names and the cloud allows.
func (w *world) inheritKeys(m, old *machine, variant int) {
	inherits := func(key int) bool { return variant&key != 0 }
	if inherits(sameName) {
		m.name = old.name
		m.nodeName = old.nodeName
		if !inherits(sameNodeName) {
			m.nodeName = w.suffixed(m.name)
		}
		if w.ids == namesAsIDs {
			m.id = old.id
		}
	}
	if inherits(sameAddress) {
		m.address = old.address
	}
	if inherits(sameID) && w.ids == recycledIDs {
		m.id = old.id
	}
}

// suffixed names a Node as k3s does with --with-node-id.
func (w *world) suffixed(name string) string { return fmt.Sprintf("%s-%08x", name, w.nextSerial()) }
