package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const apiVersion = "webhook.nodecleanup.dev/v1"

type header struct {
	APIVersion string `json:"apiVersion"`
	Scope      string `json:"scope,omitempty"`
}

func (h header) version() string { return h.APIVersion }

type lookupRequest struct {
	header
	ProviderIDs []string `json:"providerIDs"`
	Direct      bool     `json:"direct"`
}

type lookupReply struct {
	header
	Results []result `json:"results"`
}

type result struct {
	ProviderID string   `json:"providerID"`
	Outcome    string   `json:"outcome"`
	Machine    *machine `json:"machine"`
	Message    string   `json:"message"`
}

type listRequest struct {
	header
	Keys      []string `json:"keys"`
	PageToken string   `json:"pageToken,omitempty"`
}

type listReply struct {
	header
	Machines      []machine `json:"machines"`
	NextPageToken string    `json:"nextPageToken"`
	Complete      bool      `json:"complete"`
}

// machine has nil for a key that the inventory does not know, and an empty value for one that the machine lacks.
type machine struct {
	ProviderID string    `json:"providerID"`
	State      string    `json:"state"`
	Names      []string  `json:"names"`
	Addresses  []string  `json:"addresses"`
	SystemUUID *string   `json:"systemUUID"`
	Created    time.Time `json:"created"`
}

var matchKeys = [...]infra.Keys{infra.ByName, infra.ByAddress, infra.ByUUID}

func keyNames(keys infra.Keys) []string {
	names := []string{}
	for _, key := range matchKeys {
		if keys.Has(key) {
			names = append(names, key.String())
		}
	}
	return names
}

// lookups calls a machine absent only if the reply has exactly one result for its id, and that result says so.
func (r lookupReply) lookups(ids []infra.ID) []infra.Lookup {
	results := make(map[string][]result, len(r.Results))
	for _, one := range r.Results {
		results[one.ProviderID] = append(results[one.ProviderID], one)
	}
	lookups := make([]infra.Lookup, len(ids))
	for i, id := range ids {
		own := results[id.Key]
		if len(own) != 1 {
			lookups[i].Err = fmt.Errorf("the webhook's reply has %d results for this providerID, and must have 1", len(own))
			continue
		}
		lookups[i].Machine, lookups[i].Err = own[0].read()
	}
	return lookups
}

func (r result) read() (*infra.Machine, error) {
	switch {
	case r.Outcome == "Absent" && r.Machine == nil:
		return nil, nil
	case r.Outcome == "Found" && r.Machine != nil && r.Machine.ProviderID == r.ProviderID:
		found, _ := r.Machine.read()
		return &found, nil
	case r.Outcome == "Unknown":
		return nil, fmt.Errorf("the inventory cannot tell: %s", cmp.Or(r.Message, "it gives no reason"))
	}
	return nil, errors.New("the webhook's result must be Found with the machine of that providerID, Absent with no machine, or Unknown")
}

// addTo adds a page's machines, and notes each key by which a machine could be hidden.
func (r listReply) addTo(inventory *infra.Inventory) error {
	switch {
	case r.Machines == nil:
		return errors.New("the webhook's list has no field machines")
	case r.Complete && r.NextPageToken != "":
		return errors.New("the webhook's list is complete and has a nextPageToken; only the last page may be complete")
	}
	for _, listed := range r.Machines {
		if listed.ProviderID == "" {
			return errors.New("the webhook lists a machine with no providerID")
		}
		found, unknown := listed.read()
		inventory.Machines = append(inventory.Machines, found)
		if found.State != infra.StateTerminated {
			noteUnknownKeys(inventory.Gaps, found.ID, unknown)
		}
	}
	if !r.Complete && r.NextPageToken == "" {
		for _, key := range matchKeys {
			inventory.Gaps[key] = errors.New("the webhook does not state that its list is complete")
		}
	}
	return nil
}

// noteUnknownKeys adds a gap for each key that a machine cannot be matched by. The first such machine is the one that is named.
func noteUnknownKeys(gaps map[infra.Keys]error, machineID string, unknown infra.Keys) {
	for _, key := range matchKeys {
		if unknown.Has(key) && gaps[key] == nil {
			gaps[key] = fmt.Errorf("the inventory has no usable %s for %s, which could be this Node's machine", key, text.Clip(machineID, 200))
		}
	}
}

// read also returns the keys that are left out or unreadable.
func (m machine) read() (found infra.Machine, unknown infra.Keys) {
	found = infra.Machine{
		ID:       m.ProviderID,
		Names:    m.Names,
		Created:  m.Created,
		State:    stateOf(m.State),
		RawState: m.State,
		// We cannot know what an inventory leaves out for lack of a right.
		MayBeHidden: true,
	}
	for _, address := range m.Addresses {
		found.AddAddresses(withoutNetmask(address))
	}
	if m.Names == nil {
		unknown |= infra.ByName
	}
	if m.Addresses == nil || len(found.Addresses) < len(m.Addresses) {
		unknown |= infra.ByAddress
	}
	if m.statesUUID() {
		found.UUID = *m.SystemUUID
	} else {
		unknown |= infra.ByUUID
	}
	return found, unknown
}

// statesUUID says whether the inventory gives a valid UUID, or says that the machine has none.
func (m machine) statesUUID() bool {
	if m.SystemUUID == nil {
		return false
	}
	return *m.SystemUUID == "" || infra.SpellsUUID(*m.SystemUUID)
}

// withoutNetmask turns 10.0.0.5/24, which is how inventories write one host, into 10.0.0.5. A whole network stays as it is.
func withoutNetmask(address string) string {
	prefix, err := netip.ParsePrefix(address)
	if err != nil || prefix == prefix.Masked() {
		return address
	}
	host, _, _ := strings.Cut(address, "/")
	return host
}

func stateOf(state string) infra.State {
	switch state {
	case "Running":
		return infra.StateRunning
	case "Suspended":
		return infra.StateHalted
	case "Off":
		return infra.StateOff
	case "Terminated":
		return infra.StateTerminated
	}
	return infra.StateOther
}
