# A scripted model. Its later answers depend on what the tests really print in the sandbox.
rules:
  - when: {step: 0}
    shell: python3 -m unittest
  - when: {step: 1, last: "FAIL: test_no_cent_is_lost"}
    shell: cat bills.py
  - when: {step: 2}
    write:
      path: bills.py
      content: |
        def split(cents: int, people: int) -> list[int]:
            """Splits a bill into shares that differ by at most one cent, the larger ones first."""
            share, rest = divmod(cents, people)
            return [share + 1] * rest + [share] * (people - rest)
  - when: {step: 3}
    shell: python3 -m unittest
  - when: {step: 4, last: "OK"}
    say: "`split` dropped the remainder of the division. It now hands those cents to the first people, and the tests pass."
