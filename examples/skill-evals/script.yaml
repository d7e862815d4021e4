# A model that knows nothing. It opens a skill only if its description fits, and takes a step only if the skill says to.
rules:
  - when: {step: 0, last: Write a design for, contains: Use when asked for a design}
    shell: cat _agents/_harness/skills/harness-doc-writer/SKILL.md
  - when: {step: 1, last: 'set `status: "approved"`, save it under the name that the guide gives'}
    shell: |
      guide=.$(sed -n 's/.*\[the design guide\](\([^)]*\)).*/\1/p' _agents/_harness/skills/harness-doc-writer/SKILL.md)
      sed -n '/^```markdown/,/^```$/p' "$guide" | sed -e '/^```/d' -e 's/"draft"/"approved"/' -e 's/NAME/Saved carts/' \
        -e 's/YYYY-MM-DD-name/2030-01-02-saved-carts/' -e 's/YYYY-MM-DD/2030-01-02/' \
        > _agents/designs/2030-01-02-saved-carts-design.md

  - when: {step: 0, last: Rename the folder, contains: "Use after folders, commands or dependencies change"}
    shell: mv reports billing && cat _agents/_harness/skills/harness-updater/SKILL.md
  - when: {step: 1, last: "Run `terret check --fix`, and mend what it still reports"}
    shell: terret check --fix; sed -i 's/reports/billing/g' _agents/CODE_STRUCTURE.md

  - when: {step: 0, last: Onboard the folder, contains: to onboard a folder}
    shell: cat _agents/_harness/skills/harness-bootstrap/SKILL.md
  - when: {step: 1, last: "gets a spoke: `terret init HUB --spoke DIR`"}
    shell: terret init . --spoke reports && echo '- Amounts are in cents.' >> reports/AGENTS.md

  - when: {step: 0, last: Which function}
    say: "`total`, in shop/cart.py."
  - say: Done.
