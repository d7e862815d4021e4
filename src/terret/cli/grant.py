"""`terret grant`."""

import re
from pathlib import Path

import click

from terret.base.errors import RefusedError, TerretError
from terret.cli import suggestions
from terret.cli.card_text import card_text, grant_text, permission_text
from terret.cli.output import confirm, json_option, note, print_json, say, yes_option
from terret.control import cards, grants
from terret.control.durations import DURATION, seconds

_CARD = re.compile(r"c-[0-9a-f]+")


@click.group("grant")
def command() -> None:
    """Let agents' browsers act on a site, and take it back."""


@command.command("add")
@click.argument("target", metavar="[ORIGIN | CARD]", required=False)
@click.option(
    "--task",
    metavar="ID",
    help="Only for runs of this task. Without an origin, on any site.",
    shell_complete=suggestions.tasks,
)
@click.option("--for", "duration", default="1h", metavar="TIME", help="Such as 10m, 8h or 7d. Default 1h, at most 30d.")
@click.option("--enrol", is_flag=True, help="Also let it see and call the site's own tools (WebMCP).")
@yes_option
@json_option
def add(target: str | None, task: str | None, duration: str, enrol: bool, yes: bool, as_json: bool) -> None:
    """Grant an origin or a task, or allow what a card asks for.

    A script, or the value of a cookie, is allowed through its card alone.
    """
    length = _seconds(duration)
    if target and _CARD.fullmatch(target):
        if task or enrol:
            raise TerretError("usage", "A card says what is granted.", "Leave out --task and --enrol.")
        note(card_text(card := cards.require_card(target)))
        if card.kind in ("script", "cookie") and not confirm("Allow it?", yes=yes):
            raise RefusedError("not-confirmed", "Nothing was granted.", f"To deny it: terret grant revoke {card.id}")
        added = [cards.allow_card(target, seconds=length)]
    else:
        task, project = _task(task) if task else (None, None)
        kinds = ["enrol", "act"] if enrol else ["act"]
        added = [grants.add_grant(kind, target, task=task, project=project, seconds=length) for kind in kinds]
    if as_json:
        print_json({"grants": [grant.to_json() for grant in added]})
    else:
        say("\n".join(map(grant_text, added)))


@command.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the grants in force, and the cards without an answer."""
    granted, pending = grants.list_grants(), cards.pending_cards()
    if as_json:
        print_json({"grants": [one.to_json() for one in granted], "cards": [one.to_json() for one in pending]})
        return
    say("\n".join(map(grant_text, granted)) or "No grant is in force.")
    for card in pending:
        say(f"{card.id}  {card.holder} {'asks' if card.state == 'waiting' else 'asked'} to {permission_text(card)}")
    if pending:
        note("Allow a card with `terret grant add CARD`, or deny it with `terret grant revoke CARD`.")


@command.command("revoke")
@click.argument("ids", metavar="[GRANT | CARD]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Revoke every grant and deny every card.")
@json_option
def revoke(ids: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Take grants back at once, or deny cards."""
    if bool(ids) == everything:
        raise TerretError("usage", "Name what to revoke, or pass --all.", "See `terret grant list`.")
    if everything:
        ids = (*(one.id for one in grants.list_grants()), *(one.id for one in cards.pending_cards()))
    asked = [cards.require_card(one).id for one in dict.fromkeys(ids) if _CARD.fullmatch(one)]
    revoked = [grant.id for grant in grants.revoke_grants([one for one in ids if one not in asked])]
    denied = [cards.deny_card(one).id for one in asked]
    if as_json:
        print_json({"revoked": revoked, "denied": denied})
    else:
        say("\n".join([*(f"Revoked {one}." for one in revoked), *(f"Denied {one}." for one in denied)]) or "Nothing.")


def _seconds(duration: str) -> float:
    if days := re.fullmatch(r"([0-9]{1,9})d", duration):
        return int(days[1]) * 24 * 3600
    if not re.fullmatch(DURATION, duration):
        raise TerretError("bad-duration", f"{duration!r} is not a length of time.", "Write it like 10m, 8h or 7d.")
    return seconds(duration) or 0


def _task(task_id: str) -> tuple[str, str]:
    """Two repositories may have a task of the same id, so the grant names this one."""
    from terret.base.git import find_repository
    from terret.tasks.project import open_tasks

    repository = find_repository(Path.cwd())
    with open_tasks(repository) as graph:
        return graph.get(task_id).id, str(repository.main_root)
