"""A project's own collector: a command that the user has approved."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import time
from typing import IO, cast

from terret.base.errors import RefusedError
from terret.context.gathering import Gathering
from terret.context.sections import Item, Section, clean

_MAX_OUTPUT_BYTES = 1024 * 1024


def collect(gathering: Gathering, name: str, command: str) -> Section:
    """The inputs reach the command as variables, so that no text of a query becomes shell code."""
    inputs = gathering.inputs
    env = os.environ | {
        "TERRET_QUERY": inputs.query,
        "TERRET_PATHS": "\n".join(spot.path or "." for spot in inputs.paths),
        "TERRET_TASK": inputs.task or "",
        "TERRET_BASE": inputs.base or "",
        # A cache written into the context's folder would end its approval.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    seconds = gathering.limits["maxCommandSeconds"]
    with subprocess.Popen(
        ["/bin/sh", "-c", command],
        cwd=gathering.repository.root,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            output, errors = _communicate(process, time.monotonic() + seconds)
            problem = process.returncode and f"exited with {process.returncode}: {clean(errors[-400:].strip())}"
        except subprocess.TimeoutExpired:
            problem = f"took more than {seconds} seconds"
        except OverflowError:
            problem = f"printed more than {_MAX_OUTPUT_BYTES:,} bytes"
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if problem:
        advice = f"Try the command by hand, and correct it in {gathering.definition.folder}/context.yaml."
        raise RefusedError("collector-failed", f"The collector {name} {problem.rstrip(': ')}.", advice)
    return Section(name, name.replace("-", " ").capitalize(), _items(output))


def _communicate(process: "subprocess.Popen[bytes]", deadline: float) -> tuple[str, str]:
    """Like `Popen.communicate`, which would read without end."""
    read = {cast(IO[bytes], pipe).fileno(): b"" for pipe in (process.stdout, process.stderr)}
    with selectors.DefaultSelector() as selector:
        for descriptor in read:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(process.args, 0)
            for key, _ in selector.select(left):
                if not (chunk := os.read(key.fd, 65536)):
                    selector.unregister(key.fd)
                read[key.fd] += chunk
                if len(read[key.fd]) > _MAX_OUTPUT_BYTES:
                    raise OverflowError
    process.wait(max(0.1, deadline - time.monotonic()))
    output, errors = (data.decode(errors="replace") for data in read.values())
    return output, errors


def _items(output: str) -> list[Item]:
    """A JSON list of objects that each have a `summary` gives one item for each. Anything else is one block of text."""
    with contextlib.suppress(ValueError, RecursionError):
        rows = json.loads(output, parse_constant=str)
        if isinstance(rows, list) and all(isinstance(row, dict) and "summary" in row for row in rows):
            texts = [str(row.pop("text", "")) for row in rows]
            return [
                Item(str(row.pop("summary")), row, tuple(text.splitlines())).cleaned()
                for row, text in zip(rows, texts, strict=True)
            ]
    return [Item("Output", lines=tuple(output.rstrip().split("\n")))] if output.strip() else []
