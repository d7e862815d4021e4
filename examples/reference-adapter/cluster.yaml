# A FIXTURE: one run on the reference adapter, which proves an installation with no provider key.
# Replace ADAPTER_IMAGE with the pinned image of this folder's Containerfile. See docs/kubernetes.md.
apiVersion: terret.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: reference-adapter
  labels: {terret.dev/fixture: "true"}
spec:
  image: ADAPTER_IMAGE
  contractVersion: v1alpha1
  supportOwner: Terret (a test fixture, not an agent)
---
apiVersion: terret.dev/v1alpha1
kind: Policy
metadata:
  name: reference-policy
  labels: {terret.dev/fixture: "true"}
spec:
  runtimes: [{name: reference-adapter}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: reference-model
  labels: {terret.dev/fixture: "true"}
data:
  # Every run names a model. The reference adapter never calls this one.
  model.yaml: "rules: [{error: 500}]"
---
apiVersion: terret.dev/v1alpha1
kind: Agent
metadata:
  name: reference-agent
  labels: {terret.dev/fixture: "true"}
spec:
  policyRef: reference-policy
  runtimeRef: reference-adapter
  model: script:reference-model/model.yaml
---
apiVersion: terret.dev/v1alpha1
kind: AgentRun
metadata:
  name: reference-smoke
  labels: {terret.dev/fixture: "true"}
spec:
  agentRef: reference-agent
  task: Prove the path from a manifest to a receipt.
