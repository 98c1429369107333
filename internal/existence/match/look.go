package match

import (
	"context"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// Look implements existence.Source, with at most one List and one Get for the subjects.
func (s *Source) Look(ctx context.Context, query existence.Query) []existence.Finding {
	s.view.turn.Lock()
	defer s.view.turn.Unlock()
	s.view.forgetBefore(query.ForgetBefore)
	m := &matching{source: s, Query: query}
	if keys := m.keysToList(); keys != 0 {
		var inventory infra.Inventory
		if inventory, m.listErr = s.view.list(ctx, query, keys); m.listErr == nil {
			inventory.Machines = append(inventory.Machines, m.readUnlistedUUIDs(ctx, inventory)...)
			m.index = newMachineIndex(inventory)
		}
	}
	lookups := make([]infra.Lookup, len(query.Subjects))
	var ids []infra.ID
	var places []int
	var toRead []existence.Subject
	for i, subject := range query.Subjects {
		if id, read := m.idToRead(subject, &lookups[i]); read {
			if subject.Known != nil {
				id.Handle = subject.Known.Handle
			}
			ids, places, toRead = append(ids, id), append(places, i), append(toRead, subject)
		}
	}
	if len(ids) > 0 {
		for i, lookup := range m.read(ctx, ids, toRead) {
			// A machine that the list shows exists, whatever a read says.
			if listed := lookups[places[i]].Machine; lookup.Machine != nil || listed == nil {
				lookups[places[i]] = lookup
			}
		}
	}
	findings := make([]existence.Finding, len(query.Subjects))
	for i, subject := range query.Subjects {
		findings[i] = m.find(subject, lookups[i])
	}
	return findings
}

func (m *matching) keysToList() (keys infra.Keys) {
	traits := m.source.traits
	for _, subject := range m.Subjects {
		own := subject.By & traits.Keys
		if keys |= own; own != 0 && traits.ReusesIDs && (m.Identify || subject.Known != nil) {
			keys |= infra.ByUUID
		}
	}
	if keys.Has(infra.ByUUID) {
		// A machine with no UUID can be told only by its name.
		keys |= infra.ByName
	}
	return keys & traits.Keys
}

// idToRead returns the id of the subject's machine, if that is to be read. It puts what the list says of the id in the lookup.
func (m *matching) idToRead(subject existence.Subject, lookup *infra.Lookup) (id infra.ID, read bool) {
	switch {
	case subject.By == infra.ByID:
		id, lookup.Err = m.source.view.Parse(subject.Node.ProviderID)
		if m.index != nil && lookup.Err == nil {
			lookup.Machine = m.index.byID[id.Key]
		}
		return id, lookup.Err == nil
	case subject.Known == nil:
		return id, false
	case m.index != nil:
		lookup.Machine = m.index.byID[subject.Known.Machine]
	}
	// An inventory may list ids that it cannot be asked for. Its list then has to do.
	id, err := m.source.view.Parse(subject.Known.Machine)
	return id, err == nil && (lookup.Machine == nil || m.Direct)
}
