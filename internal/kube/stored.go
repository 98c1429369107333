package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// The API server may hold values that Go cannot decode, such as a number that overflows an int32. With the API's own
// types, one such object fails a whole list or watch. So every list and watch of our kinds decodes into the types
// below, which turn such an object into a stand-in that says what is wrong with it.

// maxCauseLength bounds a decoder's error, which may quote a value of any length.
const maxCauseLength = 300

type (
	storedPolicy struct{ v1alpha1.NodeCleanupPolicy }
	storedRecord struct{ v1alpha1.NodeCleanup }

	storedPolicyList struct {
		metav1.TypeMeta `json:",inline"`
		metav1.ListMeta `json:"metadata,omitempty"`
		Items           []storedPolicy `json:"items"`
	}
	storedRecordList struct {
		metav1.TypeMeta `json:",inline"`
		metav1.ListMeta `json:"metadata,omitempty"`
		Items           []storedRecord `json:"items"`
	}
)

// UnmarshalJSON keeps all that it can of a policy that does not decode, so that the policy still claims its Nodes.
func (p *storedPolicy) UnmarshalJSON(data []byte) error {
	wholeErr := utiljson.Unmarshal(data, &p.NodeCleanupPolicy)
	if wholeErr == nil {
		return nil
	}
	var parts objectParts
	if err := utiljson.Unmarshal(data, &parts); err != nil {
		return err
	}
	p.NodeCleanupPolicy = v1alpha1.NodeCleanupPolicy{TypeMeta: parts.TypeMeta, ObjectMeta: parts.Metadata}
	lost := decodeFields("spec", parts.Spec, &p.Spec)
	// A lost nodeSelector is left empty, which selects every Node.
	if lost.has("spec", "priority") {
		p.Spec.Priority = math.MaxInt32
	}
	if lost.has("spec", "keepRecordsFor") {
		p.Spec.KeepRecordsFor = "87600h"
	}
	lostStatus := decodeFields("status", parts.Status, &p.Status)
	if len(lostStatus) > 0 {
		// With no conditions the status is out of date, so the operator writes it anew.
		p.Status.Conditions = nil
	}
	maps.Copy(lost, lostStatus)
	policy.MarkUnreadable(&p.NodeCleanupPolicy, lost.describe(wholeErr))
	return nil
}

// UnmarshalJSON keeps the facts of a record that does not decode, such as the time of a deletion, which the rate limit counts.
// The record's progress is dropped, so that no action rests on a damaged record.
func (r *storedRecord) UnmarshalJSON(data []byte) error {
	wholeErr := utiljson.Unmarshal(data, &r.NodeCleanup)
	if wholeErr == nil {
		return nil
	}
	var parts objectParts
	if err := utiljson.Unmarshal(data, &parts); err != nil {
		return err
	}
	r.NodeCleanup = v1alpha1.NodeCleanup{TypeMeta: parts.TypeMeta, ObjectMeta: parts.Metadata}
	var facts v1alpha1.NodeCleanupStatus
	lost := decodeFields("spec", parts.Spec, &r.Spec)
	maps.Copy(lost, decodeFields("status", parts.Status, &facts))
	r.Status = v1alpha1.NodeCleanupStatus{
		Reason: v1alpha1.ReasonUnreadable,
		Message: fmt.Sprintf("The record %s cannot be read (%s), so the Node %s is neither deleted nor restored. "+
			"Correct the value, or to start over without the record, run: kubectl delete nc %[1]s",
			r.Name, lost.describe(wholeErr), r.Spec.NodeName),
		Policy:         facts.Policy,
		Sources:        facts.Sources,
		NotReadySince:  facts.NotReadySince,
		DeletedAt:      facts.DeletedAt,
		DeletedByOther: facts.DeletedByOther,
		RestoredAt:     facts.RestoredAt,
	}
	return nil
}

// objectParts always decodes, as the API server itself decodes the metadata of all that it stores.
type objectParts struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            json.RawMessage   `json:"spec"`
	Status          json.RawMessage   `json:"status"`
}

// lostFields holds why each field did not decode, by its path.
type lostFields map[string]error

func (l lostFields) has(part, field string) bool {
	return l[part] != nil || l[part+"."+field] != nil
}

// describe names the first lost field, and falls back on the error of the whole object.
func (l lostFields) describe(wholeErr error) string {
	cause := wholeErr.Error()
	if len(l) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(l)))
		cause = first + ": " + l[first].Error()
	}
	return text.Clip(text.Line(cause), maxCauseLength)
}

// decodeFields decodes a spec or a status one field at a time, and leaves out the fields that fail.
func decodeFields[T any](part string, data json.RawMessage, into *T) lostFields {
	lost := lostFields{}
	if len(data) == 0 {
		return lost
	}
	var fields map[string]json.RawMessage
	if err := utiljson.Unmarshal(data, &fields); err != nil {
		lost[part] = err
		return lost
	}
	for name, value := range fields {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: value}) // The value has just been parsed.
		// The trial keeps a value that decodes only in part out of the result.
		err := utiljson.Unmarshal(alone, new(T))
		if err == nil {
			err = utiljson.Unmarshal(alone, into)
		}
		if err != nil {
			lost[part+"."+name] = err
		}
	}
	return lost
}

func (p *storedPolicy) DeepCopyObject() runtime.Object { return &storedPolicy{*p.DeepCopy()} }

func (r *storedRecord) DeepCopyObject() runtime.Object { return &storedRecord{*r.DeepCopy()} }

func (l *storedPolicyList) DeepCopyObject() runtime.Object {
	copied := &storedPolicyList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, storedPolicy{*l.Items[i].DeepCopy()})
	}
	return copied
}

func (l *storedRecordList) DeepCopyObject() runtime.Object {
	copied := &storedRecordList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, storedRecord{*l.Items[i].DeepCopy()})
	}
	return copied
}

// storedClient reads policies and records, whether they decode or not.
type storedClient struct{ client.WithWatch }

func newStoredClient(config *rest.Config, mapper meta.RESTMapper) (storedClient, error) {
	scheme := runtime.NewScheme()
	version := v1alpha1.GroupVersion
	scheme.AddKnownTypeWithName(version.WithKind("NodeCleanupPolicy"), &storedPolicy{})
	scheme.AddKnownTypeWithName(version.WithKind("NodeCleanupPolicyList"), &storedPolicyList{})
	scheme.AddKnownTypeWithName(version.WithKind("NodeCleanup"), &storedRecord{})
	scheme.AddKnownTypeWithName(version.WithKind("NodeCleanupList"), &storedRecordList{})
	metav1.AddToGroupVersion(scheme, version)
	api, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
	return storedClient{api}, err
}

func (c storedClient) listPolicies(ctx context.Context, options metav1.ListOptions) (*storedPolicyList, error) {
	list := &storedPolicyList{}
	return list, c.List(ctx, list, rawOptions(options))
}

func (c storedClient) listRecords(ctx context.Context, options metav1.ListOptions) (*storedRecordList, error) {
	list := &storedRecordList{}
	return list, c.List(ctx, list, rawOptions(options))
}

func (c storedClient) watchPolicies(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return c.Watch(ctx, &storedPolicyList{}, rawOptions(options))
}

func (c storedClient) watchRecords(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return c.Watch(ctx, &storedRecordList{}, rawOptions(options))
}

func rawOptions(options metav1.ListOptions) *client.ListOptions {
	return &client.ListOptions{Raw: &options, Limit: options.Limit, Continue: options.Continue}
}
