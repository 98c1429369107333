package proxmoxdouble

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

type object = map[string]any

// statusUnreachable is what a host answers when it cannot connect to the one that it proxies to.
const statusUnreachable = 595

// call is one request, and the state in which it finds the cluster.
type call struct {
	http.ResponseWriter
	Quirks
	request *http.Request
	fleet   *doubles.Fleet
}

func (c call) reply(data any) { doubles.WriteJSON(c, http.StatusOK, object{"data": data}) }

func (c call) fail(status int, message string) {
	doubles.WriteJSON(c, status, object{"data": nil, "message": message + "\n"})
}

func (c call) refuse(authentic bool) bool {
	switch fault := c.fleet.Fault(); {
	case fault == doubles.Throttled:
		// Proxmox has no rate limit, but a proxy before it may.
		c.Header().Set("Retry-After", fmt.Sprint(doubles.ThrottleFor.Seconds()))
		c.WriteHeader(http.StatusTooManyRequests)
	case fault == doubles.Unauthorized || !authentic:
		c.WriteHeader(http.StatusUnauthorized)
	case fault == doubles.Forbidden:
		c.fail(http.StatusForbidden, "Permission check failed (/, Sys.Audit)")
	default:
		return false
	}
	return true
}

func (c call) hidden(vmid int) bool {
	return slices.Contains([]int{c.Denied, c.DeniedByPool, c.OutsidePool}, vmid)
}

func (c call) vm(vmid string) (doubles.Machine, bool) {
	number, _ := strconv.Atoi(vmid)
	m, ok := c.fleet.Get(number)
	return m, ok && m.State != doubles.Terminated
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func status(c call) {
	var members []object
	for i, host := range []string{Host, SecondHost, ThirdHost} {
		members = append(members, object{"type": "node", "id": "node/" + host, "name": host, "nodeid": i + 1, "local": bit(i == 0), "online": bit(host != c.OfflineHost)})
	}
	if c.Standalone {
		c.reply(members[:1])
		return
	}
	c.reply(append([]object{{"type": "cluster", "id": "cluster", "name": "lab", "nodes": 3, "version": 3, "quorate": bit(!c.NoQuorum)}}, members...))
}

var words = [...]string{doubles.Running: "running", doubles.Off: "stopped", doubles.Halted: "paused", doubles.Strange: "teleporting"}

func resources(c call) {
	if c.fleet.Fault() == doubles.FailedPage {
		_, _ = io.WriteString(c, `{"data":[{"id":"qemu/100","type":"qemu","vmid":100,"node":"pve1","status":"running"}`)
		return
	}
	entries := []object{}
	for _, m := range c.fleet.All() {
		if m.State == doubles.Terminated || c.hidden(m.Number) {
			continue
		}
		host := cmp.Or(m.Place, Host)
		entry := object{"id": fmt.Sprint("qemu/", m.Number), "type": "qemu", "vmid": m.Number, "node": host, "status": "unknown"}
		if host != c.OfflineHost {
			entry["name"], entry["status"], entry["template"] = m.Name, words[m.State], 0
		}
		maps.Copy(entry, c.Listed[m.Number])
		entries = append(entries, entry)
	}
	if c.AfterList != nil {
		c.AfterList()
	}
	c.reply(entries)
}

func nextID(c call) {
	vmid := c.request.FormValue("vmid")
	if _, taken := c.vm(vmid); taken {
		doubles.WriteJSON(c, http.StatusBadRequest, object{"data": nil, "message": "Parameter verification failed.\n", "errors": object{"vmid": "VM " + vmid + " already exists"}})
		return
	}
	c.reply(vmid)
}

func config(c call) {
	c.onHost(func(m doubles.Machine) {
		settings := object{"digest": fmt.Sprintf("%040x", m.Number), "name": m.Name, "cores": 2, "smbios1": "base64=1,serial=ZHM9bm9jbG91ZA==,uuid=" + m.UUID}
		maps.Copy(settings, c.Config[m.Number])
		c.reply(settings)
	})
}

// currentStatus is the host's own word, which Quirks.Listed does not change. It says running whenever QEMU's process exists.
func currentStatus(c call) {
	c.onHost(func(m doubles.Machine) {
		status := "running"
		if m.State == doubles.Off {
			status = "stopped"
		}
		c.reply(object{"vmid": m.Number, "status": status, "qmpstatus": words[m.State], "ha": object{"managed": 0}})
	})
}

// onHost serves a call that is passed on to the VM's own host.
func (c call) onHost(serve func(doubles.Machine)) {
	host, vmid := c.request.PathValue("node"), c.request.PathValue("vmid")
	switch m, ok := c.vm(vmid); {
	case ok && c.hidden(m.Number):
		c.fail(http.StatusForbidden, "Permission check failed (/vms/"+vmid+", VM.Audit)")
	case host == c.OfflineHost:
		c.WriteHeader(statusUnreachable)
	case !ok || cmp.Or(m.Place, Host) != host:
		c.fail(http.StatusInternalServerError, "Configuration file 'nodes/"+host+"/qemu-server/"+vmid+".conf' does not exist")
	default:
		serve(m)
	}
}

// permissions leaves out the paths on which the credential has no right at all.
func permissions(c call) {
	rights := object{}
	for _, path := range []string{"/", "/access", "/nodes", "/pool", "/pool/others", "/vms"} {
		rights[path] = object{"Sys.Audit": 1, "VM.Audit": bit(c.OutsidePool == 0)}
	}
	if c.OutsidePool != 0 {
		delete(rights, "/vms")
		rights["/pool/kubernetes"] = object{"VM.Audit": 1}
	}
	if c.NoACLAudit {
		delete(rights, "/access")
	}
	c.reply(rights)
}

func acl(c call) {
	entry := func(path, user, role string) object {
		return object{"path": path, "type": "user", "ugid": user, "roleid": role, "propagate": 1}
	}
	// Entries for another user, one of them on a VMID that is not in use, hide nothing from the credential.
	entries := []object{entry("/", User, "NodeCleanup"), entry("/pool/others", "guest@pve", "NoAccess"), entry("/vms/999999", "guest@pve", "PVEVMUser")}
	if c.Denied != 0 {
		entries = append(entries, entry(fmt.Sprint("/vms/", c.Denied), User, "NoAccess"))
	}
	if c.DeniedByPool != 0 {
		entries = append(entries, entry("/pool/private", User, "NoAccess"))
	}
	if c.NoACLAudit {
		entries = entries[:0]
	}
	c.reply(entries)
}
