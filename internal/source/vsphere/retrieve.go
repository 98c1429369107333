package vsphere

import (
	"context"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

func retrieveAll(ctx context.Context, client *vim25.Client, wanted []types.PropertySpec) ([]types.ObjectContent, error) {
	content := client.ServiceContent
	created, err := methods.CreateContainerView(ctx, client, &types.CreateContainerView{
		This:      *content.ViewManager,
		Container: content.RootFolder,
		Type:      []string{vmType, hostType, datacenterType},
		Recursive: true,
	})
	if err != nil {
		return nil, err
	}
	if created == nil {
		return nil, errIncomplete
	}
	view := created.Returnval
	// A view that cannot be destroyed ends with the session.
	defer func() { _, _ = methods.DestroyView(ctx, client, &types.DestroyView{This: view}) }()

	everythingInView := types.ObjectSpec{
		Obj:       view,
		Skip:      new(true),
		SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: view.Type, Path: "view"}},
	}
	first, err := methods.RetrievePropertiesEx(ctx, client, &types.RetrievePropertiesEx{
		This:    content.PropertyCollector,
		Options: types.RetrieveOptions{MaxObjects: pageSize},
		SpecSet: []types.PropertyFilterSpec{{PropSet: wanted, ObjectSet: []types.ObjectSpec{everythingInView}}},
	})
	if err != nil {
		return nil, err
	}
	if first == nil {
		return nil, errIncomplete
	}
	if first.Returnval == nil {
		// vCenter sends no result when the account sees nothing.
		return nil, nil
	}
	return collectPages(ctx, client, first.Returnval)
}

// collectPages returns the objects of the page, and of all that follow it.
func collectPages(ctx context.Context, client *vim25.Client, page *types.RetrieveResult) ([]types.ObjectContent, error) {
	var objects []types.ObjectContent
	for range maxPages {
		objects = append(objects, page.Objects...)
		if page.Token == "" {
			return objects, nil
		}
		if len(objects) > connect.MaxListed {
			return nil, connect.ErrListTooLong
		}
		request := &types.ContinueRetrievePropertiesEx{This: client.ServiceContent.PropertyCollector, Token: page.Token}
		next, err := methods.ContinueRetrievePropertiesEx(ctx, client, request)
		if err != nil {
			return nil, err
		}
		if next == nil {
			return nil, errIncomplete
		}
		page = &next.Returnval
	}
	return nil, errIncomplete
}

// sessionEndedIn returns the fault of an expired session, which vCenter may report for each property and not for the call.
func sessionEndedIn(objects []types.ObjectContent) error {
	for _, object := range objects {
		for _, missing := range object.MissingSet {
			if _, ended := missing.Fault.Fault.(*types.NotAuthenticated); ended {
				return soap.WrapVimFault(missing.Fault.Fault)
			}
		}
	}
	return nil
}
