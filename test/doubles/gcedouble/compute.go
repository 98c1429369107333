package gcedouble

import (
	"net/http"
	"strconv"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	pageSize   = 500
	projectURL = "https://www.googleapis.com/compute/v1/projects/" + Project
)

type object = map[string]any

func refusal(status int, reason, message string) (int, object) {
	domain := "global"
	if reason == "rateLimitExceeded" {
		domain = "usageLimits"
	}
	return status, object{"error": object{"code": status, "message": message, "errors": []object{{"domain": domain, "reason": reason, "message": message}}}}
}

func notFound(resource string) (int, object) {
	return refusal(http.StatusNotFound, "notFound", "The resource '"+resource+"' was not found")
}

// compute adds what all of the API's methods share: the checks, the faults and the field mask.
func (d *Double) compute(method func(*http.Request) (int, object)) http.Handler {
	answer := func(r *http.Request) (int, object) {
		switch fault, zone := d.fleet.Fault(), r.PathValue("zone"); {
		case fault == doubles.Unauthorized || !d.authorized(r):
			return refusal(http.StatusUnauthorized, "authError", "Invalid Credentials")
		case r.PathValue("project") == AccountsProject:
			return refusal(http.StatusForbidden, "forbidden", "Required 'compute.instances.list' permission for 'projects/"+AccountsProject+"'")
		case r.PathValue("project") != Project:
			return notFound("projects/" + r.PathValue("project"))
		case fault == doubles.Forbidden:
			return refusal(http.StatusForbidden, "forbidden", "Required 'compute.instances.list' permission for 'projects/"+Project+"'")
		case fault == doubles.Throttled:
			return refusal(http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded")
		case fault == doubles.FailedPage && r.FormValue("pageToken") != "", zone != "" && zone == d.zoneDown():
			return refusal(http.StatusServiceUnavailable, "backendError", "Internal error. Please try again or contact Google Support.")
		}
		return method(r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, reply := answer(r)
		if fields := r.FormValue("fields"); status == http.StatusOK && fields != "" {
			doubles.WriteJSON(w, status, parseMask(fields).apply(reply))
			return
		}
		doubles.WriteJSON(w, status, reply)
	})
}

func (d *Double) get(r *http.Request) (int, object) {
	zone, name := r.PathValue("zone"), r.PathValue("name")
	for _, machine := range d.fleet.All() {
		if machine.Name == name && zoneOf(machine) == zone && machine.State != doubles.Terminated {
			return http.StatusOK, instanceOf(machine)
		}
	}
	return notFound("projects/" + Project + "/zones/" + zone + "/instances/" + name)
}

func (d *Double) list(r *http.Request) (int, object) {
	zone := r.PathValue("zone")
	reply := object{"kind": "compute#instanceList", "id": "projects/" + Project + "/zones/" + zone + "/instances"}
	// An empty list has no items at all.
	if items := d.page(r, reply, func(z string) bool { return z == zone })[zone]; items != nil {
		reply["items"] = items
	}
	return http.StatusOK, reply
}

func (d *Double) aggregatedList(r *http.Request) (int, object) {
	down := d.zoneDown()
	if down != "" && r.FormValue("returnPartialSuccess") != "true" {
		return refusal(http.StatusServiceUnavailable, "backendError", "The scope 'zones/"+down+"' cannot be reached.")
	}
	scopes := object{"zones/us-west4-a": warning("NO_RESULTS_ON_PAGE", "There are no results for scope 'zones/us-west4-a' on this page.")}
	reply := object{"kind": "compute#instanceAggregatedList", "id": "projects/" + Project + "/aggregated/instances", "items": scopes}
	for zone, instances := range d.page(r, reply, func(z string) bool { return z != down }) {
		scopes["zones/"+zone] = object{"instances": instances}
	}
	if down != "" {
		scopes["zones/"+down] = warning("UNREACHABLE", "The scope 'zones/"+down+"' cannot be reached.")
		reply["unreachables"] = []string{"zones/" + down}
	}
	return http.StatusOK, reply
}

func warning(code, message string) object {
	return object{"warning": object{"code": code, "message": message}}
}

// page returns one page's instances by zone, and puts the next page's token in the reply.
func (d *Double) page(r *http.Request, reply object, inScope func(zone string) bool) map[string][]object {
	from, _ := strconv.Atoi(r.FormValue("pageToken"))
	byZone, count := map[string][]object{}, 0
	for _, machine := range d.fleet.All() {
		zone := zoneOf(machine)
		if machine.Number < from || machine.State == doubles.Terminated || !inScope(zone) {
			continue
		}
		if count++; count > pageSize {
			reply["nextPageToken"] = strconv.Itoa(machine.Number)
			break
		}
		byZone[zone] = append(byZone[zone], instanceOf(machine))
	}
	return byZone
}

var statuses = map[doubles.State]string{doubles.Running: "RUNNING", doubles.Off: "TERMINATED", doubles.Halted: "SUSPENDED", doubles.Strange: "REBALANCING"}

func instanceOf(machine doubles.Machine) object {
	return object{
		"kind":   "compute#instance",
		"id":     strconv.Itoa(machine.Number),
		"name":   machine.Name,
		"zone":   projectURL + "/zones/" + zoneOf(machine),
		"status": statuses[machine.State],
		// Compute Engine gives Pacific time.
		"creationTimestamp": machine.Created.In(time.FixedZone("", -8*60*60)).Format("2006-01-02T15:04:05.000-07:00"),
		"networkInterfaces": []object{{"name": "nic0", "network": projectURL + "/global/networks/" + Network, "networkIP": machine.IP}},
	}
}
