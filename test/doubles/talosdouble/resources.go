package talosdouble

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// resourceService serves each call from the state of the machine that it is for.
type resourceService struct {
	cosiapi.UnimplementedStateServer
	double *Double
}

func (s *resourceService) Get(ctx context.Context, request *cosiapi.GetRequest) (*cosiapi.GetResponse, error) {
	viewer, err := s.admit(ctx, request.GetNamespace(), request.GetType())
	if err != nil {
		return nil, err
	}
	return serve(ctx, s.resources(viewer, request.GetNamespace(), request.GetType())).Get(ctx, request)
}

func (s *resourceService) List(request *cosiapi.ListRequest, stream cosiapi.State_ListServer) error {
	ctx := stream.Context()
	viewer, err := s.admit(ctx, request.GetNamespace(), request.GetType())
	if err != nil {
		return err
	}
	if viewer.fault == EndlessSmall || viewer.fault == EndlessLarge {
		return listForEver(viewer.fault, request, stream)
	}
	items := s.resources(viewer, request.GetNamespace(), request.GetType())
	if viewer.fault != CutShort || request.GetNamespace() == meta.NamespaceName {
		return serve(ctx, items).List(request, stream)
	}
	if err := serve(ctx, items[:len(items)/2]).List(request, stream); err != nil {
		return err
	}
	return status.Error(codes.Unavailable, "error reading from server: EOF")
}

func listForEver(fault Fault, request *cosiapi.ListRequest, stream cosiapi.State_ListServer) error {
	member := Member{Name: "again", Hostname: "again", NodeID: "again"}
	if fault == EndlessLarge {
		member.Hostname = strings.Repeat("h", 12<<10)
	}
	entry := must(protobuf.FromResource(member.resource(request.GetNamespace(), request.GetType())))
	reply := &cosiapi.ListResponse{Resource: must(entry.Marshal())}
	for {
		if err := stream.Send(reply); err != nil {
			return err
		}
	}
}

func (s *resourceService) admit(ctx context.Context, namespace, kind string) (answerer, error) {
	if len(metadata.ValueFromIncomingContext(ctx, "nodes")) > 0 {
		return answerer{}, status.Error(codes.InvalidArgument, "one-2-many proxying is not supported for resources")
	}
	viewer, err := s.double.route(ctx, readers...)
	if err != nil {
		return answerer{}, err
	}
	known := definitions()
	i := slices.IndexFunc(known, func(d meta.ResourceDefinitionSpec) bool { return d.Type == kind })
	switch {
	case i < 0:
		return answerer{}, status.Errorf(codes.PermissionDenied, "resource type %q is not supported", kind)
	case known[i].Sensitivity == meta.Sensitive && !hasRole(ctx, Admin):
		return answerer{}, errNotAuthorized
	case namespace != known[i].DefaultNamespace && namespace != cluster.RawNamespaceName:
		return answerer{}, status.Errorf(codes.PermissionDenied, "namespace %q is not supported", namespace)
	}
	return viewer, nil
}

func definitions() []meta.ResourceDefinitionSpec {
	return []meta.ResourceDefinitionSpec{
		meta.ResourceDefinitionExtension{}.ResourceDefinition(),
		cluster.MemberExtension{}.ResourceDefinition(),
		cluster.AffiliateExtension{}.ResourceDefinition(),
		cluster.IdentityExtension{}.ResourceDefinition(),
		cluster.ConfigExtension{}.ResourceDefinition(),
	}
}

// resources returns what a machine holds of one kind.
func (s *resourceService) resources(viewer answerer, namespace, kind string) []resource.Resource {
	var items []resource.Resource
	switch kind {
	case meta.ResourceDefinitionType:
		for _, definition := range definitions() {
			items = append(items, must(meta.NewResourceDefinition(definition)))
		}
	case cluster.IdentityType:
		identity := cluster.NewIdentity(cluster.NamespaceName, cluster.LocalIdentity)
		identity.TypedSpec().NodeID = viewer.NodeID
		items = append(items, identity)
	case cluster.MemberType, cluster.AffiliateType:
		members := s.double.view(viewer)
		// A machine adds itself after the registries' entries are merged.
		if namespace == cluster.NamespaceName && viewer.fault != Empty {
			members = append(members, viewer.Member)
		}
		for _, member := range members {
			items = append(items, member.resource(namespace, kind))
		}
	}
	return items
}

func (m Member) resource(namespace, kind string) resource.Resource {
	spec := cluster.AffiliateSpec{
		NodeID: m.NodeID, Nodename: m.Name, Hostname: m.Hostname,
		OperatingSystem: "Talos (v1.13.5)", MachineType: machine.TypeWorker,
	}
	if m.Address.IsValid() {
		spec.Addresses = []netip.Addr{m.Address}
	}
	if m.ControlPlane {
		spec.MachineType, spec.ControlPlane = machine.TypeControlPlane, &cluster.ControlPlane{APIServerPort: 6443}
	}
	if kind == cluster.MemberType {
		member := cluster.NewMember(namespace, m.Name)
		*member.TypedSpec() = cluster.MemberSpec{
			NodeID: spec.NodeID, Hostname: spec.Hostname, Addresses: spec.Addresses,
			OperatingSystem: spec.OperatingSystem, MachineType: spec.MachineType, ControlPlane: spec.ControlPlane,
		}
		return member
	}
	registry := ""
	if namespace == cluster.RawNamespaceName {
		registry = "service/"
		if m.KubernetesOnly {
			registry = "k8s/"
		}
	}
	affiliate := cluster.NewAffiliate(namespace, registry+m.NodeID)
	*affiliate.TypedSpec() = spec
	return affiliate
}

// serve puts the resources behind COSI's own server, so that the replies are the real ones.
func serve(ctx context.Context, items []resource.Resource) *server.State {
	held := state.WrapCore(namespaced.NewState(inmem.Build))
	for _, item := range items {
		// Two members with one node ID are one entry, as in Talos.
		_ = held.Create(ctx, item)
	}
	return server.NewState(held)
}
