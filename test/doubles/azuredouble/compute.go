package azuredouble

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// PageSize is the length of a list's pages.
const PageSize = 100

var computeRoute = regexp.MustCompile(`(?i)^/subscriptions/([^/]+)(?:/resourceGroups/([^/]+))?/providers/Microsoft\.Compute` +
	`(?:/virtualMachineScaleSets/([^/]+))?/(virtualMachines|virtualMachineScaleSets)(?:/([^/]+))?$`)

// Refuse sends an error in Resource Manager's form.
func Refuse(w http.ResponseWriter, status int, code, message string) {
	doubles.WriteJSON(w, status, object{"error": object{"code": code, "message": message}})
}

func (d *Double) admit(w http.ResponseWriter, r *http.Request) bool {
	d.mu.Lock()
	token, override := d.accessToken, d.override
	d.mu.Unlock()
	switch fault := d.fleet.Fault(); {
	case fault == doubles.Unauthorized || r.Header.Get("Authorization") != "Bearer "+token:
		w.Header().Set("WWW-Authenticate", `Bearer authorization_uri="`+d.URL()+"/"+Tenant+`", error="invalid_token"`)
		Refuse(w, http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
	case fault == doubles.Forbidden:
		Refuse(w, http.StatusForbidden, "AuthorizationFailed", "The client may not perform this action over this scope.")
	case fault == doubles.Throttled:
		w.Header().Set("Retry-After", strconv.Itoa(int(doubles.ThrottleFor.Seconds())))
		Refuse(w, http.StatusTooManyRequests, "OperationNotAllowed", "Too many requests for this subscription.")
	case !r.URL.Query().Has("api-version"):
		Refuse(w, http.StatusBadRequest, "MissingApiVersionParameter", "Every request needs an api-version.")
	default:
		return override == nil || !override(w, r)
	}
	return false
}

func (d *Double) serveCompute(w http.ResponseWriter, r *http.Request) {
	if !d.admit(w, r) {
		return
	}
	route := computeRoute.FindStringSubmatch(r.URL.Path)
	if route == nil {
		Refuse(w, http.StatusBadRequest, "InvalidResourceType", "No such resource type.")
		return
	}
	group, set, kind, name := route[2], route[3], route[4], route[5]
	vms := d.inGroup(group)
	switch {
	case !strings.EqualFold(route[1], Subscription):
		Refuse(w, http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.")
	case len(vms) == 0 && group != "" && !strings.EqualFold(group, Group):
		Refuse(w, http.StatusNotFound, "ResourceGroupNotFound", "Resource group '"+group+"' could not be found.")
	case strings.EqualFold(kind, "virtualMachineScaleSets"):
		var seen []string
		d.page(w, r, slices.DeleteFunc(vms, func(v vm) bool {
			if v.place == Standalone || slices.Contains(seen, v.place) {
				return true
			}
			seen = append(seen, v.place)
			return false
		}), vm.describeSet)
	case strings.EqualFold(set, Flexible):
		Refuse(w, http.StatusBadRequest, "InvalidParameter", "Virtual Machine Scale Set VM instanceId must be a number.")
	default:
		d.serveVMs(w, r, slices.DeleteFunc(vms, func(v vm) bool { return !strings.EqualFold(v.uniformSet(), set) }), set, name)
	}
}

// inGroup returns a group's VMs, or all of them. Azure shows nothing of a deleted one.
func (d *Double) inGroup(group string) []vm {
	all := d.fleet.All()
	vms := make([]vm, 0, len(all))
	for _, machine := range all {
		if v := locate(machine); v.State != doubles.Terminated && (group == "" || strings.EqualFold(v.group, group)) {
			vms = append(vms, v)
		}
	}
	return vms
}

func (d *Double) serveVMs(w http.ResponseWriter, r *http.Request, vms []vm, set, name string) {
	expand, statusOnly := r.URL.Query().Get("$expand") == "instanceView", r.URL.Query().Get("statusOnly") == "true"
	at := slices.IndexFunc(vms, func(v vm) bool { return strings.EqualFold(v.name, name) })
	switch {
	case len(vms) == 0 && set != "" && !strings.EqualFold(set, usualSet):
		Refuse(w, http.StatusNotFound, "ParentResourceNotFound", "The parent resource '"+set+"' could not be found.")
	case name == "" && set == "" && expand:
		Refuse(w, http.StatusBadRequest, "BadRequest", "Expanding instanceView needs a scale set filter.")
	case name == "":
		d.page(w, r, vms, func(v vm) object { return v.describe(!statusOnly, expand || statusOnly) })
	case at >= 0:
		doubles.WriteJSON(w, http.StatusOK, vms[at].describe(true, expand))
	case set != "":
		Refuse(w, http.StatusNotFound, "NotFound", "The entity was not found in this Azure location.")
	default:
		Refuse(w, http.StatusNotFound, "ResourceNotFound", "The Resource 'Microsoft.Compute/virtualMachines/"+name+"' was not found.")
	}
}

func (d *Double) page(w http.ResponseWriter, r *http.Request, vms []vm, describe func(vm) object) {
	query := r.URL.Query()
	if token := query.Get("$skiptoken"); token != "" {
		if d.fleet.Fault() == doubles.FailedPage {
			Refuse(w, http.StatusBadGateway, "ProviderError", "The resource provider failed to return the collection.")
			return
		}
		first, _ := strconv.Atoi(token)
		vms = slices.DeleteFunc(vms, func(v vm) bool { return v.Number < first })
	}
	reply := object{}
	if len(vms) > PageSize {
		query.Set("$skiptoken", strconv.Itoa(vms[PageSize].Number))
		reply["nextLink"], vms = d.URL()+r.URL.EscapedPath()+"?"+query.Encode(), vms[:PageSize]
	}
	items := make([]object, len(vms))
	for i, v := range vms {
		items[i] = describe(v)
	}
	reply["value"] = items
	doubles.WriteJSON(w, http.StatusOK, reply)
}
