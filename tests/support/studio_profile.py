"""A Terret home worth looking at: 5 agents, 60 runs, 50 patches, tasks, skills, runtimes and a comparison.

    python -m tests.support.studio_profile FOLDER [--out DIR] [--only LOOK] [ADDRESS...]

With no address it serves the studio on that profile. Otherwise it saves a screenshot of each, such as `/runs/{fix}`,
and prints the page's faults.
"""

import argparse
import contextlib
import itertools
import json
import os
import pickle
import re
import shutil
import signal
import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from terret.base.files import remove_tree
from terret.base.locks import locked
from tests.support.studio import Server
from tests.support.studio_seed import seed
from tests.support.user import User

RUNS = 60
PATCHES = 50
LOOKS = {"light": {}, "dark": {"theme": "dark"}, "phone": {"width": 375}}
_WITH_PATCH = ("fix", "harness", "verification", "hostile")
_WITHOUT_PATCH = ("answer", "model", "adapter")
_SPACING = timedelta(minutes=11)
_SUBJECTS = ("the tip", "empty bills", "the CSV header", "refunds", "the currency sign", "a flaky test", "the totals")


@dataclass(frozen=True)
class Profile:
    user: User
    repo: Path
    model: str
    runs: dict[str, str]
    """The ids of the real runs, by their keys in `studio_seed`. The others are older copies of these."""

    def studio(self, *args):
        return Server(self.user, "studio", *args, cwd=self.repo)

    def grow(self, total):
        """Adds runs that have no files. A real run would then remove those beyond the newest 1,000."""
        self._copy_runs(itertools.cycle(_WITHOUT_PATCH), total, files=False)

    def _copy_runs(self, keys, total, files=True):
        folder = self.user.terret_home / "runs"
        with contextlib.closing(sqlite3.connect(folder / "runs.db")) as database, database:
            database.row_factory = sqlite3.Row
            count = database.execute("SELECT count(*) FROM runs WHERE project = ?", [bytes(self.repo)]).fetchone()[0]
            stored = ", ".join(column["name"] for column in database.execute("PRAGMA table_info(runs)"))
            query = f"SELECT {stored} FROM runs WHERE id = ?"  # not *, which holds the generated columns too
            for number, key in zip(range(count, total), keys, strict=False):
                row = _older_copy(database.execute(query, [self.runs[key]]), number)
                database.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", list(row.values()))
                if files:
                    shutil.copytree(folder / self.runs[key], folder / row["id"], symlinks=True)


def _older_copy(rows, number):
    row = dict(rows.fetchone())
    receipt = json.loads(row["receipt"]) | {"id": os.urandom(5).hex()}
    for key in ("startedAt", "finishedAt"):
        time = datetime.fromisoformat(receipt[key]) - number * _SPACING
        receipt[key] = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if receipt["prompt"].startswith("Fix "):
        receipt["prompt"] = f"Fix {_SUBJECTS[number % len(_SUBJECTS)]}"
    return row | {"id": receipt["id"], "started_at": receipt["startedAt"], "receipt": json.dumps(receipt)}


@contextlib.contextmanager
def open_profile(folder):
    """The profile as it was built. It is built once in `folder`, which serves one caller at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    live, kept, record = folder / "live", folder / "kept", folder / "profile.pickle"
    with locked(folder / "lock"):
        remove_tree(live)
        if record.exists():
            shutil.copytree(kept, live, symlinks=True)  # to the same place, since a home holds absolute paths
        else:
            live.mkdir()
            built = _build(User(live))
            remove_tree(kept)
            shutil.copytree(live, kept, symlinks=True)
            record.write_bytes(pickle.dumps((built.user, built.repo, built.model, built.runs)))
        yield Profile(*pickle.loads(record.read_bytes()))


def _build(user):
    profile = Profile(user, *seed(user))
    patched = itertools.islice(itertools.cycle(_WITH_PATCH[:3]), PATCHES - len(_WITH_PATCH))
    profile._copy_runs(itertools.chain(patched, itertools.cycle(_WITHOUT_PATCH)), RUNS)
    return profile


def _shoot(profile, studio, addresses, looks, out):
    from tests.support.browser import axe_violations, chromium, open_page, screenshot, visit

    out.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        for look in looks:
            page = open_page(browser, **LOOKS[look])
            try:
                for address in addresses:
                    visit(page, studio, address.format(**profile.runs))
                    screenshot(page, file := out / f"{'-'.join(re.findall(r'[a-z0-9]+', address))}-{look}.png")
                    print(file, *axe_violations(page), sep="\n  ")
            finally:
                print(*page.watch.faults(), sep="\n")
            page.context.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("addresses", nargs="*")
    parser.add_argument("--out", type=Path, default=Path(".tools/screenshots"))
    parser.add_argument("--only", choices=LOOKS, action="append")
    arguments = parser.parse_intermixed_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_profile(arguments.folder.resolve()) as profile, profile.studio() as studio:
        if arguments.addresses:
            _shoot(profile, studio, arguments.addresses, arguments.only or LOOKS, arguments.out)
        else:
            print(studio.start_url, flush=True)
            with contextlib.suppress(KeyboardInterrupt):
                studio.process.wait()


if __name__ == "__main__":
    main()
