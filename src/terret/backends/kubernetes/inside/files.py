"""The container `files`: `python -m terret.backends.kubernetes.inside.files HOST PORT [--wait]`.

It fills the pod's volumes, tries the network policy, serves the door, and sends back what changed whenever it is
asked. It ends with the link. As process 1 it ignores SIGTERM, and so can still hand over the work of an evicted pod.
"""

import contextlib
import os
import shutil
import signal
import socket
import sys
import time

from terret.backends.kubernetes.inside import trees, wire
from terret.backends.kubernetes.inside.changes import Changes, make_git_dir
from terret.backends.kubernetes.inside.wire import Channel, dial, in_background

_CANARY_SECONDS = 0.5
_AGAIN_SECONDS = 10

Address = tuple[str, int]


def receive_folders(channel: Channel, volumes: str) -> list[Changes]:
    """Returns a watch on each folder that is to come back."""
    plan, watched = channel.receive(), []
    places = [os.path.join(volumes, folder["path"]) for folder in plan["folders"]]
    filled = [f["kept"] and os.path.exists(f"{place}.filled") for f, place in zip(plan["folders"], places, strict=True)]
    channel.send({"filled": filled})
    for number, (folder, place) in enumerate(zip(plan["folders"], places, strict=True)):
        known = channel.receive()["paths"] if filled[number] else None
        if known is None:
            _fill(channel, place, folder["file"])
        if folder["returns"]:
            git_dir = make_git_dir(os.path.join(volumes, wire.SCRATCH, f"git-{number}"), folder["gitConfig"])
            watched.append(Changes(place, git_dir, known))
    for path, is_folder in plan["points"]:
        with contextlib.suppress(OSError):
            os.makedirs(os.path.join(volumes, path if is_folder else os.path.dirname(path)), exist_ok=True)
            os.close(os.open(os.path.join(volumes, path), os.O_RDONLY | (0 if is_folder else os.O_CREAT)))
    return watched


def _fill(channel: Channel, place: str, is_file: bool) -> None:
    if not is_file:
        shutil.rmtree(place, ignore_errors=True)
        os.makedirs(place, exist_ok=True)
    trees.receive_entries(channel, os.path.dirname(place) if is_file else place, trusted=True)
    with open(f"{place}.filled", "w"):
        pass


def try_canary(link: Address, port: int, secret: str, channel: Channel) -> None:
    """Tells the gateway if a port that the policy forbids cannot be reached, through the port that it allows."""

    def keep_trying() -> None:
        """One lost packet looks like a policy, and a policy can be dropped. The gateway looks again at the end."""
        while channel.connection.fileno() >= 0 and not _reaches((link[0], port), _AGAIN_SECONDS):
            time.sleep(_AGAIN_SECONDS)

    if not _reaches((link[0], port), _CANARY_SECONDS):
        dial(link, secret).close()
        in_background(keep_trying)


def _reaches(address: Address, seconds: float) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(address, seconds):
        return True
    return False


def _serve_door(door: socket.socket, link: Address, secret: str) -> None:
    def carry(client: socket.socket) -> None:
        with client:
            wire.splice(wire.tuned(client), dial(link, secret))

    while True:
        with contextlib.suppress(OSError):
            in_background(carry, door.accept()[0])


def _show_life(listener: socket.socket) -> None:
    while True:
        with contextlib.suppress(OSError):
            listener.accept()[0].close()


def get_ready(link: Address) -> tuple[Channel, list[Changes]]:
    channel = Channel(dial(link, os.environ["TERRET_TICKET"]))
    secrets = channel.receive()
    canary = in_background(try_canary, link, secrets["canaryPort"], secrets["blocked"], channel)
    if secrets["door"]:
        in_background(_serve_door, socket.create_server(("127.0.0.1", wire.DOOR_PORT)), link, secrets["door"])
    watched = receive_folders(channel, wire.VOLUMES)
    canary.join()
    channel.send({"ready": True})
    channel.receive()
    return channel, watched


def _open_gate() -> None:
    """Lets the kubelet start the other containers. The pipe stays open, for a hook that comes late."""
    with contextlib.suppress(FileExistsError):
        os.mkfifo(wire.GATE)
    os.write(os.open(wire.GATE, os.O_RDWR), b"\n")


def main() -> None:
    link, both = (sys.argv[1], int(sys.argv[2])), socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    in_background(_show_life, socket.create_server(("", wire.ALIVE_PORT), family=family, dualstack_ipv6=both))
    try:
        # A restarted container's ticket is spent. To dial a gateway that is gone would hold up the pod's removal.
        open(f"{wire.VOLUMES}/{wire.SCRATCH}/dialled", "x").close()
        channel, watched = get_ready(link)
    except OSError as error:
        if "--wait" not in sys.argv:
            sys.exit(f"The link to the gateway at {link[0]} port {link[1]} failed: {error}")
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        _open_gate()
        while True:
            signal.pause()
    _open_gate()
    with contextlib.suppress(wire.LinkError, ConnectionError, TimeoutError):
        while True:
            watched[channel.receive()["collect"]].send(channel)
    os._exit(0)


if __name__ == "__main__":
    main()
