import pytest

from terret.hub.checks.run import check_repository


@pytest.fixture
def found(user, monkeypatch):
    """Checks a new repository with these files, in this process. Gives `file:line severity rule` for each finding."""
    for name in ("HOME", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, user.env[name])
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)

    def check(files):
        root = user.repo(files, commit=False) if isinstance(files, dict) else files
        return [f"{f.file}:{f.line} {f.severity} {f.rule}" for f in check_repository(root).findings]

    return check
