# The chart's values. "make generate-chart" adds the definition "policy" from the CRD, and writes values.schema.json.
# It also closes every object that lists properties, so that a misspelt key is refused.
$schema: http://json-schema.org/draft-07/schema#
type: object
definitions:
  switch:
    type: object
    properties:
      enabled: {type: boolean}
  strings: {type: object, additionalProperties: {type: string}}
  objects: {type: array, items: {type: object}}
  port: {type: integer, minimum: 1, maximum: 65535}
  # The container is not root.
  hostPort: {type: integer, minimum: 1024, maximum: 65535}
properties:
  # Helm sets this in a subchart.
  global: {type: object}
  image:
    type: object
    required: [repository]
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: string}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: {$ref: "#/definitions/objects"}
  policies:
    type: object
    propertyNames: {pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"}
    additionalProperties: {$ref: "#/definitions/policy"}
  dryRun: {type: boolean}
  restore: {$ref: "#/definitions/switch"}
  keptLeases: {$ref: "#/definitions/switch"}
  localClaims: {$ref: "#/definitions/switch"}
  shield:
    type: object
    properties:
      optedOut: {type: boolean}
      cloudControllers: {type: boolean}
      extraUsers: {type: array, items: {type: string, minLength: 1}}
  talos: {$ref: "#/definitions/switch"}
  grafana: {$ref: "#/definitions/switch"}
  hostNetwork:
    type: object
    properties:
      enabled: {type: boolean}
      metricsPort: {$ref: "#/definitions/hostPort"}
      healthPort: {$ref: "#/definitions/hostPort"}
  apiServer:
    type: object
    properties:
      host: {type: string, pattern: "^([A-Za-z0-9.-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$"}
      port: {$ref: "#/definitions/port"}
  prometheus:
    type: object
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/definitions/strings"}
      # The chart adds the anchor, and Prometheus would take braces for a template.
      runbookURL: {type: string, pattern: "^[^#{} ]*$"}
      tlsConfig: {type: object}
  crds:
    type: object
    properties:
      upgrade: {type: boolean}
  uninstallHook:
    type: object
    properties:
      always: {type: boolean}
  replicas: {type: integer, minimum: 0}
  resources:
    type: object
    properties:
      requests: {type: object}
      limits: {type: object}
  priorityClassName: {type: string}
  dnsPolicy: {enum: [Default, ClusterFirst, ClusterFirstWithHostNet]}
  nodeSelector: {$ref: "#/definitions/strings"}
  affinity: {type: object}
  serviceAccount:
    type: object
    properties:
      annotations: {$ref: "#/definitions/strings"}
  podLabels: {$ref: "#/definitions/strings"}
  podAnnotations: {$ref: "#/definitions/strings"}
  extraArgs: {type: array, items: {type: string}}
  extraEnv: {$ref: "#/definitions/objects"}
  extraTolerations: {$ref: "#/definitions/objects"}
  extraVolumes: {$ref: "#/definitions/objects"}
  extraVolumeMounts: {$ref: "#/definitions/objects"}
