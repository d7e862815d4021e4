from tests.support.runtimes import give_runtime, installer_env

__all__ = ["give_claude", "installer_env"]


def give_claude(user):
    give_runtime(user, "claude")
