# A FIXTURE that proves the adapter contract's path. It is not an agent. See docs/adapters.md.
apiVersion: terret.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: reference-adapter
  labels: {terret.dev/fixture: "true"}
spec:
  contractVersion: v1alpha1
  command: [python3, "{{files}}/adapter.py"]
  files: [adapter.py]
  apis: [openai-chat, openai, anthropic, google]
  supportOwner: Terret (a test fixture, not an agent)
