# An overlay's namePrefix or nameSuffix renames the Secret. This tells kustomize that the ServiceMonitor refers to it.
nameReference:
  - kind: Secret
    fieldSpecs:
      - {group: monitoring.coreos.com, kind: ServiceMonitor, path: spec/endpoints/authorization/credentials/name}
