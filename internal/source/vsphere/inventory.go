package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/version"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	pageSize  = 1000
	mostPages = 1000

	vmType, hostType, datacenterType = "VirtualMachine", "HostSystem", "Datacenter"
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
func (v *vCenter) read(ctx context.Context, keys infra.Keys) (read inventory) {
	read.err = v.use(ctx, func(client *vim25.Client) error {
		objects, err := retrieveAll(ctx, client, []types.PropertySpec{
			{Type: vmType, PathSet: vmProperties(client.ServiceContent.About.ApiVersion, keys)},
			{Type: hostType, PathSet: []string{"runtime.connectionState"}},
			{Type: datacenterType, PathSet: []string{"name"}},
		})
		if err == nil {
			read, err = v.inventoryOf(client.ServiceContent.About.InstanceUuid, objects)
		}
		return err
	})
	return read
}

// vmProperties leaves out those that the vCenter is too old for, as one of them fails the whole call.
func vmProperties(apiVersion string, keys infra.Keys) []string {
	properties := []string{"name", "config.uuid", "summary.config.uuid", "config.template", "runtime.connectionState", "runtime.powerState", "runtime.host"}
	has, err := version.ParseGeneric(apiVersion)
	if err == nil && has.AtLeast(version.MajorMinor(6, 7)) {
		properties = append(properties, "config.createDate")
	}
	if err == nil && has.AtLeast(version.MajorMinor(7, 0).WithPatch(2)) {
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

func retrieveAll(ctx context.Context, client *vim25.Client, wanted []types.PropertySpec) ([]types.ObjectContent, error) {
	content := client.ServiceContent
	view, err := methods.CreateContainerView(ctx, client, &types.CreateContainerView{
		This: *content.ViewManager, Container: content.RootFolder, Type: []string{vmType, hostType, datacenterType}, Recursive: true,
	})
	if err != nil || view == nil {
		return nil, cmp.Or(err, errIncomplete)
	}
	// One that is left behind ends with the session.
	defer func() { _, _ = methods.DestroyView(ctx, client, &types.DestroyView{This: view.Returnval}) }()

	first, err := methods.RetrievePropertiesEx(ctx, client, &types.RetrievePropertiesEx{
		This: content.PropertyCollector, Options: types.RetrieveOptions{MaxObjects: pageSize},
		SpecSet: []types.PropertyFilterSpec{{PropSet: wanted, ObjectSet: []types.ObjectSpec{{
			Obj: view.Returnval, Skip: new(true), SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: view.Returnval.Type, Path: "view"}},
		}}}},
	})
	if err != nil || first == nil {
		return nil, cmp.Or(err, errIncomplete)
	}
	var objects []types.ObjectContent
	for page, pages := cmp.Or(first.Returnval, &types.RetrieveResult{}), 1; ; pages++ {
		if objects = append(objects, page.Objects...); page.Token == "" {
			return objects, nil
		}
		if len(objects) > connect.MaxListed {
			return nil, connect.ErrListTooLong
		}
		next, err := methods.ContinueRetrievePropertiesEx(ctx, client, &types.ContinueRetrievePropertiesEx{This: content.PropertyCollector, Token: page.Token})
		if err != nil || next == nil || pages == mostPages {
			return nil, cmp.Or(err, errIncomplete)
		}
		page = &next.Returnval
	}
}

func (v *vCenter) inventoryOf(instance string, objects []types.ObjectContent) (inventory, error) {
	read, hosts := inventory{instance: instance}, map[string]types.HostSystemConnectionState{}
	var datacenters []string
	for _, object := range objects {
		for _, missing := range object.MissingSet {
			if _, ended := missing.Fault.Fault.(*types.NotAuthenticated); ended {
				return read, soap.WrapVimFault(missing.Fault.Fault)
			}
		}
		switch object.Obj.Type {
		case hostType:
			hosts[object.Obj.Value] = property[types.HostSystemConnectionState](object, "runtime.connectionState")
		case datacenterType:
			datacenters = append(datacenters, property[string](object, "name"), object.Obj.String())
		}
	}
	for _, name := range v.datacenters {
		if !slices.Contains(datacenters, path.Base(name)) {
			read.mayHide = v.problem(fmt.Sprintf("the account sees no datacenter %q", text.Clip(name, 80)))
		}
	}
	for _, object := range objects {
		if object.Obj.Type != vmType {
			continue
		}
		machine := machineOf(object, hosts)
		machine.Handle = instance + "/" + object.Obj.Value
		if read.machines = append(read.machines, machine); machine.UUID == "" && read.mayHide == nil {
			read.mayHide = v.problem(fmt.Sprintf("the UUID of the VM %q cannot be read, so it may be this one; repair or unregister it", text.Clip(machine.Names[0], 80)))
		}
	}
	return read, nil
}

// confirmRemoved returns nil only if vCenter says that the reference names nothing. Unlike a list, that does not depend on permissions.
func (v *vCenter) confirmRemoved(ctx context.Context, reference string) error {
	vm, removed := types.ManagedObjectReference{Type: vmType, Value: reference}, false
	err := v.use(ctx, func(client *vim25.Client) error {
		_, err := methods.RetrievePropertiesEx(ctx, client, &types.RetrievePropertiesEx{
			This:    client.ServiceContent.PropertyCollector,
			SpecSet: []types.PropertyFilterSpec{{ObjectSet: []types.ObjectSpec{{Obj: vm}}, PropSet: []types.PropertySpec{{Type: vmType, PathSet: []string{"name"}}}}},
		})
		var notFound *types.ManagedObjectNotFound
		if _, is := fault.As(err, &notFound); is && notFound.Obj.Value == reference {
			removed = true
		} else if !fault.Is(err, &types.NoPermission{}) {
			return err
		}
		return nil
	})
	if err == nil && !removed {
		return v.problem("it still has the VM " + reference + ", but the account may no longer see it")
	}
	return err
}
