apiVersion: v2
name: node-cleanup
description: Removes the Node objects of machines that no longer exist
type: application
# "make dist" sets both versions.
version: 0.0.0-dev
appVersion: dev
# The CRDs validate labels with CEL's format library.
kubeVersion: ">=1.32.0-0"
