"""The calls of the turn under way. The runner gives a session nothing of a turn that is cancelled."""

import asyncio
from typing import Any

from agents import ItemHelpers
from openai.types.responses import ResponseFunctionToolCall

from ..conversation import Conversation

_SENT = {"type", "call_id", "name", "namespace", "arguments"}  # with its id, the API would ask for its reasoning too


class UnstoredCalls:
    """Nothing says that a run has ended. So they are stored when its task ends, or the session's next run begins."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._calls: dict[str, tuple[ResponseFunctionToolCall, object]] = {}
        self._run: object = None  # its context
        self._task: asyncio.Task[Any] | None = None

    def follow(self, run: object) -> None:
        """Call it in the runner's task, whenever the runner has seen to all calls so far."""
        if self._task:
            self._task.remove_done_callback(self._store)
        self._calls, self._run, self._task = {}, run, asyncio.current_task()

    def note(self, call: ResponseFunctionToolCall, result: object) -> None:
        if self._task and not self._task.done():
            if not self._calls:
                self._task.add_done_callback(self._store)
            self._calls[call.call_id] = call, result

    def left_before(self, run: object) -> list[Any]:
        """The items that an earlier run left. A run also reads its session while it stores a turn."""
        if run is self._run:
            return []
        left = self._items()
        self.follow(run)
        return left

    def _store(self, _: object) -> None:
        left, self._calls = self._items(), {}
        self._conversation.wait(self._conversation.add(left))

    def _items(self) -> list[Any]:
        calls = self._calls.values()
        made = [call.model_dump(include=_SENT, exclude_none=True) for call, _ in calls]
        return [*made, *(ItemHelpers.tool_call_output_item(call, result) for call, result in calls)]
