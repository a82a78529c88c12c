"""The calls of the turn under way. The runner gives a session nothing of a turn that is cancelled."""

import asyncio
from typing import Any, ClassVar

from agents import ItemHelpers
from openai.types.responses import ResponseFunctionToolCall

from ..conversation import Conversation

_SENT = {"type", "call_id", "name", "namespace", "arguments"}  # with its id, the API would ask for its reasoning too


class UnstoredCalls:
    """Nothing says that a run has ended. So they are stored when its task ends, or the thread is next used."""

    # A task may outlive its run, and begin the next with another session.
    _waiting: ClassVar[dict[object, "UnstoredCalls"]] = {}

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._calls: dict[str, tuple[ResponseFunctionToolCall, object]] = {}
        self._run: object = None  # its context
        self._task: asyncio.Task[Any] | None = None

    def follow(self, run: object) -> None:
        """Call it in the runner's task, whenever the runner has seen to all calls so far."""
        self._forget()
        self._run, self._task = run, asyncio.current_task()

    def note(self, call: ResponseFunctionToolCall, result: object) -> None:
        if self._task and not self._task.done():
            if not self._calls:
                self._task.add_done_callback(self._store_at_end)
                self._waiting[self._task, self._conversation.address] = self
            self._calls[call.call_id] = call, result

    async def store_left(self, run: object) -> None:
        """Those of an earlier run. `run` is None for the program itself, which may be calling from a tool."""
        if run and run is self._run:  # which also reads its session while it stores a turn
            return
        if earlier := self._waiting.get((asyncio.current_task(), self._conversation.address), self if run else None):
            await self._conversation.run(self._conversation.add(earlier._take()))
        if run:
            self.follow(run)

    def _store_at_end(self, _: object) -> None:
        self._conversation.wait(self._conversation.add(self._take()))

    def _take(self) -> list[Any]:
        calls = self._calls.values()
        self._forget()
        made = [call.model_dump(include=_SENT, exclude_none=True) for call, _ in calls]
        return [*made, *(ItemHelpers.tool_call_output_item(call, result) for call, result in calls)]

    def _forget(self) -> None:
        if self._calls and self._task:
            self._task.remove_done_callback(self._store_at_end)
            self._waiting.pop((self._task, self._conversation.address), None)
        self._calls = {}
