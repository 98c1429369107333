package match

import (
	"cmp"
	"context"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// readUnlistedUUIDs reads each UUID that the list has missed as an id, in both byte orders, and returns the machines that it finds.
func (r *round) readUnlistedUUIDs(ctx context.Context, inventory infra.Inventory) (found []infra.Machine) {
	reader, ok := r.source.view.quirks.(infra.UUIDReader)
	if !ok {
		return nil
	}
	done := map[string]bool{"": true}
	for _, machine := range inventory.Machines {
		done[infra.UUIDKey(machine.UUID)] = true
	}
	var ids []infra.ID
	var keys []string
	for _, subject := range r.Subjects {
		key := infra.UUIDKey(subject.Node.SystemUUID)
		if !subject.By.Has(infra.ByUUID) || done[key] || !r.trustsUUID(subject.Node) {
			continue
		}
		done[key] = true
		for _, form := range infra.ByteOrders(subject.Node.SystemUUID) {
			if id, err := r.source.view.Parse(reader.ProviderIDFor(form)); err == nil {
				ids = append(ids, id)
				keys = append(keys, key)
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	r.uuidReads = map[string]error{}
	for i, lookup := range r.source.view.Get(ctx, ids, r.Direct) {
		r.uuidReads[keys[i]] = cmp.Or(r.uuidReads[keys[i]], lookup.Err)
		if lookup.Machine != nil {
			found = append(found, *lookup.Machine)
		}
	}
	return found
}

// gap returns why a miss of the Node by those keys proves nothing, or nil.
func (r *round) gap(node *nodes.Node, keys infra.Keys) error {
	if err, read := r.uuidReads[infra.UUIDKey(node.SystemUUID)]; read && keys.Has(infra.ByUUID) {
		return cmp.Or(err, r.index.gap(keys&^infra.ByUUID))
	}
	return r.index.gap(keys)
}
