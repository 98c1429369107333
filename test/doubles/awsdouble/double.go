// Package awsdouble serves EC2's DescribeInstances, two calls of STS and the Pod Identity agent from a Fleet.
package awsdouble

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// Where a machine is, unless its Place names another zone.
const (
	Region = "eu-central-1"
	Zone   = Region + "a"
	VPC    = "vpc-0a1b2c3d4e5f60718"
)

// Double is one AWS account. It serves every region, and tells them apart by the signature's scope.
type Double struct {
	fleet  *doubles.Fleet
	server *httptest.Server

	mu         sync.Mutex
	key        accessKey
	keys       map[string]accessKey
	lastCaller string
	downZone   string
	managed    map[int]bool
	// ahead is how far AWS's clock is from ours, and spareAddresses how many more each instance has.
	ahead          time.Duration
	spareAddresses int
}

// Start serves the fleet on loopback.
func Start(fleet *doubles.Fleet) *Double {
	d := &Double{fleet: fleet, managed: map[int]bool{}}
	d.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", d.serveQuery)
	mux.HandleFunc("GET "+PodIdentityPath, d.servePodIdentity)
	d.server = httptest.NewServer(fleet.Intercept(mux))
	return d
}

// URL is the endpoint of every service.
func (d *Double) URL() string { return d.server.URL }

// Close implements doubles.Double.
func (d *Double) Close() { d.server.Close() }

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return map[string][]byte{
		"aws_access_key_id":     []byte(d.key.id),
		"aws_secret_access_key": []byte(d.key.secret),
		"region":                []byte(Region),
		"endpoint_url":          []byte(d.URL()),
	}
}

// InstanceID returns a machine's instance id.
func InstanceID(machine doubles.Machine) string { return fmt.Sprintf("i-%017x", machine.Number) }

// ProviderID implements doubles.Double.
func (*Double) ProviderID(machine doubles.Machine) string {
	return "aws:///" + zoneOf(machine) + "/" + InstanceID(machine)
}

func zoneOf(machine doubles.Machine) string { return cmp.Or(machine.Place, Zone) }

// SetZoneDown fails the calls in that zone's region that name no instance, or one in the zone. "" ends the outage.
func (d *Double) SetZoneDown(zone string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.downZone = zone
}

// Manage makes a machine one that AWS manages, and hides from calls that do not ask for those.
func (d *Double) Manage(number int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.managed[number] = true
}

// SetClockAhead moves AWS's clock, which refuses a signature that is over five minutes off.
func (d *Double) SetClockAhead(ahead time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ahead = ahead
}

// SetSpareAddresses gives each instance that many more private addresses, as the VPC CNI does.
func (d *Double) SetSpareAddresses(count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spareAddresses = count
}

// refusal is an error of the Query protocol.
type refusal struct {
	status  int
	Code    string
	Message string
}

func (d *Double) serveQuery(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20))
	form, _ := url.ParseQuery(string(body))
	action := form.Get("Action")

	d.mu.Lock()
	w.Header().Set("Date", time.Now().Add(d.ahead).UTC().Format(http.TimeFormat))
	var reply any
	var refused *refusal
	switch action {
	case "DescribeInstances":
		reply, refused = d.describeInstances(r, body, form)
	case "AssumeRole", "AssumeRoleWithWebIdentity":
		reply, refused = d.assumeRole(r, body, form)
	default:
		refused = &refusal{http.StatusBadRequest, "InvalidAction", "The action " + action + " is not valid for this web service."}
	}
	d.mu.Unlock()

	status := http.StatusOK
	if refused != nil {
		status, reply = refused.status, ec2Error{Error: refused, RequestID: randomText(16)}
		if action == "AssumeRole" || action == "AssumeRoleWithWebIdentity" {
			reply = stsError{Error: refused, RequestID: randomText(16)}
		}
	}
	document := bytes.NewBufferString(xml.Header)
	_ = xml.NewEncoder(document).Encode(reply)
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.WriteHeader(status)
	_, _ = document.WriteTo(w)
}

type ec2Error struct {
	XMLName   xml.Name `xml:"Response"`
	Error     *refusal `xml:"Errors>Error"`
	RequestID string   `xml:"RequestID"`
}

type stsError struct {
	XMLName   xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ ErrorResponse"`
	Error     *refusal
	RequestID string `xml:"RequestId"`
}
