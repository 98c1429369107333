package registry

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/aws"
	"nodecleanup.dev/node-cleanup/internal/source/azure"
	"nodecleanup.dev/node-cleanup/internal/source/gce"
	"nodecleanup.dev/node-cleanup/internal/source/hcloud"
	"nodecleanup.dev/node-cleanup/internal/source/hrobot"
	"nodecleanup.dev/node-cleanup/internal/source/kubevirt"
	"nodecleanup.dev/node-cleanup/internal/source/lease"
	"nodecleanup.dev/node-cleanup/internal/source/libvirt"
	"nodecleanup.dev/node-cleanup/internal/source/oci"
	"nodecleanup.dev/node-cleanup/internal/source/openstack"
	"nodecleanup.dev/node-cleanup/internal/source/proxmox"
	"nodecleanup.dev/node-cleanup/internal/source/redfish"
	"nodecleanup.dev/node-cleanup/internal/source/talos"
	"nodecleanup.dev/node-cleanup/internal/source/vsphere"
	"nodecleanup.dev/node-cleanup/internal/source/webhook"
)

// kinds holds one line for each kind of source.
var kinds = []kind{
	cloud(aws.Traits(), func(s v1alpha1.Source) *v1alpha1.AWSSource { return s.AWS }, aws.New),
	cloud(azure.Traits(), func(s v1alpha1.Source) *v1alpha1.AzureSource { return s.Azure }, azure.New),
	cloud(gce.Traits(), func(s v1alpha1.Source) *v1alpha1.GCESource { return s.GCE }, gce.New),
	cloud(hcloud.Traits(), func(s v1alpha1.Source) *v1alpha1.HCloudSource { return s.HCloud }, hcloud.New),
	cloud(hrobot.Traits(), func(s v1alpha1.Source) *v1alpha1.HRobotSource { return s.HRobot }, hrobot.New),
	cloud(kubevirt.Traits(), func(s v1alpha1.Source) *v1alpha1.KubeVirtSource { return s.KubeVirt }, kubevirt.New),
	plain("lease", func(s v1alpha1.Source) *v1alpha1.LeaseSource { return s.Lease }, lease.New),
	cloud(libvirt.Traits(), func(s v1alpha1.Source) *v1alpha1.LibvirtSource { return s.Libvirt }, libvirt.New),
	cloud(oci.Traits(), func(s v1alpha1.Source) *v1alpha1.OCISource { return s.OCI }, oci.New),
	cloud(openstack.Traits(), func(s v1alpha1.Source) *v1alpha1.OpenStackSource { return s.OpenStack }, openstack.New),
	cloud(proxmox.Traits(), func(s v1alpha1.Source) *v1alpha1.ProxmoxSource { return s.Proxmox }, proxmox.New),
	plain(redfish.Kind, func(s v1alpha1.Source) *v1alpha1.RedfishSource { return s.Redfish }, redfish.New),
	plain("talos", func(s v1alpha1.Source) *v1alpha1.TalosSource { return s.Talos }, talos.New),
	cloud(vsphere.Traits(), func(s v1alpha1.Source) *v1alpha1.VSphereSource { return s.VSphere }, vsphere.New),
	cloud(webhook.Traits(), func(s v1alpha1.Source) *v1alpha1.WebhookSource { return s.Webhook }, webhook.New),
}
