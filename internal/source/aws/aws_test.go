package aws

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func target(spec v1alpha1.AWSSource) conformance.Target {
	return conformance.Target{
		Traits:     Traits(),
		Start:      func(fleet *doubles.Fleet) doubles.Double { return awsdouble.Start(fleet) },
		New:        func(env *connect.Env) (infra.Provider, error) { return New(spec, env) },
		Tombstones: true,
		MaxCalls:   25,
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target(v1alpha1.AWSSource{})) }

func newRig(t *testing.T, spec v1alpha1.AWSSource, matchBy ...v1alpha1.MatchKey) (*conformance.Rig, *awsdouble.Double) {
	rig := conformance.NewRig(t, target(spec), matchBy...)
	return rig, rig.Double.(*awsdouble.Double)
}

func machineIn(number int, zone string) doubles.Machine {
	machine := doubles.NewMachine(number)
	machine.Place = zone
	return machine
}

// launch adds a machine to the fleet, and returns its Node.
func launch(rig *conformance.Rig, number int, zone string) *nodes.Node {
	rig.Fleet.Put(machineIn(number, zone))
	return rig.Node(machineIn(number, zone))
}

func withID(node *nodes.Node, providerID string) *nodes.Node {
	node.ProviderID = providerID
	return node
}

// expect compares findings with a list of verdicts, each Gone given by its evidence.
func expect(t *testing.T, findings []conformance.Finding, want string) {
	t.Helper()
	var got []string
	for _, finding := range findings {
		got = append(got, strings.TrimPrefix(string(finding.Verdict)+string(finding.Evidence), "Gone"))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s: %+v", got, want, findings)
	}
}

func TestNodeNamedAfterItsInstanceGoesWithoutAProviderID(t *testing.T) {
	rig, _ := newRig(t, v1alpha1.AWSSource{}, v1alpha1.MatchByName)
	var asked []*nodes.Node
	for number, suffix := range []string{"", ".eu-central-1.compute.internal"} {
		node := withID(launch(rig, number+1, ""), "")
		node.Name = awsdouble.InstanceID(doubles.NewMachine(number+1)) + suffix
		asked = append(asked, node)
	}
	expect(t, rig.Look(asked...), "Running Running")
	rig.Fleet.SetState(2, doubles.Terminated)
	expect(t, rig.Look(asked...), "Running Terminated")
	rig.Fleet.Remove(2)
	expect(t, rig.Look(asked...), "Running Presumed")
}

func TestTerminatedInstanceStaysGoneOnceUnlisted(t *testing.T) {
	rig, _ := newRig(t, v1alpha1.AWSSource{})
	node := launch(rig, 1, "")
	rig.Fleet.SetState(1, doubles.Terminated)
	expect(t, rig.Look(node), "Terminated")
	rig.Fleet.Remove(1)
	expect(t, rig.Look(node), "Absent")
}

func TestRegionComesFromTheZone(t *testing.T) {
	rig, _ := newRig(t, v1alpha1.AWSSource{})
	asked := []*nodes.Node{launch(rig, 1, "us-east-1b"), launch(rig, 2, "us-west-2-lax-1a"), launch(rig, 3, ""), rig.Node(machineIn(4, "us-east-1b"))}
	expect(t, rig.Look(asked...), "Running Running Running Absent")
	if calls := rig.Fleet.Calls(); calls != 3 {
		t.Errorf("made %d calls, want one for each region", calls)
	}
}

func TestIDWithoutAZoneIsSoughtInEveryRegion(t *testing.T) {
	rig, double := newRig(t, v1alpha1.AWSSource{Regions: []string{"us-east-1", awsdouble.Region}}, v1alpha1.MatchByName)
	launch(rig, 1, "us-east-1b")
	launch(rig, 2, "")
	var asked []*nodes.Node
	for number := 1; number <= 3; number++ {
		machine := doubles.NewMachine(number)
		asked = append(asked, withID(rig.Node(machine), awsdouble.InstanceID(machine)), withID(rig.Node(machine), ""))
	}
	expect(t, rig.Look(asked...), "Running Running Running Running Absent Presumed")
	double.SetZoneDown("us-east-1b")
	expect(t, rig.Look(asked[:4]...), "Unknown Unknown Running Running")
}

func TestZoneOutageSparesTheOtherZones(t *testing.T) {
	rig, double := newRig(t, v1alpha1.AWSSource{})
	asked := []*nodes.Node{launch(rig, 1, "eu-central-1c"), launch(rig, 2, ""), rig.Node(machineIn(3, "")), rig.Node(machineIn(4, ""))}
	double.SetZoneDown("eu-central-1c")
	expect(t, rig.Look(asked...), "Unknown Running Absent Absent")
}

