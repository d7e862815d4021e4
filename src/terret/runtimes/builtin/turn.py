"""The loop: ask the model, run the tools it calls, and repeat until it answers."""

import asyncio
import sys
from dataclasses import replace
from typing import Literal

from pydantic_ai.messages import InstructionPart, ModelRequest, ModelResponse, ToolCallPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from terret.runtimes.builtin.history import INTERRUPTED, History
from terret.runtimes.builtin.prompts import SUMMARY_REQUEST, system_prompt
from terret.runtimes.builtin.repeats import Repeats
from terret.runtimes.builtin.replies import TurnError, WindowFullError, get_reply
from terret.runtimes.builtin.shortening import is_prompt, shorten
from terret.runtimes.builtin.tools.results import Result
from terret.runtimes.builtin.tools.toolbox import Toolbox
from terret.runtimes.builtin.updates import Updates

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal"]

MAX_REQUESTS = 300
_MAX_CUT_OFF_CALLS = 3
_CUT_OFF = Result("Error: your reply reached the output limit, so this call was not run. Use smaller steps.", True)


class Turn:
    """The work on one prompt."""

    def __init__(self, model: Model, toolbox: Toolbox, history: History, updates: Updates) -> None:
        self._model = model
        self._toolbox = toolbox
        self._history = history
        self._updates = updates
        self._repeats = Repeats()
        self._requests = 0
        self._parameters = ModelRequestParameters(
            instruction_parts=[InstructionPart(system_prompt(toolbox.folder, toolbox.names, history.instructions))],
            function_tools=[
                ToolDefinition(
                    name=name, description=schema.pop("description"), parameters_json_schema=schema, strict=False
                )
                for name, schema in toolbox.schemas().items()
            ],
        )

    async def run(self, prompt: str) -> StopReason:
        self._history.close_open_calls()
        self._history.add(ModelRequest.user_text_prompt(prompt))
        cut_off = empty = 0
        while self._requests < MAX_REQUESTS:
            reply = await self._reply()
            if reply.finish_reason == "content_filter":
                self._forget_prompt()
                return "refusal"
            calls = reply.tool_calls
            empty = 0 if calls or (reply.text or "").strip() else empty + 1
            for call in calls:
                # Servers refuse a conversation that holds arguments which are not JSON.
                call.args = call.args_as_dict()
            if not empty:
                self._history.add(reply)
            cut_off = cut_off + 1 if reply.finish_reason == "length" else 0
            for call in calls:
                await self._call(call, cut_off=cut_off > 0 and call is calls[-1])
            if cut_off and (not calls or cut_off == _MAX_CUT_OFF_CALLS):
                return "max_tokens"
            # An empty reply is most often a slip, so the model is asked once more.
            if not calls and empty != 1:
                return "end_turn"
        return "max_turn_requests"

    def _forget_prompt(self) -> None:
        """ACP has a refused prompt, and all that followed it, left out of the next request."""
        messages = self._history.messages
        del messages[max(at for at, message in enumerate(messages) if is_prompt(message)) :]
        self._history.save()

    async def _reply(self) -> ModelResponse:
        """The next reply. A shortened conversation replaces the whole one only once the model has accepted it."""
        messages = self._history.messages
        while True:
            self._requests += 1
            try:
                reply = await get_reply(self._model, messages, self._parameters, self._updates)
            except WindowFullError as error:
                if (shorter := await shorten(messages, self._summarise)) is None:
                    raise TurnError(
                        f"The task and its instructions do not fit the model's context window ({error}). "
                        "Shorten them, or use a model with a larger window."
                    ) from error
                print("The context window is full. Shortening the conversation.", file=sys.stderr)
                messages = shorter
            else:
                self._history.messages = messages
                return reply

    async def _summarise(self, transcript: str) -> str:
        self._requests += 1
        request = SUMMARY_REQUEST.format(transcript=transcript, words=min(800, max(40, len(transcript) // 40)))
        parameters = replace(self._parameters, function_tools=[])
        try:
            reply = await get_reply(self._model, [ModelRequest.user_text_prompt(request)], parameters, None)
        except WindowFullError:
            return ""
        return (reply.text or "").strip()

    async def _call(self, call: ToolCallPart, cut_off: bool) -> None:
        arguments = call.args_as_dict()
        call_id = await self._updates.tool_started(call.tool_name, arguments)
        try:
            result = _CUT_OFF if cut_off else await self._toolbox.call(call.tool_name, arguments)
        except asyncio.CancelledError:
            await self._updates.tool_ended(call_id, INTERRUPTED)
            raise
        self._history.answer(call, self._repeats.note(call.tool_name, arguments, result))
        await self._updates.tool_ended(call_id, result)
        if self._repeats.stuck:
            raise TurnError(self._repeats.stuck)
