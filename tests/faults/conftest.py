import contextlib

import pytest

from tests.faults.rig import Rig


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    with contextlib.closing(Rig(tmp_path_factory.mktemp("faults"))) as rig:
        yield rig
