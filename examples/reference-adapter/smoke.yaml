# A FIXTURE: one run on the reference adapter. Apply runtime.yaml and approve it first. See docs/adapters.md.
apiVersion: terret.dev/v1alpha1
kind: Policy
metadata:
  name: reference-policy
  labels: {terret.dev/fixture: "true"}
spec:
  runtimes: [{name: reference-adapter}]
---
apiVersion: terret.dev/v1alpha1
kind: Agent
metadata:
  name: reference-agent
  labels: {terret.dev/fixture: "true"}
spec:
  policyRef: reference-policy
  runtimeRef: reference-adapter
  model: script:model.yaml
---
apiVersion: terret.dev/v1alpha1
kind: AgentRun
metadata:
  name: reference-smoke
  labels: {terret.dev/fixture: "true"}
spec:
  agentRef: reference-agent
  task: Prove the path from a manifest to a receipt.
