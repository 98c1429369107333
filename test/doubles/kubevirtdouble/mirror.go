package kubevirtdouble

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

type object = map[string]any

// createdAnnotation holds a machine's own time of creation, since an API server lets nobody choose an object's.
const createdAnnotation = "example.com/created"

var printableStatus = map[doubles.State]string{doubles.Running: "Running", doubles.Off: "Stopped", doubles.Halted: "Paused", doubles.Strange: "Daydreaming"}

// Put writes a machine's VM and, unless it is off, its instance. It returns the VM's UID.
func (h *Host) Put(ctx context.Context, namespace string, machine doubles.Machine) (uid string, _ error) {
	spec := object{"domain": object{"devices": object{}, "firmware": object{"uuid": machine.UUID}}}
	vm := objectOf(VM, namespace, machine)
	vm.Object["spec"] = object{"template": object{"spec": spec}}
	vm.Object["status"] = object{"printableStatus": printableStatus[machine.State]}
	if err := h.apply(ctx, vm); err != nil {
		return "", err
	}

	instance := objectOf(Instance, namespace, machine)
	if machine.State == doubles.Off {
		return string(vm.GetUID()), client.IgnoreNotFound(h.Client.Delete(ctx, instance))
	}
	instance.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: vm.GetAPIVersion(), Kind: VM, Name: vm.GetName(), UID: vm.GetUID()}})
	instance.Object["spec"] = spec
	instance.Object["status"] = object{
		"phase": "Running",
		"interfaces": []any{
			object{"name": "default", "ipAddress": machine.IP, "ipAddresses": []any{machine.IP}},
			object{"interfaceName": "docker0", "ipAddress": "172.17.0.1"},
		},
	}
	return string(vm.GetUID()), h.apply(ctx, instance)
}

func objectOf(kind, namespace string, machine doubles.Machine) *unstructured.Unstructured {
	made := Object(kind, namespace, machine.Name)
	made.SetAnnotations(map[string]string{createdAnnotation: machine.Created.Format(time.RFC3339)})
	return made
}

func (h *Host) apply(ctx context.Context, object *unstructured.Unstructured) error {
	// A create costs the API server less, and most objects are written only once.
	if err := h.Client.Create(ctx, object); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return h.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("double"), client.ForceOwnership)
}

// Remove deletes a VM and its instance.
func (h *Host) Remove(ctx context.Context, namespace, name string) error {
	return errors.Join(
		client.IgnoreNotFound(h.Client.Delete(ctx, Object(VM, namespace, name))),
		client.IgnoreNotFound(h.Client.Delete(ctx, Object(Instance, namespace, name))),
	)
}

// Mirror brings the host cluster in line with the Fleet. Each call to the double does so too, but may not have the time for a large Fleet.
func (d *Double) Mirror() error {
	if d.fleet.Fault() == doubles.WrongScope {
		return nil
	}
	d.mirroring.Lock()
	defer d.mirroring.Unlock()
	ctx := context.Background()
	wanted := map[string]doubles.Machine{}
	var changed []doubles.Machine
	for _, machine := range d.fleet.All() {
		if machine.State == doubles.Terminated {
			continue
		}
		wanted[machine.Name] = machine
		if d.mirrored[machine.Name] != machine {
			changed = append(changed, machine)
		}
	}

	failures := make([]error, len(changed))
	for name, old := range d.mirrored {
		// A machine of another number is a new VM under the same name.
		if now, stays := wanted[name]; !stays || now.Number != old.Number {
			failures = append(failures, d.host.Remove(ctx, d.Namespace, name))
		}
	}
	const writers = 16
	connect.InParallel(changed, writers, func(i int, machine doubles.Machine) {
		_, failures[i] = d.host.Put(ctx, d.Namespace, machine)
	})
	d.mirrored = wanted
	return errors.Join(slices.Compact(failures)...)
}
