import re

from tests.support.user import PROJECT


def test_each_threat_names_tests_that_exist():
    page = (PROJECT / "docs/security.md").read_text()
    sources = "\n".join(path.read_text() for path in (PROJECT / "tests").rglob("test_*.py"))
    rows = [line for line in page.splitlines() if line.startswith("| ") and not line.startswith("| Threat")]
    assert rows and [row for row in rows if "`test_" not in row] == []
    assert set(re.findall(r"`(test_\w+)`", page)) - set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE)) == set()
