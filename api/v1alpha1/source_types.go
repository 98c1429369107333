package v1alpha1

// MatchKey is a way to find the machine of a Node that has no native providerID.
// +kubebuilder:validation:Enum=Name;Address;SystemUUID
type MatchKey string

// The match keys.
const (
	MatchByName       MatchKey = "Name"
	MatchByAddress    MatchKey = "Address"
	MatchBySystemUUID MatchKey = "SystemUUID"
)

// Source names exactly one place to ask whether machines exist.
//
// +kubebuilder:validation:XValidation:rule="[has(self.aws), has(self.azure), has(self.gce), has(self.hcloud), has(self.hrobot), has(self.kubevirt), has(self.lease), has(self.libvirt), has(self.oci), has(self.openstack), has(self.proxmox), has(self.redfish), has(self.talos), has(self.vsphere), has(self.webhook)].exists_one(set, set)",message="each source names exactly one of aws, azure, gce, hcloud, hrobot, kubevirt, lease, libvirt, oci, openstack, proxmox, redfish, talos, vsphere and webhook, as in {lease: {}}"
// +kubebuilder:validation:XValidation:rule="!(has(self.lease) || has(self.redfish) || has(self.talos)) || !has(self.matchBy) || size(self.matchBy) == 0",message="matchBy is for cloud and hypervisor sources; leave it out with lease, redfish and talos"
type Source struct {
	// aws asks Amazon EC2.
	// +optional
	AWS *AWSSource `json:"aws,omitempty"`
	// azure asks Azure about VMs and scale sets.
	// +optional
	Azure *AzureSource `json:"azure,omitempty"`
	// gce asks Google Compute Engine.
	// +optional
	GCE *GCESource `json:"gce,omitempty"`
	// hcloud asks Hetzner Cloud.
	// +optional
	HCloud *HCloudSource `json:"hcloud,omitempty"`
	// hrobot asks Hetzner Robot about dedicated servers.
	// +optional
	HRobot *HRobotSource `json:"hrobot,omitempty"`
	// kubevirt asks a cluster that runs KubeVirt or Harvester.
	// +optional
	KubeVirt *KubeVirtSource `json:"kubevirt,omitempty"`
	// lease takes a long silence for absence. It needs no credential.
	// Beside other sources, it decides only for the Nodes on which they have no opinion.
	// +optional
	Lease *LeaseSource `json:"lease,omitempty"`
	// libvirt asks the hosts that run libvirt.
	// +optional
	Libvirt *LibvirtSource `json:"libvirt,omitempty"`
	// oci asks Oracle Cloud Infrastructure.
	// +optional
	OCI *OCISource `json:"oci,omitempty"`
	// openstack asks OpenStack Nova.
	// +optional
	OpenStack *OpenStackSource `json:"openstack,omitempty"`
	// proxmox asks Proxmox VE.
	// +optional
	Proxmox *ProxmoxSource `json:"proxmox,omitempty"`
	// redfish asks the BMCs of servers whether those are on or off.
	// +optional
	Redfish *RedfishSource `json:"redfish,omitempty"`
	// talos asks each Talos control plane for the cluster's members.
	// +optional
	Talos *TalosSource `json:"talos,omitempty"`
	// vsphere asks VMware vCenter.
	// +optional
	VSphere *VSphereSource `json:"vsphere,omitempty"`
	// webhook asks an inventory of your own.
	// +optional
	Webhook *WebhookSource `json:"webhook,omitempty"`

	// matchBy states that every Node of the policy with no native providerID lives
	// in this source, and by which keys to find it. Any match keeps the Node.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=3
	MatchBy []MatchKey `json:"matchBy,omitempty"`
}

// SecretRef names a Secret in the operator's namespace.
type SecretRef struct {
	// name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be the name of a Secret in the operator's namespace, such as hcloud"
	Name string `json:"name"`
}

// Credential is the part that all sources with a credential share.
type Credential struct {
	// secretRef names the Secret that holds the credential and any endpoint.
	// Without it the source uses the operator's own identity, where its provider has such a thing.
	// +optional
	SecretRef *SecretRef `json:"secretRef,omitempty"`
}

// SecretName returns the name of the Secret, or "" if there is none.
func (c Credential) SecretName() string {
	if c.SecretRef == nil {
		return ""
	}
	return c.SecretRef.Name
}

// LeaseSource takes a long silence for absence.
type LeaseSource struct {
	// silentFor is the time from a Node's last heartbeat until it is presumed gone.
	// +optional
	// +kubebuilder:default="1h"
	SilentFor Duration `json:"silentFor,omitempty"`
}

// SecretName returns "": the Lease needs no credential.
func (LeaseSource) SecretName() string { return "" }
