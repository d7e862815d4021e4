name: implementation-context
version: 1
description: The files, code and tests that a change is likely to need.
activation: session-start
inputs: {query: required, path: optional, task: optional}
output:
  - {collector: task-state, share: 3}
  - {collector: repo-map, share: 6}
  - {collector: source-excerpt, share: 6}
  - {collector: project-context, share: 1}
limits: {maxTokens: 4000, maxFiles: 20, maxSymbols: 4, maxRuleLines: 0}
