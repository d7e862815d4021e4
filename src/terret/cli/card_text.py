"""Cards and grants as a person reads them. What a model or a page wrote is shown with its control characters."""

from terret.cli.output import one_line
from terret.control.cards import Card
from terret.control.grants import Grant


def permission_text(asked: Card | Grant) -> str:
    """Made of what is granted alone, and of nobody's description of it."""
    site, subject = asked.origin or "any site", one_line(asked.subject)
    return {
        "act": f"act on {site}",
        "enrol": f"use the tools of {site}",
        "cookie": f"read the value of the cookie {subject} of {site}",
        "script": f"run the script {subject}",
    }[asked.kind]


def card_text(card: Card) -> str:
    lines = [f"Card {card.id}: the browser of {card.holder} asks to {permission_text(card)}."]
    lines += [f"  {one_line(card.summary)}"] * bool(card.summary)
    lines += [f"  | {one_line(line)}" for line in card.detail.split("\n") if card.detail]
    return "\n".join(lines)


def grant_text(grant: Grant) -> str:
    who = f"task {grant.task}" if grant.project else grant.task or "any agent"
    return f"{grant.id}  {who} may {permission_text(grant)}, until {grant.to_json()['expiresAt']}"
