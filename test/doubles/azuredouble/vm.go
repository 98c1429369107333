package azuredouble

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

type object = map[string]any

// vm is a machine at its address.
type vm struct {
	doubles.Machine
	group, place, name string
}

func locate(machine doubles.Machine) vm {
	v := vm{Machine: machine, group: Group, place: cmp.Or(machine.Place, usualSet), name: strconv.Itoa(machine.Number)}
	if group, place, ok := strings.Cut(v.place, "/"); ok {
		v.group, v.place = group, place
	}
	switch v.place {
	case Standalone:
		v.name = "Server-" + v.name
	case Flexible:
		v.name = fmt.Sprintf("%s_%08x", Flexible, machine.Number)
	}
	return v
}

// uniformSet is empty for a VM that the VM API serves.
func (v vm) uniformSet() string {
	if v.place == Standalone || v.place == Flexible {
		return ""
	}
	return v.place
}

func computePath(group string) string {
	return "/subscriptions/" + Subscription + "/resourceGroups/" + group + "/providers/Microsoft.Compute"
}

func (v vm) setID() string { return computePath(v.group) + "/virtualMachineScaleSets/" + v.place }

func (v vm) id() string {
	if v.uniformSet() != "" {
		return v.setID() + "/virtualMachines/" + v.name
	}
	return computePath(v.group) + "/virtualMachines/" + v.name
}

func (v vm) describe(model, instanceView bool) object {
	properties := object{"vmId": v.UUID}
	reply := object{"id": v.id(), "name": v.name, "type": "Microsoft.Compute/virtualMachines", "location": "westeurope", "properties": properties}
	if v.uniformSet() != "" {
		reply["name"], reply["instanceId"], reply["type"] = v.place+"_"+v.name, v.name, "Microsoft.Compute/virtualMachineScaleSets/virtualMachines"
	}
	if model {
		properties["provisioningState"], properties["timeCreated"], properties["osProfile"] = "Succeeded", v.Created, object{"computerName": v.Name}
		if v.place == Flexible {
			properties["virtualMachineScaleSet"] = object{"id": v.setID()}
		}
	}
	if instanceView {
		power := [...]string{doubles.Running: "running", doubles.Off: "deallocated", doubles.Halted: "stopping", doubles.Strange: "dreaming"}[v.State]
		properties["instanceView"] = object{"statuses": []object{
			{"code": "ProvisioningState/succeeded", "level": "Info"},
			{"code": "PowerState/" + power, "level": "Info", "displayStatus": "VM " + power},
		}}
	}
	return reply
}

func (v vm) describeSet() object {
	mode := "Uniform"
	if v.place == Flexible {
		mode = "Flexible"
	}
	return object{
		"id": v.setID(), "name": v.place, "type": "Microsoft.Compute/virtualMachineScaleSets", "location": "westeurope",
		"properties": object{"orchestrationMode": mode, "provisioningState": "Succeeded"},
	}
}
