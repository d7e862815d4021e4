name: architecture-investigation
version: 1
description: How the parts that bear on a question are laid out and joined.
activation: on-demand
inputs: {query: optional, path: optional}
output:
  - {collector: project-context, share: 2}
  - {collector: repo-map, share: 5}
  - {collector: dependency-impact, share: 2}
  - {collector: source-excerpt, share: 4}
limits: {maxTokens: 6000, maxFiles: 30, maxSymbols: 10, maxExcerpts: 5, maxRuleLines: 0}
