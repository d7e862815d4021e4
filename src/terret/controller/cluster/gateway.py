"""The gateway's process: the local controller's parts, with pods for sandboxes, behind an HTTP API."""

import asyncio
import base64
import contextlib
import logging
import secrets
import signal
import socket
from collections.abc import Iterator

import uvicorn

from terret.backends.kubernetes.workload import remove_all_jobs
from terret.base.locks import locked
from terret.controller.address import controller_folder
from terret.controller.cluster.app import Tokens, gateway_app
from terret.controller.cluster.housekeeping import Housekeeping
from terret.controller.cluster.kube import MERGE_PATCH
from terret.controller.cluster.names import API_PORT, CONTROLLER_TOKEN_SECRET
from terret.controller.cluster.sessions_part import ClusterSessions
from terret.controller.cluster.zygote import ForkedRuns
from terret.controller.process import start_log
from terret.controller.server import Controller
from terret.runs.cluster.remote import TOKEN_KEY, TOKEN_SECRET, Remote

_PARTS = (ForkedRuns, ClusterSessions, Housekeeping)
_log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again when it has stopped, before the runs have wound up."""
        yield


def run_gateway() -> None:
    start_log()
    # A pod that is deleted or evicted is replaced at once, while its gateway still brings back its runs' work.
    _log.info("The gateway starts as soon as no earlier one holds its volume.")
    with locked(controller_folder() / "gateway.lock"):
        asyncio.run(_serve())
    _log.info("The gateway has stopped.")


async def _serve() -> None:
    controller = Controller(_PARTS)
    with Remote() as cluster:
        tokens = Tokens(_token(cluster, TOKEN_SECRET), _token(cluster, CONTROLLER_TOKEN_SECRET))
    remove_all_jobs()
    app = gateway_app(controller, tokens)
    options = uvicorn.Config(app, ws="none", lifespan="off", log_config=None, timeout_graceful_shutdown=2)
    server = _Server(options)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, controller.stop_wanted.set)
    async with controller.serving():
        serving = asyncio.create_task(server.serve([_listener()]))
        serving.add_done_callback(lambda _: controller.stop_wanted.set())
        _log.info("The gateway is running.")
        await controller.stop_wanted.wait()
    server.should_exit = True
    await serving


def _listener() -> socket.socket:
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", API_PORT), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", API_PORT))


def _token(cluster: Remote, name: str) -> str:
    """The manifests leave the Secret empty, so that no token is ever printed or committed."""
    path = f"/api/v1/namespaces/{cluster.namespace}/secrets/{name}"
    stored = (cluster.kubernetes("GET", path).get("data") or {}).get(TOKEN_KEY, "")
    if not (token := base64.b64decode(stored).decode().strip()):
        token = secrets.token_urlsafe(32)
        cluster.kubernetes("PATCH", path, json={"stringData": {TOKEN_KEY: token}}, headers=MERGE_PATCH)
    return token
