apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service_account.yaml
  - cluster_role.yaml
  - role.yaml
  - metrics.yaml
  - restore.yaml
  - kept_leases.yaml
  - kept_leases_policy.yaml
  - aggregate_to_view.yaml
  - viewer.yaml
  - approver.yaml
  - own_name_policy.yaml
  - own_name_binding.yaml
