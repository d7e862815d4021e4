# A FIXTURE that proves the session contract's path. It is not an agent. See docs/chat.md.
apiVersion: terret.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: reference-session-adapter
  labels: {terret.dev/fixture: "true"}
spec:
  contractVersion: v1alpha2
  session: {protocol: openai-chat, port: 8080}
  command: [python3, "{{files}}/adapter.py"]
  files: [adapter.py]
  apis: [openai-chat, openai, anthropic, google]
  supportOwner: Terret (a test fixture, not an agent)
