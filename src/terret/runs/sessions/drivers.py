"""The two ways to hold a conversation with a launched runtime: ACP, and the session contract."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol

from terret.backends.own_python import module_command
from terret.runs.execution import Execution
from terret.runs.launch import Launched
from terret.runs.sessions.adapter_launch import session_port
from terret.runs.turn import exit_code, open_session
from terret.runtimes.acp_driver import AcpDriver, AgentError
from terret.runtimes.acp_transport import PipeTransport
from terret.runtimes.chat_driver import SESSION_ID, ChatDriver


class Driver(Protocol):
    result: str

    async def prompt(self, text: str) -> str: ...

    async def cancel(self) -> None: ...


Opener = Callable[[], Awaitable[bool]]
"""Waits until the runtime takes turns, and returns whether it has the earlier conversation."""


def open_driver(execution: Execution, agent: Launched) -> contextlib.AbstractAsyncContextManager[tuple[Driver, Opener]]:
    """The runtime is gone once the context ends."""
    port = session_port(execution)
    return _acp(execution, agent) if port is None else _adapter(execution, agent, port)


@contextlib.asynccontextmanager
async def _acp(execution: Execution, agent: Launched) -> AsyncIterator[tuple[Driver, Opener]]:
    transport = await PipeTransport.open(agent.process.popen)
    tools, notices = agent.wiring.tools, agent.setup.notices
    driver = AcpDriver(transport, execution.events.emit, tools=tools, notices=notices, warn=execution.run.warn)
    try:
        yield driver, lambda: open_session(execution, agent, driver)
        transport.end_input()
        await exit_code(agent)
    finally:
        agent.process.kill()
        await driver.close()


@contextlib.asynccontextmanager
async def _adapter(execution: Execution, agent: Launched, port: int) -> AsyncIterator[tuple[Driver, Opener]]:
    relay = shlex.join([*module_command("terret.runtimes.loopback", execution.resolution.backend), str(port)])

    async def connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """The adapter has no authentication, so its port stays on the sandbox's own loopback."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_joined:
            reader, writer = await asyncio.open_connection(sock=agent.process.open_shell())
            unless_joined.callback(writer.close)
            writer.write(f"exec {relay} 2>/dev/null\n".encode())
            if await reader.read(1):
                unless_joined.pop_all()
                return reader, writer
        raise AgentError("")

    async def opener() -> bool:
        await driver.wait_until_ready()
        execution.run.details["sessionId"] = SESSION_ID
        return execution.ready.session_id is not None

    driver = ChatDriver(connect, agent.wiring.model, execution.events.emit)
    try:
        yield driver, opener
    finally:
        agent.process.kill()
