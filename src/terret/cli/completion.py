"""`terret completion`."""

import click
from click.shell_completion import get_completion_class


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
