package kube

import (
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recordStore is the RecordCache as its Watch sees it.
type recordStore struct{ cache *RecordCache }

func (s recordStore) shrink(object any) *cachedRecord {
	if cached, ok := object.(*cachedRecord); ok {
		return cached
	}
	return newCachedRecord(&object.(*storedRecord).NodeCleanup, s.cache.now())
}

func (s recordStore) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.shrink(object), nil }
}

func (s recordStore) Add(object any) error { return s.Update(object) }

func (s recordStore) Update(object any) error {
	record := s.shrink(object)
	s.cache.set(record.name, record)
	return nil
}

func (s recordStore) Delete(object any) error {
	name := object.(client.Object).GetName()
	s.cache.mu.Lock()
	known := s.cache.watched[name] != nil
	s.cache.mu.Unlock()
	if known {
		s.cache.set(name, nil)
	}
	return nil
}

func (s recordStore) Replace(objects []any, _ string) error {
	listed := make(map[string]bool, len(objects))
	for _, object := range objects {
		record := s.shrink(object)
		listed[record.name] = true
		s.cache.set(record.name, record)
	}
	var gone []string
	s.cache.mu.Lock()
	for name := range s.cache.watched {
		if !listed[name] {
			gone = append(gone, name)
		}
	}
	s.cache.mu.Unlock()
	for _, name := range gone {
		s.cache.set(name, nil)
	}
	return nil
}

func (recordStore) Resync() error { return nil }