func TestManagedInstanceIsNotHidden(t *testing.T) {
	rig, double := newRig(t, v1alpha1.AWSSource{}, v1alpha1.MatchByName)
	double.Manage(1)
	expect(t, rig.Look(launch(rig, 1, ""), withID(launch(rig, 1, ""), ""), rig.Node(machineIn(2, ""))), "Running Running Absent")
}

func TestTalosIDMatchesByAddressInTheClustersVPC(t *testing.T) {
	for vpc, want := range map[string]string{awsdouble.VPC: "Running Running", "vpc-00000000": "Presumed Running"} {
		rig, _ := newRig(t, v1alpha1.AWSSource{VPCIDs: []string{vpc}})
		byAddress, byInstanceID := withID(launch(rig, 1, ""), "talos://aws/10.0.0.1"), withID(launch(rig, 2, ""), "talos://aws/10.0.0.2")
		byAddress.Name, byInstanceID.Name = "ip-10-0-0-1", awsdouble.InstanceID(doubles.NewMachine(2))
		expect(t, rig.Look(byAddress, byInstanceID), want)
	}
}

func TestFailedPageIsUnknown(t *testing.T) {
	rig, _ := newRig(t, v1alpha1.AWSSource{}, v1alpha1.MatchByName)
	const onePage = 500
	for number := 1; number <= onePage+1; number++ {
		launch(rig, number, "")
	}
	asked := []*nodes.Node{withID(launch(rig, 1, ""), ""), withID(launch(rig, onePage+1, ""), ""), withID(rig.Node(machineIn(9999, "")), "")}
	expect(t, rig.Look(asked...), "Running Running Presumed")
	rig.Fleet.SetFault(doubles.FailedPage)
	expect(t, rig.Look(asked...), "Running Unknown Unknown")
}

func TestRefusalIsAskedOnceAndNamesTheFix(t *testing.T) {
	for fault, want := range map[doubles.Fault]string{
		doubles.Forbidden:    "EC2 in eu-central-1 answered 403 UnauthorizedOperation; allow ec2:DescribeInstances on *",
		doubles.Unauthorized: "EC2 in eu-central-1 answered 401 AuthFailure; check the access key, and that the region is enabled for the account",
	} {
		rig, _ := newRig(t, v1alpha1.AWSSource{})
		rig.Fleet.SetFault(fault)
		if got := rig.LookDirect(launch(rig, 1, ""), launch(rig, 2, ""))[1].Message; got != want || rig.Fleet.Calls() != 1 {
			t.Errorf("got %q after %d calls, want %q after one", got, rig.Fleet.Calls(), want)
		}
	}
}

// scripted returns a rig whose calls get the script's replies.
func scripted(t *testing.T, script func(*http.Request) (int, string), matchBy ...v1alpha1.MatchKey) *conformance.Rig {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := script(r)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	rig, _ := newRig(t, v1alpha1.AWSSource{})
	secret := rig.Double.Secret()
	secret["endpoint"] = []byte(server.URL)
	if err := rig.Connect(secret, matchBy...); err != nil {
		t.Fatal(err)
	}
	return rig
}

const (
	firstID   = "i-00000000000000001"
	running   = "<instanceState><name>running</name></instanceState>"
	emptyPage = "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"
	endless   = "<DescribeInstancesResponse><reservationSet/><nextToken>t</nextToken></DescribeInstancesResponse>"
)

func pageWith(id, fields string) string {
	return "<DescribeInstancesResponse><reservationSet><item><instancesSet><item><instanceId>" + id + "</instanceId>" + fields +
		"</item></instancesSet></item></reservationSet></DescribeInstancesResponse>"
}

func errorWith(code, message string) string {
	return fmt.Sprintf("<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>", code, message)
}

func TestOnlyAWholeReplyIsAMiss(t *testing.T) {
	for body, want := range map[string]string{
		emptyPage:                      "Absent",
		"":                             "Unknown",
		"<html><p>Sign in</p></html>":  "Unknown",
		"<DescribeInstancesResponse/>": "Unknown",
		"<DescribeInstancesResponse><reservationSet/>": "Unknown",
		endless:               "Unknown",
		pageWith("", running): "Unknown",
		pageWith(firstID, ""): "Running",
	} {
		t.Run(body, func(t *testing.T) {
			rig := scripted(t, func(*http.Request) (int, string) { return http.StatusOK, body })
			expect(t, rig.Look(rig.Node(doubles.NewMachine(1))), want)
		})
	}
}

func TestEmptyPageIsNotTheEnd(t *testing.T) {
	rig := scripted(t, func(r *http.Request) (int, string) {
		if r.FormValue("NextToken") == "" {
			return http.StatusOK, endless
		}
		return http.StatusOK, pageWith(firstID, running)
	})
	expect(t, rig.Look(rig.Node(doubles.NewMachine(1)), rig.Node(doubles.NewMachine(2))), "Running Absent")
}

