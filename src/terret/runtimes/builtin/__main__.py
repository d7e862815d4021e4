"""`python -m terret.runtimes.builtin [--warm API]`. `--warm` imports what a run on that API needs, and exits."""

import gc
import os
import sys

from terret.base.errors import TerretError
from terret.base.slow_imports import deferred_validators
from terret.runtimes.builtin.settings import APIS, Settings, take_settings


def main(arguments: list[str]) -> None:
    warm = len(arguments) == 2 and arguments[0] == "--warm" and arguments[1] in APIS
    if arguments and not warm:
        raise TerretError("usage", "Unknown arguments.", f"The only option is --warm {'|'.join(APIS)}.")
    settings = Settings("http://127.0.0.1", "none", arguments[1], "none") if warm else take_settings(os.environ)
    command_environment = dict(os.environ)
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")

    # Imports make many objects and almost no garbage, so collecting during them only costs time.
    gc.disable()
    import asyncio

    with deferred_validators():
        from terret.runtimes.builtin.providers import connect
        from terret.runtimes.builtin.server import serve

        model = connect(settings)
    gc.freeze()
    gc.enable()
    if not warm:
        asyncio.new_event_loop().run_until_complete(serve(model, settings.tools, command_environment))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except TerretError as error:
        print(error.message, error.next, file=sys.stderr)
        sys.exit(error.exit_code)
    # All is saved by now. A normal exit would wait for tool threads and take the SDK's modules apart.
    os._exit(0)
