package openstackdouble

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// downCellMinor is the microversion from which Nova shows stubs for the servers of a cell that is down.
const downCellMinor = 69

// call is one authenticated request to a region's Nova.
type call struct {
	http.ResponseWriter
	request *http.Request
	quirks  Quirks
	fault   doubles.Fault
	minor   int
	// machines are those of the region.
	machines []doubles.Machine
}

func (d *Double) nova(serve func(call)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		c, token := call{ResponseWriter: w, request: r, quirks: d.quirks, fault: d.fleet.Fault(), minor: 1}, d.token
		d.mu.Unlock()
		if asked, ok := strings.CutPrefix(r.Header.Get("OpenStack-API-Version"), "compute 2."); ok {
			c.minor, _ = strconv.Atoi(asked)
		}
		switch region := r.PathValue("region"); {
		case region == c.quirks.DownRegion:
			http.Error(w, "no server is available", http.StatusServiceUnavailable)
		case d.refuse(w, r.Header.Get("X-Auth-Token") == token):
		case c.fault == doubles.Forbidden:
			c.fail(http.StatusForbidden, "forbidden", "Policy does not allow this.")
		case c.minor > cmp.Or(c.quirks.NewestMinor, 100):
			c.fail(http.StatusNotAcceptable, "computeFault", "That version is not supported by the API.")
		default:
			c.machines = slices.DeleteFunc(slices.Clone(d.fleet.All()), func(m doubles.Machine) bool {
				return (m.Place == SecondRegion) != (region == SecondRegion)
			})
			w.Header().Set("X-OpenStack-Nova-API-Version", "2."+strconv.Itoa(c.minor))
			serve(c)
		}
	}
}

func (c call) fail(status int, kind, message string) {
	doubles.WriteJSON(c, status, object{kind: object{"code": status, "message": message}})
}

func (c call) crash() {
	c.fail(http.StatusInternalServerError, "computeFault", "Unexpected API Error.")
}

func (c call) isDown(m doubles.Machine) bool { return m.Place != "" && m.Place == c.quirks.DownCell }

func showServer(c call) {
	id := c.request.PathValue("id")
	at := slices.IndexFunc(c.machines, func(m doubles.Machine) bool { return m.UUID == id })
	down := at >= 0 && c.isDown(c.machines[at])
	switch {
	case down && c.minor < downCellMinor:
		c.crash()
	// Outside its cell, Nova knows of a soft-deleted server only that it is to be deleted.
	case at < 0, c.machines[at].State == doubles.Terminated, down && c.status(c.machines[at]) == "SOFT_DELETED":
		c.fail(http.StatusNotFound, "itemNotFound", "Instance "+id+" could not be found.")
	case down:
		doubles.WriteJSON(c, http.StatusOK, object{"server": stub(c.machines[at])})
	case c.quirks.NeutronDown:
		c.crash()
	default:
		doubles.WriteJSON(c, http.StatusOK, object{"server": c.detail(c.machines[at])})
	}
}

func listServers(c call) {
	query, rest := c.request.URL.Query(), c.machines
	if marker := query.Get("marker"); marker != "" && !c.quirks.IgnoreMarker {
		at := slices.IndexFunc(rest, func(m doubles.Machine) bool { return m.UUID == marker })
		switch {
		case c.fault == doubles.FailedPage:
			c.crash()
			return
		case at < 0:
			c.fail(http.StatusBadRequest, "badRequest", "marker ["+marker+"] not found")
			return
		}
		rest = rest[at+1:]
	}
	since, err := time.Parse(time.RFC3339, query.Get("changes-since"))
	if err != nil && query.Has("changes-since") {
		c.fail(http.StatusBadRequest, "badRequest", "Invalid filter field: changes-since.")
		return
	}

	size, servers, stubs := cmp.Or(c.quirks.PageSize, 1000), []object{}, []object{}
	for _, m := range rest {
		// A deleted machine counts as changed just now.
		deleted := strings.HasSuffix(c.status(m), "DELETED")
		switch listed := deleted && query.Has("changes-since") || !deleted && !m.Created.Before(since); {
		case !listed:
		case c.isDown(m):
			stubs = append(stubs, stub(m))
		case len(servers) < size:
			servers = append(servers, c.detail(m))
		}
	}
	if c.quirks.NeutronDown && len(servers) > 0 {
		c.crash()
		return
	}
	if c.minor >= downCellMinor && len(query) == 0 {
		servers = append(stubs[:min(len(stubs), size-len(servers))], servers...)
	}
	reply := object{"servers": servers}
	if len(servers) == size {
		query.Set("marker", servers[size-1]["id"].(string))
		reply["servers_links"] = []object{{"rel": "next", "href": "http://nova.invalid/v2.1/servers/detail?" + query.Encode()}}
	}
	doubles.WriteJSON(c, http.StatusOK, reply)
}

func (c call) status(m doubles.Machine) string {
	words := [...]string{doubles.Running: "ACTIVE", doubles.Off: "SHUTOFF", doubles.Halted: "PAUSED", doubles.Strange: "TELEPORTING", doubles.Terminated: "DELETED"}
	return cmp.Or(c.quirks.Status[m.Number], words[m.State])
}

func stub(m doubles.Machine) object {
	return object{"id": m.UUID, "status": "UNKNOWN", "tenant_id": ProjectID, "created": m.Created.UTC().Format(time.RFC3339), "links": []object{}}
}

func (c call) detail(m doubles.Machine) object {
	server := stub(m)
	server["name"], server["status"] = m.Name, c.status(m)
	server["accessIPv4"], server["accessIPv6"], server["addresses"] = "", "", object{}
	if m.State != doubles.Terminated {
		server["addresses"] = object{"private": []object{{"addr": m.IP, "version": 4, "OS-EXT-IPS:type": "fixed"}}}
	}
	server["OS-EXT-STS:task_state"] = nil
	if task := c.quirks.Task[m.Number]; task != "" {
		server["OS-EXT-STS:task_state"] = task
	}
	if c.minor >= 90 {
		server["OS-EXT-SRV-ATTR:hostname"] = "host-" + strconv.Itoa(m.Number)
	}
	return server
}
