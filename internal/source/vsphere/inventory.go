package vsphere

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/version"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	pageSize = 1000
	maxPages = 1000

	vmType         = "VirtualMachine"
	hostType       = "HostSystem"
	datacenterType = "Datacenter"
)

var errIncomplete = errors.New("incomplete reply")

// inventory is what the account can see of one vCenter.
type inventory struct {
	// instance is the vCenter's own UUID.
	instance string
	machines []infra.Machine
	// mayHide is why a VM that was never found may yet be there.
	mayHide error
	err     error
}

// read lists the whole vCenter, as a VM can move to another datacenter while it runs.
func (v *vCenter) read(ctx context.Context, keys infra.Keys) inventory {
	var result inventory
	err := v.use(ctx, func(client *vim25.Client) error {
		about := client.ServiceContent.About
		objects, err := retrieveAll(ctx, client, []types.PropertySpec{
			{Type: vmType, PathSet: vmProperties(about.ApiVersion, keys)},
			{Type: hostType, PathSet: []string{"runtime.connectionState"}},
			{Type: datacenterType, PathSet: []string{"name"}},
		})
		if err != nil {
			return err
		}
		result.instance = about.InstanceUuid
		if err := sessionEndedIn(objects); err != nil {
			return err
		}
		result = v.inventoryOf(about.InstanceUuid, objects)
		return nil
	})
	result.err = err
	return result
}

// vmProperties leaves out those that the vCenter is too old for, as one of them fails the whole call.
func vmProperties(apiVersion string, keys infra.Keys) []string {
	properties := []string{
		"name", "config.uuid", "summary.config.uuid", "config.template",
		"runtime.connectionState", "runtime.powerState", "runtime.host",
	}
	api, err := version.ParseGeneric(apiVersion)
	if err == nil && api.AtLeast(version.MajorMinor(6, 7)) {
		properties = append(properties, "config.createDate")
	}
	if err == nil && api.AtLeast(version.MajorMinor(7, 0).WithPatch(2)) {
		properties = append(properties, "runtime.vmFailoverInProgress")
	}
	if keys.Has(infra.ByName) {
		properties = append(properties, "guest.hostName")
	}
	if keys.Has(infra.ByAddress) {
		properties = append(properties, "guest.ipAddress", "guest.net")
	}
	return properties
}

func (v *vCenter) inventoryOf(instance string, objects []types.ObjectContent) inventory {
	hosts := map[string]types.HostSystemConnectionState{}
	var datacenters []string
	for _, object := range objects {
		switch object.Obj.Type {
		case hostType:
			hosts[object.Obj.Value] = property[types.HostSystemConnectionState](object, "runtime.connectionState")
		case datacenterType:
			datacenters = append(datacenters, property[string](object, "name"), object.Obj.String())
		}
	}

	result := inventory{instance: instance}
	for _, name := range v.datacenters {
		if !slices.Contains(datacenters, path.Base(name)) {
			result.mayHide = v.problem(fmt.Sprintf("the account sees no datacenter %q", text.Clip(name, 80)))
		}
	}
	for _, object := range objects {
		if object.Obj.Type != vmType {
			continue
		}
		machine := machineOf(object, hosts)
		machine.Handle = instance + "/" + object.Obj.Value
		result.machines = append(result.machines, machine)
		if machine.UUID == "" && result.mayHide == nil {
			name := text.Clip(machine.Names[0], 80)
			result.mayHide = v.problem(fmt.Sprintf("the UUID of the VM %q cannot be read, so it may be this one; repair or unregister it", name))
		}
	}
	return result
}

// confirmRemoved returns nil only if vCenter says that the reference names nothing. Unlike a list, that does not depend on permissions.
func (v *vCenter) confirmRemoved(ctx context.Context, reference string) error {
	nameOfVM := types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: types.ManagedObjectReference{Type: vmType, Value: reference}}},
		PropSet:   []types.PropertySpec{{Type: vmType, PathSet: []string{"name"}}},
	}
	removed := false
	err := v.use(ctx, func(client *vim25.Client) error {
		_, err := methods.RetrievePropertiesEx(ctx, client, &types.RetrievePropertiesEx{
			This:    client.ServiceContent.PropertyCollector,
			SpecSet: []types.PropertyFilterSpec{nameOfVM},
		})
		if saysNotFound(err, reference) {
			removed = true
			return nil
		}
		if fault.Is(err, &types.NoPermission{}) {
			// The refusal is an answer: the VM is there, and hidden from the account.
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	if !removed {
		return v.problem("it still has the VM " + reference + ", but the account may no longer see it")
	}
	return nil
}

func saysNotFound(err error, reference string) bool {
	var notFound *types.ManagedObjectNotFound
	_, ok := fault.As(err, &notFound)
	return ok && notFound.Obj.Value == reference
}
