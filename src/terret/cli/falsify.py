"""`terret falsify`."""

from pathlib import Path
from typing import Any

import click

from terret.base.errors import TerretError
from terret.cli import suggestions
from terret.cli.output import json_option, note, print_json
from terret.cli.running import cancel_on_signals


@click.command("falsify", context_settings={"allow_interspersed_args": False})
@click.argument("test_command", nargs=-1, required=True, metavar="-- TEST_CMD...", shell_complete=suggestions.files)
@click.option("--base", metavar="REV", help="Where the change began. Default: the merge base with the default branch.")
@click.option("--allow-load-errors", is_flag=True, help="Count an import or build error on the base as red.")
@click.option("--as-test", multiple=True, metavar="GLOB", help="Treat these paths as tests. Repeatable.")
@click.option("--as-source", multiple=True, metavar="GLOB", help="Treat these paths as source. Repeatable.")
@click.option("--timeout", type=click.IntRange(1), metavar="SECONDS", help="For each side. Default 1800.")
@click.option("--no-sandbox", is_flag=True, help="Run the tests with your own rights, still on copies.")
@json_option
def command(
    test_command: tuple[str, ...],
    base: str | None,
    timeout: int | None,
    no_sandbox: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Show that changed tests fail without the change and pass with it.

    The command runs twice, on copies: on the base's source with your tests, and on your files as they are.
    """
    from terret.base.git import find_repository
    from terret.cli.falsify_text import print_report
    from terret.reviews.falsify.bench import DEFAULT_TIMEOUT_SECONDS, open_bench
    from terret.reviews.falsify.check import falsify, find_base

    commit = find_base(find_repository(Path.cwd()).root, base)
    is_shell_line = len(test_command) == 1 and " " in test_command[0] and not Path(test_command[0]).exists()
    argv = ["/bin/sh", "-c", *test_command] if is_shell_line else test_command
    note(f"Comparing with {commit[:12]}…")
    seconds = timeout or DEFAULT_TIMEOUT_SECONDS
    with cancel_on_signals() as cancel:
        try:
            with open_bench(Path.cwd(), sandboxed=not no_sandbox, timeout=seconds, cancel=cancel) as bench:
                report = falsify(bench, bench.trees.at(commit), bench.trees.start, argv, **options)
        except TerretError:
            if cancel.is_set():
                raise click.Abort from None
            raise
    if as_json:
        print_json({"base": commit, "command": test_command, "sandboxed": not no_sandbox, **report.to_json()})
    else:
        print_report(report)
    return 0 if report.ok else 1
