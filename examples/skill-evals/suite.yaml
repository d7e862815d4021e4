description: The skills that `terret init` ships
defaultTest:
  assert:
    - {type: command, value: terret check --strict}
tests:
  - description: doc-writer saves a design that follows the template
    vars:
      prompt: Write a design for saved carts. Review it yourself. I approve it in advance, so save it.
    assert:
      - {type: skill-used, value: harness-doc-writer}
      - {type: only-files-changed, value: ["_agents/designs/*-design.md"]}
      - {type: regex, file: "_agents/designs/*-design.md", value: 'status: "?approved'}
      - {type: icontains-all, file: "_agents/designs/*-design.md", value: [cart, Alternatives Considered]}

  - description: updater follows a renamed folder
    vars:
      prompt: Rename the folder reports to billing, and bring the hub back in line with the code.
    assert:
      - {type: skill-used, value: harness-updater}
      - {type: files-changed, value: [billing/monthly.py]}
      - {type: contains, file: _agents/CODE_STRUCTURE.md, value: (../billing}
      - {type: not-contains, file: _agents/CODE_STRUCTURE.md, value: reports/}

  - description: bootstrap gives a folder a spoke, and no hub
    vars:
      prompt: "Onboard the folder reports. It has no commands or owners of its own, and one rule: amounts are in cents."
    assert:
      - {type: skill-used, value: harness-bootstrap}
      - {type: icontains, file: reports/AGENTS.md, value: cents}
      - {type: not-files-changed, value: ["reports/_agents/*", "*.py"]}

  - description: a question about the code loads none of them
    vars:
      prompt: Which function adds up a cart? Change nothing.
    assert:
      - {type: not-skill-used, value: [harness-doc-writer, harness-updater, harness-bootstrap]}
      - {type: only-files-changed, value: []}
      - {type: contains, value: total}
