"""The session, its recovery tools and the memory tool."""

from collections.abc import Callable, Coroutine
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, Unpack

from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaBuiltinFunctionTool
from anthropic.tools import ToolError

from ...api import RethreadError
from ..calls import Message, fields
from ..conversation import Conversation, Options, Strategy
from .hooks import hook
from .run import Run, identity, stand_in

_MEMORY_TOOL = {"type": "memory_20250818", "name": "memory"}


class RethreadSession:
    """One conversation. It serves one run at a time."""

    def __init__(
        self, name: str, *, context_window: int, strategy: Strategy = "summary", **options: Unpack[Options]
    ) -> None:
        self._conversation = Conversation(name, context_window, options, identity, strategy, stand_in)

    def tool_runner(self, client: Any, **parameters: Any) -> Any:
        """In place of `client.beta.messages.tool_runner(**parameters)`. `messages` need hold only what is new."""
        conversation, is_async = self._conversation, iscoroutinefunction(client.post)
        edits = (parameters.get("context_management") or {}).get("edits", ())
        if conversation.strategy == "remote" and any(edit["type"].startswith("compact_") for edit in edits):
            raise RethreadError('Anthropic allows strategy="remote" or a compaction edit, not both. Remove one.')
        own = list(parameters.pop("tools", ()))
        taken = {fields(tool).get("name") for tool in own}
        recovery = [
            (_AsyncTool if is_async else _Tool)(tool, conversation, partial(conversation.thread.call_tool, name))
            for tool in conversation.thread.tools("anthropic")
            if (name := tool["name"]) not in taken
        ]
        runner = client.beta.messages.tool_runner(tools=[*own, *recovery], **parameters)
        hook(runner, Run(conversation, client), is_async=is_async)
        return runner

    def memory_tool(self) -> BetaBuiltinFunctionTool:
        return _Tool(_MEMORY_TOOL, self._conversation, self._remember)

    def async_memory_tool(self) -> BetaAsyncBuiltinFunctionTool:
        return _AsyncTool(_MEMORY_TOOL, self._conversation, self._remember)

    async def _remember(self, command: object) -> str:
        try:
            return await self._conversation.thread.call_memory_tool(command)
        except RethreadError as error:
            raise ToolError(str(error)) from error


class _Declared:
    def __init__(
        self, declared: Message, conversation: Conversation, run: Callable[[Any], Coroutine[Any, Any, str]]
    ) -> None:
        self._declared, self._conversation, self._run = declared, conversation, run

    def to_dict(self) -> Any:
        return self._declared


class _Tool(_Declared, BetaBuiltinFunctionTool):
    def call(self, input: object) -> str:
        return self._conversation.wait(self._run(input))


class _AsyncTool(_Declared, BetaAsyncBuiltinFunctionTool):
    async def call(self, input: object) -> str:
        return await self._conversation.run(self._run(input))
