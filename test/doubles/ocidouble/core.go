package ocidouble

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	subnet             = "ocid1.subnet.oc1.iad.aaaaaaaanodes"
	availabilityDomain = "Uocm:US-ASHBURN-AD-1"
	usualPageSize      = 100
)

type object = map[string]any

// Refuse sends an error in OCI's form.
func Refuse(w http.ResponseWriter, status int, code, message string) {
	doubles.WriteJSON(w, status, object{"code": code, "message": message})
}

// Hide answers as OCI does both for what is missing and for what the caller may not read.
func Hide(w http.ResponseWriter) {
	Refuse(w, http.StatusNotFound, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found.")
}

func refuseCredential(w http.ResponseWriter) {
	Refuse(w, http.StatusUnauthorized, "NotAuthenticated", "The signature is missing or incorrect.")
}

func (d *Double) guard(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signed := signatureOf(r)
		d.mu.Lock()
		key, override := d.keys[signed["keyId"]], d.override
		d.mu.Unlock()
		switch fault := d.fleet.Fault(); {
		case fault == doubles.Unauthorized || !signed.proves(r, key, "host"):
			refuseCredential(w)
		case fault == doubles.Forbidden:
			Hide(w)
		case fault == doubles.Throttled:
			Refuse(w, http.StatusTooManyRequests, "TooManyRequests", "Too many requests for the user")
		case override == nil || !override(w, r):
			api.ServeHTTP(w, r)
		}
	})
}

func ocid(m doubles.Machine) string { return instancePrefix + strconv.Itoa(m.Number) }

func vnic(m doubles.Machine) string { return "ocid1.vnic.oc1.iad.abuwcljt" + strconv.Itoa(m.Number) }

func compartmentOf(m doubles.Machine) string { return cmp.Or(m.Place, Compartment) }

func stateOf(m doubles.Machine) string {
	return [...]string{
		doubles.Running: "RUNNING", doubles.Off: "STOPPED", doubles.Halted: "STOPPING", doubles.Strange: "DREAMING", doubles.Terminated: "TERMINATED",
	}[m.State]
}

// describe adds the fields that every resource has.
func describe(m doubles.Machine, id string, fields object) object {
	fields["id"], fields["compartmentId"], fields["availabilityDomain"] = id, compartmentOf(m), availabilityDomain
	fields["timeCreated"] = m.Created.UTC().Format("2006-01-02T15:04:05.000Z")
	return fields
}

func describeInstance(m doubles.Machine) object {
	return describe(m, ocid(m), object{"displayName": m.Name, "lifecycleState": stateOf(m), "region": "iad", "shape": "VM.Standard.E5.Flex"})
}

func (d *Double) getInstance(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.Atoi(strings.TrimPrefix(r.PathValue("id"), instancePrefix))
	if machine, ok := d.fleet.Get(number); ok && err == nil {
		doubles.WriteJSON(w, http.StatusOK, describeInstance(machine))
	} else {
		Hide(w)
	}
}

func (d *Double) listInstances(w http.ResponseWriter, r *http.Request) {
	compartment, state := r.URL.Query().Get("compartmentId"), r.URL.Query().Get("lifecycleState")
	d.page(w, r, describeInstance, func(m doubles.Machine) bool {
		return compartmentOf(m) == compartment && (state == "" || state == stateOf(m))
	})
}

func (d *Double) listAttachments(w http.ResponseWriter, r *http.Request) {
	compartment := r.URL.Query().Get("compartmentId")
	d.page(w, r, func(m doubles.Machine) object {
		state := "ATTACHED"
		if m.State == doubles.Terminated {
			state = "DETACHED"
		}
		return describe(m, strings.Replace(vnic(m), "vnic", "vnicattachment", 1),
			object{"instanceId": ocid(m), "vnicId": vnic(m), "subnetId": subnet, "lifecycleState": state})
	}, func(m doubles.Machine) bool { return compartmentOf(m) == compartment })
}

func (d *Double) listPrivateIPs(w http.ResponseWriter, r *http.Request) {
	inSubnet := r.URL.Query().Get("subnetId") == subnet
	d.page(w, r, func(m doubles.Machine) object {
		return describe(m, strings.Replace(vnic(m), "vnic", "privateip", 1),
			object{"vnicId": vnic(m), "subnetId": subnet, "ipAddress": m.IP, "isPrimary": true})
	}, func(m doubles.Machine) bool { return inSubnet && m.State != doubles.Terminated })
}

func (d *Double) page(w http.ResponseWriter, r *http.Request, item func(doubles.Machine) object, wanted func(doubles.Machine) bool) {
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	first, err := strconv.Atoi(r.URL.Query().Get("page"))
	if err == nil && d.fleet.Fault() == doubles.FailedPage {
		Refuse(w, http.StatusInternalServerError, "InternalServerError", "Internal error")
		return
	}
	items := []object{}
	for _, machine := range d.fleet.All() {
		if machine.Number < first || !wanted(machine) {
			continue
		}
		if len(items) == cmp.Or(limit, usualPageSize) {
			w.Header().Set("opc-next-page", strconv.Itoa(machine.Number))
			break
		}
		items = append(items, item(machine))
	}
	doubles.WriteJSON(w, http.StatusOK, items)
}
