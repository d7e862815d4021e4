"""The execute step for an adapter of contract v1alpha1: start it, serve its model, and read what it printed."""

import asyncio
import io
from dataclasses import dataclass
from functools import partial

from terret.base.errors import RunError
from terret.runs.adapter.inputs import RESULT_FILE, exchange_folder, one_shot_launch, task_text
from terret.runs.adapter.results import MAX_BYTES, BadResultError, Result, printed_result, written_payload
from terret.runs.execution import Execution
from terret.runs.launch import RUNTIME_LOG, Launched, launched
from terret.runs.logs import keep_log
from terret.runs.outcome import Outcome, accounting_failure
from terret.runs.receipt import unknown_usage
from terret.runs.sent import note_sent
from terret.runs.services import Services
from terret.runs.watch import POLL_SECONDS

_OUTPUT_LOG = "output.log"
_CANNOT_EXECUTE = (126, 127)


@dataclass
class _Output(asyncio.Protocol):
    """The end of the adapter's standard output."""

    closed: asyncio.Event
    data: bytearray

    def data_received(self, data: bytes) -> None:
        self.data += data
        del self.data[:-MAX_BYTES]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


def execute_one_shot(execution: Execution) -> None:
    run, entry = execution.run, execution.resolution.runtime.entry
    outcome, output = Outcome(), bytearray()
    with launched(execution, partial(one_shot_launch, execution)) as agent:
        run.receipt["claimed"] += ["persona"] * ("persona" in entry.claims)
        note_sent(run, execution.ready.pieces if "persona" in entry.claims else (), task_text(execution))
        asyncio.run(_attend(execution, agent, outcome, output))
    keep_log(run, io.BytesIO(output), _OUTPUT_LOG)
    if error := outcome.interruption or outcome.evidence.fatal or outcome.evidence.last_error:
        raise error
    result = _result(execution, outcome, bytes(output), agent.last_lines)
    run.receipt["result"] = result.text
    execution.events.emit("text", {"text": result.text})
    _check_usage(execution, outcome, result)
    run.skipped = result.status == "skipped"
    if run.skipped:
        return
    _check_skills(execution, outcome)
    if (follow_up := execution.plan.request.follow_up) and (prompt := follow_up(run, result.text)):
        message = f"{entry.title} is one-shot, and so cannot be told: {prompt[:500]}"
        raise RunError("contract", message, "Use an ACP runtime for work that takes several turns.")


async def _attend(execution: Execution, agent: Launched, outcome: Outcome, output: bytearray) -> None:
    popen = agent.process.popen
    assert popen.stdin is not None
    popen.stdin.close()
    if (listener := agent.door.listener()) is None:
        return
    outcome.prompted = True
    services, closed = Services(execution, agent), asyncio.Event()
    await asyncio.get_running_loop().connect_read_pipe(lambda: _Output(closed, output), popen.stdout)
    try:
        async with services.serving(listener):
            outcome.interruption = await _wait(execution, agent, services)
            outcome.exit_code = popen.returncode
            agent.process.kill()
            await closed.wait()
    finally:
        outcome.evidence = services.gateway.evidence


async def _wait(execution: Execution, agent: Launched, services: Services) -> RunError | None:
    """Returns when the adapter has ended, or with the reason to stop it."""
    connecting = asyncio.create_task(services.connected())
    try:
        while agent.process.popen.poll() is None:
            if error := services.gateway.evidence.fatal or execution.watch.reason_to_stop(agent.process):
                return error
            await asyncio.sleep(POLL_SECONDS)
            if connecting.done():
                connecting.result()
        return None
    finally:
        connecting.cancel()


def _result(execution: Execution, outcome: Outcome, output: bytes, last_lines: str) -> Result:
    """Raises RunError unless the adapter succeeded or skipped, and exited accordingly."""
    run, runtime, code = execution.run, execution.resolution.runtime, outcome.exit_code
    title, advice = runtime.entry.title, f"Read {RUNTIME_LOG} and {_OUTPUT_LOG} in {run.folder}"
    recheck = f"{advice}." if runtime.image else f"{advice}, and run `terret runtime check {runtime.name}`."
    try:
        result = printed_result(output)
    except BadResultError as fault:
        detail = f"Container agent (exit code {code}):\n{last_lines}".strip() if runtime.image else None
        end = f": {last_lines}" if last_lines and not detail else "."
        if not outcome.prompted or (code in _CANNOT_EXECUTE and not outcome.evidence.requests):
            raise RunError("startup", f"{title} could not start{end}", recheck, detail) from None
        raise RunError("contract", f"{title} {fault} (exit code {code}){end}", recheck, detail) from None
    if result.status == "error":
        raise RunError("contract", f"{title} reported an error: {result.text[:3000]}", f"{advice}.")
    if code:
        raise RunError("contract", f"{title} reported {result.status}, but exited with code {code}.", recheck)
    if written_payload(exchange_folder(execution) / RESULT_FILE) != result.payload:
        run.warn(f"{title} did not write the result that it printed to /ipc/{RESULT_FILE}. The printed one counts.")
    return result


def _check_usage(execution: Execution, outcome: Outcome, result: Result) -> None:
    """The receipt keeps the gateway's figures. The adapter's own can only cast doubt on them."""
    run, resolution, evidence = execution.run, execution.resolution, outcome.evidence
    counted = (evidence.input_tokens, evidence.output_tokens)
    claim = "{} claims {} input and {} output tokens".format(
        resolution.runtime.entry.title, *("unknown" if count is None else count for count in result.claimed_tokens)
    )
    if any(result.claimed_tokens) and not evidence.requests:
        run.receipt["usage"] = unknown_usage()
        message = f"{claim}, but no model call passed the gateway."
        if resolution.unmetered is None:
            advice = "Have it call MODEL_BASE_URL, or give it an unmetered exception in the policy."
            raise RunError("accounting", message, advice)
        run.receipt["usage"]["state"] = "unmetered-exception"
        run.receipt["usage"]["reason"] = resolution.unmetered
        run.warn(message)
    elif any(own not in (None, seen) for own, seen in zip(result.claimed_tokens, counted, strict=True)):
        run.warn(f"{claim} (adapter-claimed). The receipt's usage is what the gateway saw.")
    if error := accounting_failure(resolution.budget, evidence):
        raise error


def _check_skills(execution: Execution, outcome: Outcome) -> None:
    """An adapter finds a harness's skills as files, so they may reach the model later than its first request."""
    title, delivery, seen = execution.resolution.runtime.entry.title, execution.ready.delivery, outcome.evidence.skills
    if not outcome.evidence.requests:
        execution.run.warn(f"{title} made no model call{', so no skill reached a model' * bool(delivery.watched)}.")
    elif missing := [name for name in delivery.inlined if seen.get(name) not in ("inlined", "loaded")]:
        message = f"The gateway did not see skill {', '.join(missing)} in any request to the model."
        raise RunError("harness", message, "Have the adapter read /skills, or use another runtime.")
