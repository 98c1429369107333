package oci

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"
	"github.com/oracle/oci-go-sdk/v65/core"

	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/ocidouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// We make the calls ourselves, so Oracle's own clients must vouch for the double that we test against.

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func loopbackClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: loopback.Dial}}
}

func computeClient(t *testing.T, cloud *ocidouble.Double, as common.ConfigurationProvider) core.ComputeClient {
	compute := must(core.NewComputeClientWithConfigurationProvider(as))(t)
	compute.Host, compute.HTTPClient = cloud.URL(), loopbackClient()
	return compute
}

func TestOraclesClientReadsTheDouble(t *testing.T) {
	rig, cloud := start(t)
	ocid := strings.TrimPrefix(launchMany(rig, 3, "")[0].ProviderID, idPrefix)
	rig.Fleet.SetState(102, doubles.Terminated)
	compute := computeClient(t, cloud, common.NewRawConfigurationProvider(ocidouble.Tenancy, ocidouble.User, ocidouble.Region, cloud.Fingerprint(), ocidouble.Key(), nil))
	network, ctx, compartment := core.VirtualNetworkClient{BaseClient: compute.BaseClient}, t.Context(), new(ocidouble.Compartment)

	read := must(compute.GetInstance(ctx, core.GetInstanceRequest{InstanceId: &ocid}))(t)
	first := must(compute.ListInstances(ctx, core.ListInstancesRequest{CompartmentId: compartment, Limit: new(2)}))(t)
	second := must(compute.ListInstances(ctx, core.ListInstancesRequest{CompartmentId: compartment, Page: first.OpcNextPage}))(t)
	dead := must(compute.ListInstances(ctx, core.ListInstancesRequest{CompartmentId: compartment, LifecycleState: core.InstanceLifecycleStateTerminated}))(t)
	if *read.DisplayName != "vm-100" || len(first.Items) != 2 || len(second.Items) != 1 || !reflect.DeepEqual(second.Items, dead.Items) {
		t.Errorf("got %v, %v, %v and %v", read.Instance, first.Items, second.Items, dead.Items)
	}
	attachment := must(compute.ListVnicAttachments(ctx, core.ListVnicAttachmentsRequest{CompartmentId: compartment}))(t).Items[0]
	ip := must(network.ListPrivateIps(ctx, core.ListPrivateIpsRequest{SubnetId: attachment.SubnetId}))(t).Items[0]
	if *attachment.InstanceId != ocid || *ip.VnicId != *attachment.VnicId || *ip.IpAddress != "10.0.0.100" {
		t.Errorf("got %v and %v", attachment, ip)
	}
	for _, model := range []any{read.Instance, attachment, ip} {
		for field, value := range reflect.ValueOf(model).Fields() {
			if field.Tag.Get("mandatory") == "true" && value.IsZero() {
				t.Errorf("%T lacks %s", model, field.Name)
			}
		}
	}

	_, err := compute.GetInstance(ctx, core.GetInstanceRequest{InstanceId: new(ocid + "0")})
	if refusal, ok := common.IsServiceError(err); !ok || refusal.GetCode() != "NotAuthorizedOrNotFound" {
		t.Errorf("got %v", err)
	}
}

func TestOraclesPrincipalsSignInAtTheDouble(t *testing.T) {
	rig, cloud := start(t)
	ocid := strings.TrimPrefix(launch(rig, 1, doubles.Running, "").ProviderID, idPrefix)
	onInstance(t, cloud)
	address, token := inOKEPod(t, cloud.ControlPlane)
	// The SDK appends its fixed port, which here lands in the query.
	t.Setenv("KUBERNETES_SERVICE_HOST", address+"/resourcePrincipalSessionTokens?")

	for _, as := range []common.ConfigurationProvider{
		must(auth.InstancePrincipalConfigurationProviderWithCustomClient(
			func(common.HTTPRequestDispatcher) (common.HTTPRequestDispatcher, error) { return loopbackClient(), nil }))(t),
		must(auth.OkeWorkloadIdentityConfigurationProviderWithServiceAccountTokenProvider(auth.NewSuppliedServiceAccountTokenProvider(token)))(t),
	} {
		if read := must(computeClient(t, cloud, as).GetInstance(t.Context(), core.GetInstanceRequest{InstanceId: &ocid}))(t); *read.Id != ocid {
			t.Errorf("got %v", read.Instance)
		}
	}
}
