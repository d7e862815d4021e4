"""`terret compile`."""

from dataclasses import asdict
from pathlib import Path

import click

from terret.cli.output import json_option, print_json, say


@click.command("compile")
@click.argument("file", type=click.Path(path_type=Path))
@json_option
@click.pass_context
def command(context: click.Context, file: Path, as_json: bool) -> None:
    """Check a .harness file, and list its errors and warnings."""
    from terret.language.compiler import compile_file

    compilation = compile_file(file, source_root=file.parent)
    ok = compilation.bundle is not None
    if as_json:
        print_json({"ok": ok, "diagnostics": [{"file": str(file), **asdict(d)} for d in compilation.diagnostics]})
    else:
        for diagnostic in compilation.diagnostics:
            say(diagnostic.describe(str(file)))
        say(f"{file} compiles." if ok else f"{file} does not compile.")
    context.exit(0 if ok else 1)
