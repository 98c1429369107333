package redfishdouble

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	rootPath    = "/redfish/v1"
	systemsPath = rootPath + "/Systems"
)

type object = map[string]any

var powerStates = map[doubles.State]string{doubles.Running: "On", doubles.Off: "Off", doubles.Halted: "Paused", doubles.Strange: "Dozing"}

// SystemPath returns where a BMC has the machine with that number.
func SystemPath(number int) string { return fmt.Sprintf("%s/System.Embedded.%d", systemsPath, number) }

func (b *BMC) serveAPI(w http.ResponseWriter, r *http.Request) {
	path, hasSlash := strings.CutSuffix(r.URL.Path, "/")
	w.Header().Set("OData-Version", "4.0")
	switch {
	case b.currentQuirks().TrailingSlash && !hasSlash:
		target := *r.URL
		target.Path += "/"
		http.Redirect(w, r, b.URL()+target.RequestURI(), http.StatusPermanentRedirect)
	case path == "/redfish":
		doubles.WriteJSON(w, http.StatusOK, object{"v1": rootPath + "/"})
	case path == rootPath:
		doubles.WriteJSON(w, http.StatusOK, serviceRoot())
	case !b.admits(r):
		refuse(w, http.StatusUnauthorized, "NoValidSession")
	case r.Method != http.MethodGet || b.site.fleet.Fault() == doubles.Forbidden:
		refuse(w, http.StatusForbidden, "InsufficientPrivilege")
	case path == systemsPath:
		skip, _ := strconv.Atoi(r.URL.Query().Get("$skip"))
		doubles.WriteJSON(w, http.StatusOK, b.collection(skip))
	default:
		b.serveSystem(w, path)
	}
}

func serviceRoot() object {
	return object{
		"@odata.id":      rootPath + "/",
		"@odata.type":    "#ServiceRoot.v1_5_0.ServiceRoot",
		"Id":             "RootService",
		"Name":           "Root Service",
		"RedfishVersion": "1.6.0",
		// This is the service's own, and no server's.
		"UUID":    "92384634-2938-2342-8820-489239905423",
		"Systems": link(systemsPath),
		"Links":   object{"Sessions": link(rootPath + "/SessionService/Sessions")},
	}
}

func (b *BMC) collection(skip int) object {
	machines := b.machines()
	page := object{
		"@odata.id":           systemsPath,
		"@odata.type":         "#ComputerSystemCollection.ComputerSystemCollection",
		"Name":                "Computer System Collection",
		"Members@odata.count": len(machines),
	}
	machines = machines[min(max(skip, 0), len(machines)):]
	if size := b.currentQuirks().PageSize; size > 0 && len(machines) > size {
		machines = machines[:size]
		page["Members@odata.nextLink"] = fmt.Sprintf("%s?$skip=%d", systemsPath, skip+size)
	}
	members := []object{}
	for _, machine := range machines {
		members = append(members, link(SystemPath(machine.Number)))
	}
	page["Members"] = members
	return page
}

func (b *BMC) serveSystem(w http.ResponseWriter, path string) {
	for _, machine := range b.machines() {
		if path == SystemPath(machine.Number) {
			doubles.WriteJSON(w, http.StatusOK, b.system(machine))
			return
		}
	}
	refuse(w, http.StatusNotFound, "ResourceMissingAtURI")
}

func (b *BMC) system(machine doubles.Machine) object {
	path := SystemPath(machine.Number)
	system := object{
		"@odata.id":    path,
		"@odata.type":  "#ComputerSystem.v1_10_0.ComputerSystem",
		"Id":           strings.TrimPrefix(path, systemsPath+"/"),
		"Name":         "System",
		"SystemType":   "Physical",
		"HostName":     machine.Name,
		"SerialNumber": fmt.Sprintf("SN%06d", machine.Number),
		"UUID":         machine.UUID,
		"PowerState":   powerStates[machine.State],
		"Status":       object{"State": "Enabled", "Health": "OK"},
		"Boot":         object{"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideTarget": "None"},
		"Actions":      object{"#ComputerSystem.Reset": object{"target": path + "/Actions/ComputerSystem.Reset"}},
	}
	quirks := b.currentQuirks()
	if quirks.SwappedUUID {
		system["UUID"] = strings.ToUpper(infra.ByteOrders(machine.UUID)[1])
	}
	if quirks.EditSystem != nil {
		quirks.EditSystem(system)
	}
	return system
}

func link(path string) object { return object{"@odata.id": path} }

func refuse(w http.ResponseWriter, status int, message string) {
	id := "Base.1.8." + message
	doubles.WriteJSON(w, status, object{"error": object{
		"code":                  id,
		"message":               http.StatusText(status),
		"@Message.ExtendedInfo": []object{{"MessageId": id, "Message": http.StatusText(status)}},
	}})
}
