//go:build moto

package aws

import (
	"bytes"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func startMoto(t *testing.T) (endpoint string) {
	address := must(loopback.FreeAddress())(t)
	_, port, _ := net.SplitHostPort(address)
	var output bytes.Buffer
	server := exec.CommandContext(t.Context(), "moto_server", "-H", "127.0.0.1", "-p", port)
	server.Stdout, server.Stderr = &output, &output
	if err := server.Start(); err != nil {
		t.Fatalf("this test needs moto_server on PATH: %v", err)
	}
	ended := make(chan struct{})
	go func() { _ = server.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })
	for deadline := time.After(2 * time.Minute); ; {
		if connection, err := loopback.Dial(t.Context(), "tcp", address); err == nil {
			_ = connection.Close()
			return "http://" + address
		}
		select {
		case <-ended:
			t.Fatalf("moto_server ended: %s", &output)
		case <-deadline:
			t.Fatal("moto_server did not start to listen")
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func TestMoto(t *testing.T) {
	endpoint := startMoto(t)
	rig, _ := newRig(t, v1alpha1.AWSSource{Regions: []string{awsdouble.Region, "us-east-1"}})
	secret := rig.Double.Secret()
	secret["endpoint_url"] = []byte(endpoint)
	connectBy := func(t *testing.T, matchBy ...v1alpha1.MatchKey) {
		if err := rig.Connect(secret, matchBy...); err != nil {
			t.Fatal(err)
		}
	}
	connectBy(t)
	ours, _, err := newClient(rig.Env, nil)
	if err != nil {
		t.Fatal(err)
	}
	admin := ec2.New(ec2.Options{Region: awsdouble.Region, BaseEndpoint: &endpoint, Credentials: ours.Options().Credentials, HTTPClient: ours.Options().HTTPClient})

	var instances []types.Instance
	for _, zone := range []string{"us-east-1b", awsdouble.Zone, awsdouble.Zone, awsdouble.Zone} {
		input := &ec2.RunInstancesInput{ImageId: new("ami-12c6146b"), MinCount: new(int32(1)), MaxCount: new(int32(1)), Placement: &types.Placement{AvailabilityZone: &zone}}
		instances = append(instances, must(admin.RunInstances(t.Context(), input, func(o *ec2.Options) { o.Region = regionOf(zone) }))(t).Instances...)
	}
	must(admin.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{*instances[2].InstanceId}}))(t)
	must(admin.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{*instances[3].InstanceId}}))(t)
	instances = append(instances, types.Instance{
		InstanceId: new(firstID), PrivateIpAddress: new("192.0.2.1"), PrivateDnsName: new("ip-192-0-2-1"), Placement: instances[1].Placement,
	})
	nodesOf := func(identify func(types.Instance) (name, providerID string)) []*nodes.Node {
		var made []*nodes.Node
		for _, instance := range instances {
			name, providerID := identify(instance)
			made = append(made, withID(rig.Node(doubles.Machine{Name: name, IP: *instance.PrivateIpAddress}), providerID))
		}
		return made
	}
	native := nodesOf(func(i types.Instance) (string, string) {
		return *i.InstanceId, "aws:///" + *i.Placement.AvailabilityZone + "/" + *i.InstanceId
	})

	t.Run("by id", func(t *testing.T) {
		const want = "Running Running Stopped Terminated Absent"
		expect(t, rig.Look(native...), want)
		expect(t, rig.LookDirect(native...), want)
		expect(t, rig.LookDirect(nodesOf(func(i types.Instance) (string, string) { return *i.InstanceId, *i.InstanceId })...), want)
	})
	t.Run("by name", func(t *testing.T) {
		connectBy(t, v1alpha1.MatchByName)
		expect(t, rig.Look(nodesOf(func(i types.Instance) (string, string) { return *i.InstanceId, "" })...), "Running Running Stopped Terminated Presumed")
		expect(t, rig.Look(nodesOf(func(i types.Instance) (string, string) { return *i.PrivateDnsName, "" })...), "Running Running Stopped Presumed Presumed")
	})
	t.Run("by address", func(t *testing.T) {
		connectBy(t, v1alpha1.MatchByAddress)
		asked := nodesOf(func(types.Instance) (string, string) { return "worker", "" })
		for _, node := range asked {
			node.Since = time.Now().Add(time.Minute)
		}
		expect(t, rig.Look(asked...), "Running Running Stopped Presumed Presumed")
	})
	t.Run("assumed roles", func(t *testing.T) {
		for account, want := range map[string]string{"123456789012": "Running", "999999999999": "Absent"} {
			secret["role_arn"] = []byte("arn:aws:iam::" + account + ":role/reader")
			connectBy(t)
			expect(t, rig.LookDirect(native[1]), want)
		}
	})
}
