# Generated from config/crd/bases/nodecleanup.dev_nodecleanuppolicies.yaml by "make generate-chart". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    meta.helm.sh/release-name: node-cleanup
    meta.helm.sh/release-namespace: node-cleanup-system
  labels:
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: node-cleanup
  name: nodecleanuppolicies.nodecleanup.dev
spec:
  group: nodecleanup.dev
  names:
    kind: NodeCleanupPolicy
    listKind: NodeCleanupPolicyList
    plural: nodecleanuppolicies
    shortNames:
    - ncp
    singular: nodecleanuppolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.covered
      name: Covered
      type: string
    - jsonPath: .status.notReady
      name: NotReady
      type: integer
    - jsonPath: .status.held
      name: Held
      type: integer
    - jsonPath: .status.deleted
      name: Deleted
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.waiting
      name: Waiting
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].lastTransitionTime
      name: Paused
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeCleanupPolicy says how the dead Nodes of one pool are found
          and removed.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says which Nodes to watch, whom to ask about their machines,
              and when to delete.
            properties:
              confirmations:
                default: 3
                description: confirmations is how many Gone verdicts in a row a deletion
                  needs.
                format: int32
                maximum: 100
                minimum: 2
                type: integer
              controlPlane:
                default: Keep
                description: |-
                  controlPlane is Delete if Nodes with a control-plane, master or etcd role may go
                  without approval, on Terminated or Absent evidence.
                enum:
                - Keep
                - Delete
                type: string
              deleteLocalClaims:
                description: |-
                  deleteLocalClaims, when set, deletes a StatefulSet's claims on a destroyed machine's disks, so that its replica starts again elsewhere, empty.
                  It needs the rights of the component config/components/local-claims, or of the chart value localClaims.enabled.
                properties:
                  storageClasses:
                    description: storageClasses are the classes whose claims may go,
                      such as local-path.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                required:
                - storageClasses
                type: object
              drain:
                default: {}
                description: drain tunes the steps between the cordon and the delete.
                properties:
                  timeout:
                    default: 1m
                    description: timeout is how long evictions, and a cordon or taint
                      that is refused, are tried.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in h, m and s
                        with no spaces, such as 90s, 5m or 168h (7 days)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  volumes:
                    default: Release
                    description: volumes is Release to free attached volumes with
                      the out-of-service taint, or Leave.
                    enum:
                    - Release
                    - Leave
                    type: string
                type: object
              etcdMemberRemoval:
                description: etcdMemberRemoval, when set, removes a dead Talos control
                  plane's etcd member before its Node is deleted.
                properties:
                  secretRef:
                    description: secretRef names a Secret whose key "config" is a
                      talosconfig with the os:admin role.
                    properties:
                      name:
                        description: name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Secret in the operator's
                            namespace, such as hcloud
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              fastTrack:
                description: |-
                  fastTrack, when set, replaces notReadyFor and graceWindow where the evidence is hard: the machine
                  is marked destroyed, or is remembered and not found, or is powered off under Failover.
                properties:
                  graceWindow:
                    description: graceWindow is required, and at most the policy's
                      own.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in h, m and s
                        with no spaces, such as 90s, 5m or 168h (7 days)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  notReadyFor:
                    description: notReadyFor is required, and at most the policy's
                      own.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in h, m and s
                        with no spaces, such as 90s, 5m or 168h (7 days)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                type: object
                x-kubernetes-validations:
                - message: 'needs both notReadyFor and graceWindow, as in {notReadyFor:
                    5s, graceWindow: 20s}'
                  rule: has(self.notReadyFor) && has(self.graceWindow)
              graceWindow:
                default: 5m
                description: graceWindow is the least time from the first of those
                  verdicts to the last.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 87600h, in h, m and s with
                    no spaces, such as 90s, 5m or 168h (7 days)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') &&
                    duration(self) >= duration('1s') && duration(self) <= duration('87600h')
              keepRecordsFor:
                default: 168h
                description: keepRecordsFor is how long a deleted Node's record stays.
                  It is at least 1h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be at least 1h, such as 168h
                  rule: '!self.matches(''^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$'')
                    || duration(self) >= duration(''1h'')'
                - message: must be a duration from 1s to 87600h, in h, m and s with
                    no spaces, such as 90s, 5m or 168h (7 days)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') &&
                    duration(self) >= duration('1s') && duration(self) <= duration('87600h')
              limits:
                default: {}
                description: limits bound the harm of a wrong answer.
                properties:
                  deletionsPerHour:
                    default: 50
                    description: deletionsPerHour is the most Nodes that the policy
                      deletes or fails over in any hour without approval.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  massFailurePercent:
                    default: 30
                    description: |-
                      massFailurePercent is the share of Nodes that may fail within ten minutes before it counts as a mass failure.
                      Within a day, half of them may fail, or this share if it is larger.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  settleFor:
                    default: 1h
                    description: settleFor is how long a mass failure holds its Nodes.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in h, m and s
                        with no spaces, such as 90s, 5m or 168h (7 days)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                type: object
              managedNodes:
                default: Keep
                description: |-
                  managedNodes is Delete if Nodes of Karpenter, Cluster API, Gardener, OpenShift or TopoLVM may go
                  without approval, on Terminated or Absent evidence.
                enum:
                - Keep
                - Delete
                type: string
              mode:
                default: DryRun
                description: mode is DryRun (report only), Manual (each deletion waits
                  for approval) or Automatic.
                enum:
                - DryRun
                - Manual
                - Automatic
                type: string
              nodeSelector:
                description: nodeSelector picks the policy's Nodes by label. {} selects
                  every Node.
                properties:
                  matchExpressions:
                    description: matchExpressions are requirements that a Node must
                      all meet.
                    items:
                      description: LabelRequirement relates one label to a set of
                        values.
                      properties:
                        key:
                          description: key is the label's name.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label name, such as pool or example.com/pool
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: operator relates the label to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values are the label values for In and NotIn.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: must be a label value, such as workers
                              rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values is required with In and NotIn, and must be
                          left out with Exists and DoesNotExist
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a label value, such as workers
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: matchLabels are labels that a Node must all have.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: keys must be label names, such as pool or example.com/pool
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
              notReadyFor:
                default: 5m
                description: notReadyFor is how long a Node must be NotReady before
                  its sources are asked.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 87600h, in h, m and s with
                    no spaces, such as 90s, 5m or 168h (7 days)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') &&
                    duration(self) >= duration('1s') && duration(self) <= duration('87600h')
              notify:
                description: |-
                  notify, when set, has a message sent when many Nodes fail together, when Nodes wait for a person, are deleted, failed over
                  or restored, when a delete turns out wrong, when pods are stranded, and when a source is blind or keeps failing.
                properties:
                  format:
                    default: JSON
                    description: 'format is the shape of the body: JSON for a program
                      of your own, Slack, Discord, Teams, or Text, which has the one
                      field "text".'
                    enum:
                    - JSON
                    - Slack
                    - Discord
                    - Teams
                    - Text
                    type: string
                  secretRef:
                    description: secretRef names a Secret whose key "url" gets one
                      JSON POST for each message.
                    properties:
                      name:
                        description: name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Secret in the operator's
                            namespace, such as hcloud
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              priority:
                default: 0
                description: |-
                  priority decides between policies that select the same Node. The highest
                  wins. A tie is reported as a conflict, and keeps the Node.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              probe:
                default: Enabled
                description: probe is Enabled if a Node that lease or talos presumes
                  gone is held while its host answers at the kubelet's port.
                enum:
                - Enabled
                - Disabled
                type: string
              restore:
                default: Automatic
                description: |-
                  restore is Automatic if the operator undoes a wrong delete: it creates the Node again when its kubelet turns out to run,
                  and gives a machine that registers again what its Node had. With Manual it only reports those, for the restore command.
                enum:
                - Manual
                - Automatic
                type: string
              sources:
                description: |-
                  sources are asked whether a Node's machine exists. A Node is gone when at
                  least one says so and every other agrees or does not own the Node.
                  Beside other sources, lease decides only for the Nodes on which they have no opinion.
                items:
                  description: Source names exactly one place to ask whether machines
                    exist.
                  properties:
                    aws:
                      description: aws asks Amazon EC2.
                      properties:
                        regions:
                          description: |-
                            regions are searched for a Node whose providerID names no zone. Any other Node is looked up
                            in its zone's region. The default is the region in the Secret, or the operator's AWS_REGION.
                          items:
                            maxLength: 32
                            pattern: ^[a-z]{2,4}(-[a-z]+){1,2}-[0-9]{1,2}$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                        vpcIDs:
                          description: |-
                            vpcIDs are the VPCs in which private addresses and private DNS names match a Node.
                            Set it if other VPCs use the same addresses. The default is every VPC.
                          items:
                            maxLength: 21
                            pattern: ^vpc-([0-9a-f]{8}|[0-9a-f]{17})$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                      type: object
                    azure:
                      description: azure asks Azure about VMs and scale sets.
                      properties:
                        resourceGroups:
                          description: |-
                            resourceGroups are searched for the machines of Nodes that have no azure:// providerID.
                            The default is resourceGroup in the Secret.
                          items:
                            maxLength: 90
                            pattern: ^[-_.()\p{L}\p{Nd}]*[-_()\p{L}\p{Nd}]$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                        subscription:
                          description: |-
                            subscription is the id of the subscription that holds resourceGroups.
                            The default is subscriptionId in the Secret.
                          maxLength: 36
                          pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                          type: string
                      type: object
                    gce:
                      description: gce asks Google Compute Engine.
                      properties:
                        network:
                          description: |-
                            network is the name of the VPC network in which internal addresses match a Node.
                            Set it if other networks use the same addresses. The default is every network.
                          maxLength: 63
                          pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        project:
                          description: |-
                            project is searched for a Node that has no gce:// providerID. Any other Node is looked up
                            in the project that its id names. The default is the credential's own project.
                          maxLength: 128
                          pattern: ^([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*$
                          type: string
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                        zones:
                          description: |-
                            zones narrows that search, so that an outage elsewhere does not hold cleanup up.
                            It must name every zone that such a Node can be in. The default is every zone.
                          items:
                            maxLength: 63
                            pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: set
                      type: object
                    hcloud:
                      description: hcloud asks Hetzner Cloud.
                      properties:
                        network:
                          description: |-
                            network is the name or id of the cluster's private network. Private addresses
                            in other networks then match no Node, and no server counts as gone unless the
                            token's project has this network. Quote an id, as in "4711".
                          maxLength: 128
                          pattern: ^\S(.*\S)?$
                          type: string
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          hcloud}}'
                        rule: has(self.secretRef)
                    hrobot:
                      description: hrobot asks Hetzner Robot about dedicated servers.
                      properties:
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          hrobot}}'
                        rule: has(self.secretRef)
                    kubevirt:
                      description: kubevirt asks a cluster that runs KubeVirt or Harvester.
                      properties:
                        namespace:
                          description: namespace is the host cluster's namespace that
                            holds the VMs. The default is the one that the Secret
                            names.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          kubevirt}}'
                        rule: has(self.secretRef)
                    lease:
                      description: |-
                        lease takes a long silence for absence. It needs no credential.
                        Beside other sources, it decides only for the Nodes on which they have no opinion.
                      properties:
                        silentFor:
                          default: 1h
                          description: silentFor is the time from a Node's last heartbeat
                            until it is presumed gone.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1s to 87600h, in h, m
                              and s with no spaces, such as 90s, 5m or 168h (7 days)
                            rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$')
                              && duration(self) >= duration('1s') && duration(self)
                              <= duration('87600h')
                      type: object
                    libvirt:
                      description: libvirt asks the hosts that run libvirt.
                      properties:
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          libvirt}}'
                        rule: has(self.secretRef)
                    matchBy:
                      description: |-
                        matchBy states that every Node of the policy with no native providerID lives
                        in this source, and by which keys to find it. Any match keeps the Node.
                      items:
                        description: MatchKey is a way to find the machine of a Node
                          that has no native providerID.
                        enum:
                        - Name
                        - Address
                        - SystemUUID
                        type: string
                      maxItems: 3
                      type: array
                      x-kubernetes-list-type: set
                    oci:
                      description: oci asks Oracle Cloud Infrastructure.
                      properties:
                        compartments:
                          description: |-
                            compartments are the OCIDs of the compartments to search, without their children.
                            The default is compartment in the Secret.
                          items:
                            maxLength: 255
                            pattern: ^ocid1\.(compartment|tenancy)\.[-a-z0-9.]+$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        regions:
                          description: |-
                            regions are searched for the machines of Nodes that have no OCID, as in eu-frankfurt-1.
                            The default is the credential's region.
                          items:
                            maxLength: 63
                            pattern: ^[a-z]+(-[a-z0-9]+)*$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                    openstack:
                      description: openstack asks OpenStack Nova.
                      properties:
                        cloud:
                          description: cloud names the entry of clouds.yaml to use,
                            if the file has several.
                          maxLength: 253
                          type: string
                        projectID:
                          description: projectID is the project that holds the servers.
                            If it is set, a credential for any other project is refused.
                          maxLength: 64
                          pattern: ^[-_A-Za-z0-9]*$
                          type: string
                        regions:
                          description: |-
                            regions are searched for a Node whose providerID names no region. A Node whose providerID
                            names another is left to other sources. The default is the Secret's region, or else every region.
                          items:
                            maxLength: 255
                            pattern: ^[^/]+$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          openstack}}'
                        rule: has(self.secretRef)
                    proxmox:
                      description: proxmox asks Proxmox VE.
                      properties:
                        regions:
                          description: regions limits the source to those of the Secret's
                            clusters. The default is all of them.
                          items:
                            maxLength: 255
                            pattern: ^[^/]+$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          proxmox}}'
                        rule: has(self.secretRef)
                    redfish:
                      description: redfish asks the BMCs of servers whether those
                        are on or off.
                      properties:
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          redfish}}'
                        rule: has(self.secretRef)
                    talos:
                      description: talos asks each Talos control plane for the cluster's
                        members.
                      properties:
                        absentFor:
                          default: 20m
                          description: absentFor is how long a Node must be seen missing
                            from the members before it is presumed gone.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1s to 87600h, in h, m
                              and s with no spaces, such as 90s, 5m or 168h (7 days)
                            rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$')
                              && duration(self) >= duration('1s') && duration(self)
                              <= duration('87600h')
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                    vsphere:
                      description: vsphere asks VMware vCenter.
                      properties:
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                        seesEveryVM:
                          description: |-
                            seesEveryVM states that no permission hides a VM of the policy's Nodes from the account.
                            Without it, a VM can be proved gone only if it was found while its Node was Ready.
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          vsphere}}'
                        rule: has(self.secretRef)
                    webhook:
                      description: webhook asks an inventory of your own.
                      properties:
                        providerIDPrefixes:
                          description: |-
                            providerIDPrefixes start the providerIDs that the inventory owns, as in maas://.
                            Nodes with no providerID, or one of k3s://, rke2:// or talos://, are found through matchBy instead.
                          items:
                            maxLength: 128
                            pattern: ^[a-zA-Z][-a-zA-Z0-9+.]*://\S*$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        scope:
                          description: scope is sent with every request. It names
                            a site, tenant or cluster to an inventory that holds several.
                          maxLength: 253
                          type: string
                        secretRef:
                          description: |-
                            secretRef names the Secret that holds the credential and any endpoint.
                            Without it the source uses the operator's own identity, where its provider has such a thing.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the operator's
                                  namespace, such as hcloud
                                rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'secretRef is required, as in {secretRef: {name:
                          webhook}}'
                        rule: has(self.secretRef)
                  type: object
                  x-kubernetes-validations:
                  - message: 'each source names exactly one of aws, azure, gce, hcloud,
                      hrobot, kubevirt, lease, libvirt, oci, openstack, proxmox, redfish,
                      talos, vsphere and webhook, as in {lease: {}}'
                    rule: '[has(self.aws), has(self.azure), has(self.gce), has(self.hcloud),
                      has(self.hrobot), has(self.kubevirt), has(self.lease), has(self.libvirt),
                      has(self.oci), has(self.openstack), has(self.proxmox), has(self.redfish),
                      has(self.talos), has(self.vsphere), has(self.webhook)].exists_one(set,
                      set)'
                  - message: matchBy is for cloud and hypervisor sources; leave it
                      out with lease, redfish and talos
                    rule: '!(has(self.lease) || has(self.redfish) || has(self.talos))
                      || !has(self.matchBy) || size(self.matchBy) == 0'
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: lease can be among the sources only once
                  rule: size(self.filter(s, has(s.lease))) <= 1
              stoppedMachines:
                default: Keep
                description: |-
                  stoppedMachines is Delete if a machine that is fully powered off counts as
                  absent, as in a spot pool. With Failover its Node stays, and gets the out-of-service
                  taint, so that its pods and volumes move. A paused, suspended or stopping one is always kept.
                enum:
                - Keep
                - Delete
                - Failover
                type: string
              witnesses:
                default: Required
                description: |-
                  witnesses is Required if absence counts only from a source that also finds a
                  Ready Node. Optional suits a pool that scales to zero.
                enum:
                - Required
                - Optional
                type: string
            required:
            - nodeSelector
            - sources
            type: object
            x-kubernetes-validations:
            - fieldPath: .fastTrack.notReadyFor
              message: must not be slower than the policy's own notReadyFor
              rule: '!has(self.fastTrack) || !has(self.fastTrack.notReadyFor) || !self.fastTrack.notReadyFor.matches(''^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$'')
                || !self.notReadyFor.matches(''^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$'')
                || duration(self.fastTrack.notReadyFor) <= duration(self.notReadyFor)'
            - fieldPath: .fastTrack.graceWindow
              message: must not be slower than the policy's own graceWindow
              rule: '!has(self.fastTrack) || !has(self.fastTrack.graceWindow) || !self.fastTrack.graceWindow.matches(''^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$'')
                || !self.graceWindow.matches(''^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$'')
                || duration(self.fastTrack.graceWindow) <= duration(self.graceWindow)'
          status:
            description: status says whether the policy can do its work.
            properties:
              conditions:
                description: |-
                  conditions are Ready, which is the summary, SourcesTrusted, SourcesAnswering and MemoryIntact.
                  A policy with notify also has Notifying, and one that is paused has Paused.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              covered:
                description: covered is how many of those Nodes a source owns, as
                  in 8/9.
                type: string
              deleted:
                description: deleted is how many Nodes the policy deleted, among the
                  records that are still kept.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              failedOver:
                description: failedOver is how many Nodes are in the phase FailedOver.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              held:
                description: held is how many Nodes are in the phase Held.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              identified:
                description: identified is how many of those Nodes have a remembered
                  machine.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              mode:
                description: 'mode is the mode in force: spec.mode, or DryRun while
                  the policy is paused or the operator runs with --dry-run.'
                enum:
                - DryRun
                - Manual
                - Automatic
                type: string
              nodes:
                description: nodes is how many Nodes the policy governs.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              notReady:
                description: notReady is how many of those Nodes are NotReady.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              notifiedUntil:
                description: notifiedUntil is the time up to which the receiver has
                  been told of all that needs a person. After a restart, the operator
                  sends what came later.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              waiting:
                description: waiting is how many of those need a person, and since
                  when, as in "30 since 2030-01-31T18:00:00Z".
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
