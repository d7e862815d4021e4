"""A user who is not root, even when the tests are."""

import os
import stat
import subprocess
import sys
from pathlib import Path

from tests.support.user import PROJECT, User

_NOBODY = 65534


class UnprivilegedUser(User):
    def run(self, *argv, **options):
        if os.geteuid() != 0:
            return super().run(*argv, **options)
        subprocess.run(["chown", "-hR", f"{_NOBODY}:{_NOBODY}", self.folder], check=True)
        become = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        return super().run("bwrap", "--dev-bind", "/", "/", *self._way_in(), *become, *argv, **options)

    def _way_in(self):
        """Mounts that lead past folders which only root may enter, such as its home, to what the tests need there."""
        covered, binds = {}, []
        for path in (Path(sys.base_prefix).resolve(), PROJECT, self.folder):
            if closed := next((p for p in reversed(path.parents) if not p.stat().st_mode & stat.S_IXOTH), None):
                covered[closed] = ["--tmpfs", closed]
                binds += ["--perms", "0755", "--dir", path, "--bind", path, path]
        return [*(word for words in covered.values() for word in words), *binds]
