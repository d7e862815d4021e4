"""Homes and repositories as a release left them, with what that release printed about them.

    python -m tests.compatibility.stored NAME JOURNEY [--terret COMMAND]

saves a new one. One that is committed never changes.
"""

import argparse
import contextlib
import importlib
import json
import tarfile
from pathlib import Path

from terret.base.files import remove_tree
from terret.base.locks import locked
from tests.compatibility.journey import Journey
from tests.support.user import TERRET, User

FIXTURES = Path(__file__).with_name("stored")
_PLACE = Path("/tmp/terret-stored")
"""Stores hold absolute paths and digests of them, so a fixture opens only where it was made."""
_NOTES = "fixture.json"


@contextlib.contextmanager
def _new_user():
    with locked(_PLACE.with_suffix(".lock")):
        remove_tree(_PLACE)
        _PLACE.mkdir(mode=0o700)
        try:
            yield User(_PLACE)
        finally:
            remove_tree(_PLACE)


@contextlib.contextmanager
def opened(fixture):
    """Yields the journey so far, the module that goes on with it, and each reading command with its document."""
    with _new_user() as user:
        user.run("tar", "-x", "--no-same-owner", "-f", fixture)
        notes = json.loads((_PLACE / _NOTES).read_text())
        yield Journey(user, notes["names"]), _module(notes["journey"]), notes["printed"]


def _module(name):
    return importlib.import_module(f"tests.compatibility.{name}")


def _anonymous(member):
    member.uname = member.gname = ""
    return member


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name")
    parser.add_argument("journey", help="a module of this package that has `store` and `finish`")
    parser.add_argument("--terret", default=TERRET)
    arguments = parser.parse_args()
    with _new_user() as user:
        user.launcher = [arguments.terret]
        reads = _module(arguments.journey).store(terret := Journey(user))
        for command in reads:
            terret(*command, code=None)
        notes = {"journey": arguments.journey, "names": terret.names, "printed": terret.printed[-len(reads) :]}
        (_PLACE / _NOTES).write_text(json.dumps(notes, indent=1))
        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(FIXTURES / f"{arguments.name}.tar.gz", "x:gz") as archive:
            archive.add(_PLACE, ".", filter=_anonymous)


if __name__ == "__main__":
    main()
