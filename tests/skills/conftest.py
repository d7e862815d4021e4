import pytest

from tests.skills.support import Project, skill_text
from tests.support.user import User


@pytest.fixture
def project(user, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    return Project(user, user.repo())


@pytest.fixture
def upstream(user):
    """A git repository that publishes two skills."""
    files = {"skills/pdf/SKILL.md": skill_text("pdf"), "skills/pdf/scripts/fill.sh": "#!/bin/sh\necho one\n"}
    root = user.repo(files | {"skills/csv/SKILL.md": skill_text("csv")}, name="upstream", commit=False)
    (root / "skills/pdf/scripts/fill.sh").chmod(0o755)
    user.commit(root)
    return root


@pytest.fixture
def clone(project, monkeypatch):
    """Commits the project, and clones it for someone with a Terret home of their own."""

    def make(*options):
        project.user.commit(project.root)
        (folder := project.user.folder / "colleague").mkdir()
        colleague = User(folder)
        colleague.git(folder, "clone", "-q", *options, project.root, "clone")
        monkeypatch.setenv("TERRET_HOME", str(colleague.terret_home))
        return Project(colleague, folder / "clone")

    return make
