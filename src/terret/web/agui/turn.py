"""One request, from its body to its last event."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace

from ag_ui.core import RunAgentInput
from ag_ui.encoder import EventEncoder
from pydantic import ValidationError

from terret.base.errors import TerretError, system_error
from terret.runs.execute import execute
from terret.runs.execution import Execution
from terret.runs.pipeline import perform_run
from terret.web.agui.service import Service
from terret.web.agui.threads import Thread
from terret.web.agui.translation import Translation

_MAX_PROBLEMS_SHOWN = 3
_log = logging.getLogger(__name__)


class Turn:
    def __init__(self, service: Service, body: bytes) -> None:
        """Raises TerretError unless `body` is a RunAgentInput."""
        try:
            self._given = RunAgentInput.model_validate_json(body)
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg'][:200]}"
                for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]
            )
            advice = 'Send {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Hi"}]}.'
            raise TerretError("invalid-request", f"The body is not a RunAgentInput. {problems}.", advice) from None
        self._thread = Thread(service, self._given)

    def perform(self, write: Callable[[str], None], cancel: threading.Event) -> None:
        """Writes RUN_STARTED first, and exactly one of RUN_FINISHED and RUN_ERROR last, whatever happens."""
        encoder = EventEncoder()
        events = Translation(self._given, self._thread.id_prefix, lambda event: write(encoder.encode(event)))
        events.start()
        try:
            reading = self._thread.read()
            for warning in reading.warnings:
                events.custom("warning", {"text": warning})
            request = replace(reading.request, on_stored=lambda run: events.custom("run", {"id": run.id}))
            events.finish(perform_run(request, events.add, cancel, _execute_in_detail).receipt)
        except TerretError as error:
            events.fail(error)
        except OSError as error:
            events.fail(system_error(error))
        except Exception:
            _log.exception("A run failed.")
            events.fail(TerretError("integration", "Terret itself failed.", "Report this bug with the server's log."))


def _execute_in_detail(execution: Execution) -> None:
    execute(replace(execution, tool_details=True))
