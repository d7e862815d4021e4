name: change-review
version: 1
description: The diff, the symbols that it changes, and what depends on them.
activation: on-demand
inputs: {path: optional, task: optional, base: optional}
output:
  - {collector: task-state, share: 1}
  - {collector: changed-symbols, share: 2}
  - {collector: git-diff-context, share: 10}
  - {collector: dependency-impact, share: 2}
  - {collector: project-context, share: 1}
limits: {maxTokens: 8000, maxFiles: 50}
