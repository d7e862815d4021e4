- id: terret-check
  name: terret check
  description: Find broken links, stale names and other faults in agents' rules, skills and hubs.
  entry: terret check
  language: python
  # Moving or deleting any file can break the rules, and pre-commit passes no deleted file.
  always_run: true
  pass_filenames: false
