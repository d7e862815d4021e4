name: dependency-impact
version: 1
description: The files and tests that depend on the given or changed files.
activation: on-demand
inputs: {path: optional, query: optional, base: optional}
output:
  - {collector: dependency-impact, share: 1}
limits: {maxTokens: 3000, maxFiles: 80}
