"""For a Containerfile: `python -m terret.runtimes.into_image NAME...` installs vendors' agents for a cluster's runs.

`terret runtime add` would also check them, which takes a sandbox that an image's build does not have.
"""

import os
import subprocess
import sys

from terret.backends.kubernetes.settings import IMAGE_RUNTIMES
from terret.base.errors import TerretError
from terret.runtimes.catalogue import catalogue_entry
from terret.runtimes.installation import install_runtime


def main() -> None:
    os.environ["TERRET_HOME"] = str(IMAGE_RUNTIMES.parent)
    try:
        for entry in [catalogue_entry(name) for name in sys.argv[1:]]:
            install_runtime(entry)
            subprocess.run(["chmod", "-R", "a+rX", IMAGE_RUNTIMES], check=True)
    except TerretError as error:
        sys.exit(f"{error.message} {error.next}")


if __name__ == "__main__":
    main()
