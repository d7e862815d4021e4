from tests.support.user import write_files


def changed_repo(user, before, after):
    repo = user.repo(before)
    write_files(repo, after)
    return repo


def verdicts(report):
    return {test["name"]: test["verdict"] for test in report["tests"]}


def state_of(repo):
    """Git renews the time of an object that it finds it has already, even a borrowed one."""
    return {path: ".git/objects/" in str(path) or path.lstat().st_mtime_ns for path in repo.rglob("*")}
