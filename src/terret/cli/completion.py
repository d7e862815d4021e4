"""`terret completion`."""

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
    add_completion_class,
    get_completion_class,
)


class _Bash(BashComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        """bash splits `--runtime=cl` into three words."""
        return super().get_completions([word for word in args if word != "="], incomplete)


class _WholeWord(ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        """zsh and fish replace all of `--runtime=cl`, so an offer must repeat the option."""
        items = super().get_completions(args, incomplete)
        option, equals, _ = incomplete.partition("=")
        if not (equals and option.startswith("--")):
            return items
        return [CompletionItem(f"{option}={item.value}", help=item.help) for item in items if item.type == "plain"]


class _Zsh(_WholeWord, ZshComplete):
    pass


class _Fish(_WholeWord, FishComplete):
    pass


def complete_joined_values() -> None:
    """Makes Tab work after `--option=`, where click's own zsh script would delete the option."""
    for shell in (_Bash, _Zsh, _Fish):
        add_completion_class(shell)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags, IDs and names at Tab.

    \b
    In ~/.bashrc:                   eval "$(terret completion bash)"
    In ~/.zshrc, after compinit:    eval "$(terret completion zsh)"
    In ~/.config/fish/config.fish:  terret completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion is not None
    click.echo(completion(context.find_root().command, {}, "terret", "_TERRET_COMPLETE").source())
