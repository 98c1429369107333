package infra

import "context"

type spareKey struct{}

// WithSpareQuota marks the calls made with that context as ones that must leave a provider's quota to the suspects.
func WithSpareQuota(ctx context.Context) context.Context {
	return context.WithValue(ctx, spareKey{}, true)
}

// OnlySpareQuota says whether the context is from WithSpareQuota.
func OnlySpareQuota(ctx context.Context) bool {
	return ctx.Value(spareKey{}) != nil
}
