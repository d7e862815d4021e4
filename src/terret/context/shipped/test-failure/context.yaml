name: test-failure
version: 1
description: The latest failed tests, with their code and what changed.
activation: on-failure
inputs: {path: optional, base: optional}
output:
  - {collector: test-summary, share: 3}
  - {collector: source-excerpt, share: 5}
  - {collector: repo-map, share: 1}
  - {collector: changed-symbols, share: 1}
limits: {maxTokens: 4000, maxFiles: 8, maxExcerpts: 8}
