package talosdouble

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// machineService passes the etcd calls on to the machine's own etcd process.
type machineService struct {
	machineapi.UnimplementedMachineServiceServer
	double *Double
}

func (s *machineService) local(ctx context.Context, allowed ...role.Role) (*Etcd, *etcdProcess, error) {
	machine, err := s.double.route(ctx, allowed...)
	if err != nil {
		return nil, nil, err
	}
	if !machine.ControlPlane {
		return nil, nil, status.Error(codes.Unimplemented, "etcd is only available on control plane nodes")
	}
	etcd := s.double.currentEtcd()
	if etcd == nil || !etcd.processes[machine.Name].running() {
		return nil, nil, errors.New("failed to create etcd client: etcd does not run on this machine")
	}
	return etcd, etcd.processes[machine.Name], nil
}

func (s *machineService) EtcdMemberList(ctx context.Context, _ *machineapi.EtcdMemberListRequest) (*machineapi.EtcdMemberListResponse, error) {
	etcd, local, err := s.local(ctx, readers...)
	if err != nil {
		return nil, err
	}
	list, err := local.client.MemberList(clientv3.WithRequireLeader(ctx))
	if err != nil {
		return nil, err
	}
	reply := &machineapi.EtcdMembers{}
	for _, member := range list.Members {
		// The processes share one loopback address, so each is shown at its machine's.
		machine := etcd.processes[member.Name].machine
		reply.Members = append(reply.Members, &machineapi.EtcdMember{
			Id: member.ID, Hostname: shortHostname(machine), IsLearner: member.IsLearner,
			PeerUrls:   []string{"https://" + netip.AddrPortFrom(machine.Address, constants.EtcdPeerPort).String()},
			ClientUrls: []string{"https://" + netip.AddrPortFrom(machine.Address, constants.EtcdClientPort).String()},
		})
	}
	return &machineapi.EtcdMemberListResponse{Messages: []*machineapi.EtcdMembers{reply}}, nil
}

func (s *machineService) EtcdStatus(ctx context.Context, _ *emptypb.Empty) (*machineapi.EtcdStatusResponse, error) {
	_, local, err := s.local(ctx, readers...)
	if err != nil {
		return nil, err
	}
	own, err := local.client.Status(ctx, local.clientURL)
	if err != nil {
		return nil, fmt.Errorf("failed to query etcd status: %w", err)
	}
	return &machineapi.EtcdStatusResponse{Messages: []*machineapi.EtcdStatus{{MemberStatus: &machineapi.EtcdMemberStatus{
		MemberId: own.Header.MemberId, ProtocolVersion: own.Version, Leader: own.Leader,
		RaftIndex: own.RaftIndex, RaftTerm: own.RaftTerm, Errors: own.Errors, IsLearner: own.IsLearner,
	}}}}, nil
}

// EtcdRemoveMemberByID, like the real one, makes no check of its own.
func (s *machineService) EtcdRemoveMemberByID(ctx context.Context, request *machineapi.EtcdRemoveMemberByIDRequest) (*machineapi.EtcdRemoveMemberByIDResponse, error) {
	etcd, local, err := s.local(ctx, Admin)
	if err != nil {
		return nil, err
	}
	switch err := etcd.remove(ctx, local, request.GetMemberId()); {
	case errors.Is(err, rpctypes.ErrMemberNotFound):
		return nil, status.Error(codes.NotFound, err.Error())
	case err != nil:
		return nil, fmt.Errorf("failed to remove member: %w", err)
	}
	return &machineapi.EtcdRemoveMemberByIDResponse{Messages: []*machineapi.EtcdRemoveMemberByID{{}}}, nil
}
