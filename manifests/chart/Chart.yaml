apiVersion: v2
name: chandler
description: A Kubernetes aggregated API server that answers what you can install, with plain kubectl
type: application
version: 0.1.0
appVersion: 0.1.0
