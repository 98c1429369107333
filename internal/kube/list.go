package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

// Each visits every item of a list, one page at a time, so that a large list is never in memory whole.
func Each[Item any, List runtime.Object](
	ctx context.Context,
	list func(context.Context, metav1.ListOptions) (List, error),
	options metav1.ListOptions,
	visit func(*Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize = pageSize
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		visit(any(item).(*Item))
		return nil
	})
}
