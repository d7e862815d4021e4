"""The `terret` command. A subcommand's module loads only when it is used."""

import atexit
import gc
import importlib
import os
import sys

import click

from terret.base.errors import TerretError, error_json, system_error
from terret.cli.output import note, print_json

# Each name is a module of this package that defines `command`.
_SECTIONS = {
    "Run an agent": ("run", "chat", "runs", "runtime"),
    "Keep agents running": ("studio", "serve", "resource", "controller", "cluster", "memory"),
    "Tools for agents": ("job", "context", "task", "mcp", "browser", "grant"),
    "Design and review": ("doc", "review", "falsify", "rules"),
    "Measure a harness": ("compare", "suite", "eval", "improve"),
    "Keep the harness": ("init", "hub", "check", "skill", "sync", "compile", "approve"),
    "Set up": ("config", "doctor", "gc", "completion"),
}
_HIDDEN = ("hook",)
_FIRST_STEPS = (
    ("terret doctor", "See what this machine can do, and what is missing."),
    ("terret init", "Write the repository's rules, for every agent."),
    ('terret run "TASK"', "Have an agent do a task on a sandboxed copy."),
    ("terret runs apply ID", "Take its patch, once you have read it."),
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (*self.list_commands(ctx), *_HIDDEN):
            return None
        command: click.Command = importlib.import_module(f"terret.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """click looks for a near name only among loaded commands, and not inside groups."""
        try:
            return super().resolve_command(ctx, args)
        except click.exceptions.NoSuchCommand as error:
            typed, names = error.command_name, self.list_commands(ctx)
            groups = [name for name in names if typed in getattr(self.get_command(ctx, name), "commands", ())]
            if groups:
                ctx.fail(f"{error.message} Did you mean {' or '.join(f'`terret {g} {typed}`' for g in groups)}?")
            raise click.exceptions.NoSuchCommand(typed, possibilities=names, ctx=ctx) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Names alone, so that all fit one screen and none is imported."""
        with formatter.section("Start with"):
            formatter.write_dl(_FIRST_STEPS)
        with formatter.section("Commands"):
            formatter.write_dl([(purpose, ", ".join(names)) for purpose, names in _SECTIONS.items()])
        formatter.write("\n`terret COMMAND -h` explains a command. `terret --version` gives the version.\n")


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="terret")
def terret() -> None:
    """Run any coding agent on your repository's harness, and prove what ran."""


def main() -> None:
    # A short command would spend a tenth of its time looking for garbage among modules, most of it on the way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if "_TERRET_COMPLETE" in os.environ:
        from terret.cli.completion import complete_joined_values

        complete_joined_values()
    try:
        sys.exit(terret.main(prog_name="terret", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        _fail(
            TerretError("usage", error.format_message(), f"See `{context.command_path if context else 'terret'} -h`.")
        )
    except click.Abort:
        sys.exit(130)
    except TerretError as error:
        _fail(error)
    except OSError as error:
        _fail(system_error(error))


def _fail(error: TerretError) -> None:
    own_arguments = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "--json" in own_arguments:
        print_json({"error": error_json(error)})
    else:
        note(f"Error: {error.message}\nNext: {error.next}")
    sys.exit(error.exit_code)
