package awsdouble

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	mostFilterValues = 200
	largestPage      = 1000
)

func (d *Double) describeInstances(r *http.Request, body []byte, form url.Values) (any, *refusal) {
	caller, region, ok := d.verify(r, body, "ec2")
	if !ok {
		return nil, &refusal{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
	}
	d.lastCaller = caller
	ids, filter := numbered(form, "InstanceId"), numbered(form, "Filter.1.Value")
	if refused := d.refuse(region, form, ids, filter); refused != nil {
		return nil, refused
	}

	wanted := map[string]bool{}
	for _, id := range slices.Concat(ids, filter) {
		wanted[id] = true
	}
	visible := func(machine doubles.Machine) bool {
		return strings.HasPrefix(zoneOf(machine), region) && (!d.managed[machine.Number] || form.Get("IncludeManagedResources") == "true")
	}
	var machines []doubles.Machine
	if len(wanted) == 0 {
		machines = slices.DeleteFunc(slices.Clone(d.fleet.All()), func(m doubles.Machine) bool { return !visible(m) })
	}
	var unknown []string
	for id := range wanted {
		number, _ := strconv.ParseInt(strings.TrimPrefix(id, "i-"), 16, 0)
		machine, exists := d.fleet.Get(int(number))
		switch {
		case !exists || InstanceID(machine) != id || !visible(machine):
			unknown = append(unknown, id)
		case zoneOf(machine) == d.downZone:
			return nil, unavailable()
		default:
			machines = append(machines, machine)
		}
	}
	if len(ids) > 0 && len(unknown) > 0 {
		return nil, notFound(unknown)
	}
	slices.SortFunc(machines, func(a, b doubles.Machine) int { return a.Number - b.Number })
	return d.pageOf(machines, region, form), nil
}

// numbered returns a list, as the Query protocol sends one.
func numbered(form url.Values, name string) []string {
	var values []string
	for i := 1; form.Has(name + "." + strconv.Itoa(i)); i++ {
		values = append(values, form.Get(name+"."+strconv.Itoa(i)))
	}
	return values
}

func (d *Double) refuse(region string, form url.Values, ids, filter []string) *refusal {
	switch fault := d.fleet.Fault(); {
	case fault == doubles.Forbidden:
		return &refusal{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation. Encoded authorization failure message: " + randomText(26)}
	case fault == doubles.Throttled:
		return &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	case fault == doubles.FailedPage && form.Has("NextToken"):
		return &refusal{http.StatusInternalServerError, "InternalError", "An internal error has occurred"}
	case len(ids) > 0 && form.Has("MaxResults"):
		return &refusal{http.StatusBadRequest, "InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults"}
	case len(filter) > mostFilterValues:
		return &refusal{http.StatusBadRequest, "FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200"}
	case form.Has("Filter.2.Name"), form.Has("Filter.1.Name") && form.Get("Filter.1.Name") != "instance-id":
		return &refusal{http.StatusBadRequest, "InvalidParameterValue", "This double knows only the filter instance-id"}
	case len(ids) == 0 && strings.HasPrefix(d.downZone, region):
		return unavailable()
	}
	return nil
}

func unavailable() *refusal {
	return &refusal{http.StatusServiceUnavailable, "Unavailable", "The service is unavailable. Please try again shortly."}
}

func notFound(ids []string) *refusal {
	slices.Sort(ids)
	format := "The instance ID '%s' does not exist"
	if len(ids) > 1 {
		format = "The instance IDs '%s' do not exist"
	}
	return &refusal{http.StatusBadRequest, "InvalidInstanceID.NotFound", fmt.Sprintf(format, strings.Join(ids, ", "))}
}

// pageOf uses the next machine's number as the token, so that a change in mid-list hides none.
func (d *Double) pageOf(machines []doubles.Machine, region string, form url.Values) describeReply {
	reply := describeReply{RequestID: randomText(16)}
	from, _ := strconv.Atoi(form.Get("NextToken"))
	size, err := strconv.Atoi(form.Get("MaxResults"))
	if err != nil {
		size = len(machines)
	}
	for _, machine := range machines {
		if machine.Number < from {
			continue
		}
		if len(reply.Reservations.Items) == min(size, largestPage) {
			reply.NextToken = strconv.Itoa(machine.Number)
			break
		}
		reply.Reservations.Items = append(reply.Reservations.Items, reservation{fmt.Sprintf("r-%017x", machine.Number), d.instanceOf(machine, region)})
	}
	return reply
}

type describeReply struct {
	XMLName      xml.Name `xml:"http://ec2.amazonaws.com/doc/2016-11-15/ DescribeInstancesResponse"`
	RequestID    string   `xml:"requestId"`
	Reservations struct {
		Items []reservation `xml:"item"`
	} `xml:"reservationSet"`
	NextToken string `xml:"nextToken,omitempty"`
}

type reservation struct {
	ID       string   `xml:"reservationId"`
	Instance instance `xml:"instancesSet>item"`
}

type instance struct {
	ID         string    `xml:"instanceId"`
	StateCode  int       `xml:"instanceState>code"`
	State      string    `xml:"instanceState>name"`
	PrivateDNS string    `xml:"privateDnsName"`
	LaunchTime time.Time `xml:"launchTime"`
	Zone       string    `xml:"placement>availabilityZone"`
	VPC        string    `xml:"vpcId,omitempty"`
	PrivateIP  string    `xml:"privateIpAddress,omitempty"`
	TagKey     string    `xml:"tagSet>item>key"`
	TagValue   string    `xml:"tagSet>item>value"`
	Interfaces []nic     `xml:"networkInterfaceSet>item"`
}

type nic struct {
	VPC         string    `xml:"vpcId"`
	DeviceIndex int       `xml:"attachment>deviceIndex"`
	AttachTime  time.Time `xml:"attachment>attachTime"`
	Addresses   []address `xml:"privateIpAddressesSet>item"`
}

type address struct {
	IP string `xml:"privateIpAddress,omitempty"`
}

func (d *Double) instanceOf(machine doubles.Machine, region string) instance {
	created := machine.Created.UTC()
	result := instance{ID: InstanceID(machine), LaunchTime: created, Zone: zoneOf(machine), TagKey: "Name", TagValue: machine.Name}
	switch machine.State {
	case doubles.Running:
		result.StateCode, result.State = 16, "running"
	case doubles.Off:
		result.StateCode, result.State = 80, "stopped"
	case doubles.Halted:
		result.StateCode, result.State = 64, "stopping"
	case doubles.Strange:
		result.StateCode, result.State = 96, "rebalancing"
	case doubles.Terminated:
		// It has lost its network.
		result.StateCode, result.State = 48, "terminated"
		return result
	}
	result.VPC, result.PrivateIP = VPC, machine.IP
	result.PrivateDNS = "ip-" + strings.ReplaceAll(machine.IP, ".", "-") + "." + region + ".compute.internal"
	// The spare entries are empty, which keeps a dense page quick to make.
	addresses := make([]address, 1+d.spareAddresses)
	addresses[0].IP = machine.IP
	result.Interfaces = []nic{{VPC: VPC, AttachTime: created, Addresses: addresses}}
	return result
}
