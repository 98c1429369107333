# Some clusters admit system-cluster-critical only under a quota. This is the highest value below it.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: node-cleanup
value: 1000000000
description: node-cleanup must find room when many Nodes are gone.
