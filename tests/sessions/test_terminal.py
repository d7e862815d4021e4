import os
import pty
import select
import subprocess

from terret.base.terminal import strip_escapes
from tests.sessions.support import give_probe
from tests.support.controller import ending_detached_controller
from tests.support.running import wait_for


def test_a_person_edits_a_line_cancels_a_turn_and_leaves(user):
    repo, shown = user.repo(), bytearray()
    give_probe(user)
    model = user.script(
        {"when": {"last": "Hang"}, "say": "Late.", "delay": 600},
        {"when": {"last": "abc"}, "say": "Edited\x1b]0;title\x07 line."},
        {"say": "Wrong."},
    )
    screen, terminal = pty.openpty()

    def press(keys, then):
        def appeared():
            while select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(screen, 65536))
            return then in strip_escapes(shown[start:].decode(errors="replace"))

        start = len(shown)
        os.write(screen, keys.encode())
        wait_for(appeared, 60)

    command = ["setsid", "--ctty", *user.launcher, "chat", "--runtime", "probe", "--model", model]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with ending_detached_controller(user):
        chat = subprocess.Popen(command, cwd=repo, env=user.env | {"TERM": "xterm"}, **streams)
        try:
            press("", then="\n> ")
            press("ac\x1b[Db\r", then="\n> ")
            press("Hang\r", then="Ctrl-C cancels")
            press("\x03", then="Cancelled.\n\n> ")
            press("/nonsense\r", then="See /help.\n\n> ")
            press("\x04", then="The session is kept.")
            assert chat.wait(60) == 0
        finally:
            chat.kill()
            os.close(screen)
            os.close(terminal)
    assert b"Connected: " in shown and b"Edited line." in shown and b"title" not in shown
