"""The cluster's controller as a process: its way to the gateway, and the page that says how it is."""

import asyncio
import base64
import contextlib
import functools
import json
import logging
import signal
from collections.abc import AsyncIterator

import httpx2
import psutil

from terret.controller.cluster.documents import Document
from terret.controller.cluster.kube import Kube, json_lines
from terret.controller.cluster.names import API_PORT, CONTROLLER_TOKEN_SECRET, GATEWAY
from terret.controller.cluster.reconciler import Link, Reconciler
from terret.gateway.hosts import authority
from terret.runs.cluster.remote import HEARTBEAT_SECONDS, TOKEN_HEADER, TOKEN_KEY


def run_cluster_controller() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("terret").setLevel(logging.INFO)
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_serve())


async def _serve() -> None:
    kube = Kube.connect()
    reconciler = Reconciler(kube, functools.partial(_link, kube))
    work = asyncio.create_task(reconciler.run())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    async with await asyncio.start_server(functools.partial(_show_state, kube, reconciler), port=API_PORT):
        await work


@contextlib.asynccontextmanager
async def _link(kube: Kube) -> AsyncIterator[Link]:
    core = f"/api/v1/namespaces/{kube.namespace}"
    token = (await kube.ask("GET", f"{core}/secrets/{CONTROLLER_TOKEN_SECRET}")).get("data", {}).get(TOKEN_KEY)
    if not token:
        raise ConnectionError("it has not started yet")
    address = (await kube.ask("GET", f"{core}/services/{GATEWAY}"))["spec"]["clusterIP"]
    async with httpx2.AsyncClient(
        base_url=f"http://{authority(address, API_PORT)}/controller",
        headers={TOKEN_HEADER: base64.b64decode(token).decode().strip()},
        timeout=httpx2.Timeout(6 * HEARTBEAT_SECONDS, connect=2),
        limits=httpx2.Limits(max_keepalive_connections=0),
        trust_env=False,
    ) as http:

        async def send(body: Document) -> None:
            (await http.post("/resources", json=body)).raise_for_status()

        # It is opened first, so that it breaks if the gateway that is handed everything is replaced.
        async with http.stream("GET", "/reports") as reports:
            yield send, json_lines(reports.raise_for_status())


async def _show_state(
    kube: Kube, reconciler: Reconciler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Any GET has this one answer. The pod is ready while the gateway has all resources."""
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
        await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
        resources = sum(len(cache.documents) for cache in reconciler.caches.values())
        body = json.dumps(
            {"apiCalls": kube.calls, "rssBytes": psutil.Process().memory_info().rss, "resources": resources}
        )
        status = "200 OK" if reconciler.connected else "503 Service Unavailable"
        head = (
            f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
        )
        writer.write(f"{head}\r\n\r\n{body}".encode())
        await writer.drain()
