name: build-failure
version: 1
description: The errors of the latest build or check, with the code at each.
activation: on-failure
inputs: {path: optional, base: optional}
output:
  - {collector: build-summary, share: 4}
  - {collector: source-excerpt, share: 4}
  - {collector: changed-symbols, share: 1}
limits: {maxTokens: 4000, maxExcerpts: 8, maxSourceExcerptLines: 20}
