package trust_test

import (
	"context"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

// panicking is a provider whose SDK panics in one method.
type panicking struct {
	*providerdouble.Provider
	in string
}

func (p panicking) enter(method string) {
	if method == p.in {
		panic("bad reply to " + credential)
	}
}

func (p panicking) Parse(providerID string) (infra.ID, error) {
	p.enter("Parse")
	return p.Provider.Parse(providerID)
}

func (p panicking) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	p.enter("Get")
	return p.Provider.Get(ctx, ids, direct)
}

func (p panicking) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	p.enter("List")
	return p.Provider.List(ctx, keys)
}

func TestAPanicIsThatSourcesUnknown(t *testing.T) {
	for _, method := range []string{"Parse", "Get", "List"} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t)
			// The second source is asked from a goroutine of its own.
			r.use(r.sourceFor(r.cloud), r.sourceFor(panicking{r.secondCloud, method}))
			r.ready("witness")
			r.survey()
			got := r.expect(r.dead("suspect"), "SourceUnknown")
			r.expectSays(got.Source+": "+got.Message, "fake-2: ", "panicked", "bad reply to [redacted]")
		})
	}
}
