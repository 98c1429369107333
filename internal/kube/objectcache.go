package kube

import (
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objectCache is the store of a Watch, for a kind that has few objects. What it returns must not be changed.
type objectCache[T client.Object] struct {
	cache.Store
	// matters says whether an update is worth a call of onChange.
	matters func(old, current T) bool
	// onChange is called by the Watch, which hears of nothing else meanwhile.
	onChange func()
}

func newObjectCache[T client.Object](matters func(old, current T) bool, onChange func()) *objectCache[T] {
	byName := func(object any) (string, error) { return object.(T).GetName(), nil }
	return &objectCache[T]{Store: cache.NewStore(byName, cache.WithTransformer(dropManagedFields)), matters: matters, onChange: onChange}
}

func dropManagedFields(object any) (any, error) {
	object.(client.Object).SetManagedFields(nil)
	return object, nil
}

func (c *objectCache[T]) named(name string) (T, bool) {
	object, _, _ := c.GetByKey(name) // A store in memory does not fail.
	typed, found := object.(T)
	return typed, found
}

// Transformer implements cache.TransformingStore.
func (c *objectCache[T]) Transformer() cache.TransformFunc { return dropManagedFields }

// Add implements cache.ReflectorStore.
func (c *objectCache[T]) Add(object any) error { return c.Update(object) }

// Update implements cache.ReflectorStore.
func (c *objectCache[T]) Update(object any) error {
	current := object.(T)
	old, known := c.named(current.GetName())
	err := c.Store.Update(object)
	if !known || c.matters(old, current) {
		c.onChange()
	}
	return err
}

// Delete implements cache.ReflectorStore.
func (c *objectCache[T]) Delete(object any) error {
	defer c.onChange()
	return c.Store.Delete(object)
}

// Replace implements cache.ReflectorStore.
func (c *objectCache[T]) Replace(objects []any, version string) error {
	defer c.onChange()
	return c.Store.Replace(objects, version)
}
