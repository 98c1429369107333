package sim

import (
	"context"
	"iter"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// The simulated operator reads its records whole, and is not told when its watch lags.

func (*operator) IsCurrent() bool { return true }

func (o *operator) Departed(key nodes.Key) *nodes.Node { return nodes.Recorded(o.Record(key)) }

func (o *operator) ReadRecord(_ context.Context, key nodes.Key) (*record, error) {
	return o.Record(key), nil
}

func (o *operator) EachRecord() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for _, each := range o.Records("") {
			if !yield(&each) {
				return
			}
		}
	}
}
