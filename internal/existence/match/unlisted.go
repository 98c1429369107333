package match

import (
	"cmp"
	"context"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// readUnlistedUUIDs reads each UUID that the list has missed as an id, in both byte orders, and returns the machines that it finds.
func (m *matching) readUnlistedUUIDs(ctx context.Context, inventory infra.Inventory) (found []infra.Machine) {
	reader, ok := m.source.view.Provider.(infra.UUIDReader)
	if !ok {
		return nil
	}
	done := map[string]bool{"": true}
	for _, machine := range inventory.Machines {
		done[uuidKey(machine.UUID)] = true
	}
	var ids []infra.ID
	var keys []string
	for _, subject := range m.Subjects {
		key := uuidKey(subject.Node.SystemUUID)
		if !subject.By.Has(infra.ByUUID) || done[key] || !m.trustsUUID(subject.Node) {
			continue
		}
		done[key] = true
		for _, form := range infra.ByteOrders(subject.Node.SystemUUID) {
			if id, err := m.source.view.Parse(reader.ProviderIDFor(form)); err == nil {
				ids, keys = append(ids, id), append(keys, key)
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	m.uuidReads = map[string]error{}
	for i, lookup := range m.source.view.Get(ctx, ids, m.Direct) {
		if m.uuidReads[keys[i]] = cmp.Or(m.uuidReads[keys[i]], lookup.Err); lookup.Machine != nil {
			found = append(found, *lookup.Machine)
		}
	}
	return found
}

// gap returns why a miss of the Node by those keys proves nothing, or nil.
func (m *matching) gap(node *nodes.Node, keys infra.Keys) error {
	if err, read := m.uuidReads[uuidKey(node.SystemUUID)]; read && keys.Has(infra.ByUUID) {
		return cmp.Or(err, m.index.gap(keys&^infra.ByUUID))
	}
	return m.index.gap(keys)
}
