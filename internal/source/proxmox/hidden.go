package proxmox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The list of VMs silently leaves out those that the credential may not audit. This file finds out whether it did.

// isFree asks the one call that ignores permissions whether a VMID is unused.
func isFree(ctx context.Context, a *api, vmid int) (bool, error) {
	free, err := get[json.Number](ctx, a, "/cluster/nextid?vmid="+strconv.Itoa(vmid))
	switch {
	case errors.Is(err, statusError(http.StatusBadRequest)):
		return false, nil
	case err != nil:
		return false, err
	case free.String() != strconv.Itoa(vmid):
		return false, errUnexpectedReply
	}
	return true, nil
}

// confirmFree returns nil if an unlisted VMID is really unused.
func (v *view) confirmFree(ctx context.Context, vmid int) error {
	free, err := isFree(ctx, v.api, vmid)
	if err != nil || free {
		return err
	}
	return fmt.Errorf("VMID %d is in use, but hidden from the credential; it needs VM.Audit on /vms/%[1]d", vmid)
}

// aclEntry gives a role on a path to someone, not necessarily to us.
type aclEntry struct {
	Path string `json:"path"`
	Role string `json:"roleid"`
}

func (e aclEntry) deniesPool() bool {
	return strings.HasPrefix(e.Path, "/pool") && e.Role == "NoAccess"
}

// vmid returns the VM that the entry is on, if it is on one.
func (e aclEntry) vmid() (vmid int, ok bool) {
	vmid, err := strconv.Atoi(strings.TrimPrefix(e.Path, "/vms/"))
	if err != nil {
		return 0, false
	}
	return vmid, vmid >= minVMID && vmid <= maxVMID
}

// confirmNoneHidden proves that the list is whole, for a miss that has no VMID to ask about. A right that is
// inherited from /vms can be lost in two ways only: to an entry on the VM itself, or to NoAccess on its pool.
func (v *view) confirmNoneHidden(ctx context.Context) error {
	// Each path has our privileges, and each privilege says whether it propagates.
	rights, err := get[map[string]map[string]flag](ctx, v.api, "/access/permissions")
	if err != nil {
		return err
	}
	if !rights["/vms"]["VM.Audit"] {
		return errors.New("VMs may be hidden from the credential; it needs VM.Audit on /vms, with propagation")
	}
	if _, ok := rights["/access"]["Sys.Audit"]; !ok {
		return errors.New("the credential needs Sys.Audit on /access to prove that no VM is hidden from it")
	}
	acl, err := get[[]aclEntry](ctx, v.api, "/access/acl")
	if err != nil {
		return err
	}
	slices.SortFunc(acl, func(a, b aclEntry) int { return strings.Compare(a.Path, b.Path) })
	for _, entry := range slices.Compact(acl) {
		// The entry may be someone else's. It is ours if we have no right left on the pool.
		if entry.deniesPool() && len(rights[entry.Path]) == 0 {
			return fmt.Errorf("NoAccess on %s hides its VMs from the credential", entry.Path)
		}
		vmid, isOnVM := entry.vmid()
		if !isOnVM || v.guests[vmid] != nil {
			continue
		}
		if err := v.confirmFree(ctx, vmid); err != nil {
			return err
		}
	}
	return nil
}
