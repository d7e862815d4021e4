import pytest

from terret.backends.bubblewrap import Bubblewrap
from tests.support.backend_checks import CHECKS


@pytest.mark.parametrize("check", CHECKS)
def test_the_local_backend_conforms(check, tmp_path):
    check(Bubblewrap(), tmp_path)
