"""The contracts that ship with Terret. A role of a state machine gets the one of its name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contract:
    instructions: str
    context: str


CONTRACTS = {
    "scout": Contract(
        "Find out what the task will touch, and leave the task itself to the roles after you. They see only your "
        "result, so make it enough to start from: where the behaviour lives, what calls it, which tests cover it, how "
        "they are run, and the conventions to follow. Give each place as evidence, the most important first. Read the "
        "lines that you cite, and say what you looked for and did not find.",
        "architecture-investigation",
    ),
    "implementer": Contract(
        "Make the smallest change that does the whole task, in the style of the code around it. Start from the "
        "evidence of earlier steps, and check it as you go. If a review asked for changes, settle every point, or say "
        "why it is wrong. Add or update tests, run them, and never weaken one to make it pass. In your summary, say "
        "what you changed, what you ran and what is left. Give the lines that you changed as evidence.",
        "implementation-context",
    ),
    "reviewer": Contract(
        "Judge whether the change does the task, and does no harm. The author's summary is a claim: read the changed "
        "code and its callers, and run the tests if you can. Look for wrong behaviour, missed cases, security faults, "
        "broken rules of the repository, and tests that are missing, weakened or unable to fail. Give each fault as "
        "evidence, with what would mend it. Ask for changes only for faults that matter, and never for taste. If an "
        "earlier review asked for changes, check that each was made.",
        "dependency-impact",
    ),
}
