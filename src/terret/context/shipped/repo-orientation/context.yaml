name: repo-orientation
version: 1
description: What the project is, how it is laid out, and where to start.
activation: session-start
inputs: {path: optional}
output:
  - {collector: project-context, share: 4}
  - {collector: repo-map, share: 5}
  - {collector: task-state, share: 1}
  - {collector: active-capabilities, share: 1}
limits: {maxTokens: 3000, maxFiles: 30}