func TestDirectReadOverrulesTheFilter(t *testing.T) {
	// This EC2 names one bad id at a time.
	rejections := map[string]string{
		"i-00000000000000002": errorWith("InvalidInstanceID.NotFound", "The instance ID 'i-00000000000000002' does not exist"),
		"i-00000000000000003": errorWith("InvalidInstanceID.Malformed", `Invalid id: "i-00000000000000003"`),
		"i-00000000000000004": errorWith("InvalidInstanceID.NotFound", "The instance ID 'i-0000000000000000f' does not exist"),
	}
	rig := scripted(t, func(r *http.Request) (int, string) {
		if r.FormValue("InstanceId.1") == "" {
			return http.StatusOK, emptyPage
		}
		for _, values := range r.Form {
			if body := rejections[values[0]]; body != "" {
				return http.StatusBadRequest, body
			}
		}
		return http.StatusOK, pageWith(firstID, running)
	})
	asked := []*nodes.Node{rig.Node(machineIn(1, "")), rig.Node(machineIn(2, "")), rig.Node(machineIn(3, "")), rig.Node(machineIn(4, "eu-central-1b"))}
	expect(t, rig.LookDirect(asked...), "Running Absent Unknown Unknown")
}

func TestOnlyAColdStopIsPoweredOff(t *testing.T) {
	const stopped = "<instanceState><name>stopped</name></instanceState>"
	for fields, off := range map[string]bool{
		stopped: true,
		stopped + "<stateReason><code>Client.UserInitiatedHibernate</code></stateReason>":  false,
		stopped + "<hibernationOptions><configured>true</configured></hibernationOptions>": false,
		"<instanceState><name>shutting-down</name></instanceState>":                        false,
	} {
		rig := scripted(t, func(*http.Request) (int, string) { return http.StatusOK, pageWith(firstID, fields) })
		if got := rig.Look(rig.Node(doubles.NewMachine(1)))[0]; !got.Exists() || got.PoweredOff != off {
			t.Errorf("%s: got %+v", fields, got)
		}
	}
}

func TestRestartedInstanceIsNoStrangerAtItsAddresses(t *testing.T) {
	now := time.Now().UTC().Format(time.RFC3339)
	for attached, want := range map[string]string{"2020-01-01T00:00:00Z": "Running", now: "Presumed"} {
		rig := scripted(t, func(*http.Request) (int, string) {
			return http.StatusOK, pageWith(firstID, running+"<launchTime>"+now+"</launchTime><ipAddress>192.0.2.1</ipAddress><networkInterfaceSet>"+
				"<item><attachment><deviceIndex>0</deviceIndex><attachTime>"+attached+"</attachTime></attachment>"+
				"<ipv6AddressesSet><item><ipv6Address>2001:db8::1</ipv6Address></item></ipv6AddressesSet></item>"+
				"<item><attachment><deviceIndex>1</deviceIndex><attachTime>"+now+"</attachTime></attachment>"+
				"<privateIpAddressesSet><item><privateIpAddress>10.9.0.1</privateIpAddress></item></privateIpAddressesSet></item></networkInterfaceSet>")
		}, v1alpha1.MatchByAddress)
		for _, address := range []string{"192.0.2.1", "2001:db8::1", "10.9.0.1"} {
			node := withID(rig.Node(doubles.NewMachine(1)), "")
			node.Addresses = []netip.Addr{netip.MustParseAddr(address)}
			expect(t, rig.Look(node), want)
		}
	}
}

func TestPagesShrinkToFitDenseInstances(t *testing.T) {
	rig, double := newRig(t, v1alpha1.AWSSource{}, v1alpha1.MatchByName)
	// That is an m6i.16xlarge with all of its interfaces full. 140 of them pass the bound on a reply's entries.
	double.SetSpareAddresses(750)
	var asked []*nodes.Node
	for number := 1; number <= 140; number++ {
		asked = append(asked, launch(rig, number, ""))
	}
	expect(t, rig.Look(withID(launch(rig, 140, ""), ""), withID(rig.Node(machineIn(999, "")), "")), "Running Presumed")

	// With a zone down, the instances are read by id, which EC2 does not page.
	double.SetZoneDown("eu-central-1c")
	expect(t, rig.Look(asked...), strings.TrimSpace(strings.Repeat("Running ", len(asked))))
}

func TestAWrongClockIsCorrected(t *testing.T) {
	for _, ahead := range []time.Duration{10 * time.Minute, -10 * time.Minute} {
		rig, double := newRig(t, v1alpha1.AWSSource{})
		double.SetClockAhead(ahead)
		for _, want := range []int{2, 3} {
			expect(t, rig.Look(launch(rig, 1, "")), "Running")
			if calls := rig.Fleet.Calls(); calls != want {
				t.Errorf("%s ahead: made %d calls, want %d", ahead, calls, want)
			}
		}
	}
}
