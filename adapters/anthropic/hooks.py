"""Every use of the tool runner's private parts.

Its public methods cannot replace the history between a step's tools and the next request: `set_messages_params` is
followed by the reply and its results again, and `append_messages` runs the tools a second time.
"""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache
from typing import Any

from anthropic.types.beta import BetaMessage

from ...api.library import COMPACTION_BETA, needs_compaction_beta
from ..calls import Message
from .run import Run


def hook(runner: Any, run: Run, *, is_async: bool) -> None:
    runner.__class__, runner.rethread = (_hooked_async if is_async else _hooked)(type(runner)), run


@cache
def _hooked(kind: Any) -> type:
    class Hooked(kind):
        def __iter__(self) -> Iterator[Any]:
            return _Loop(self)

        def _steps(self) -> Iterator[Any]:
            try:
                yield from super()._steps()
            except BaseException as error:
                if not _was_abandoned(self, error):
                    _finish(self)
                raise
            _finish(self)

        @contextmanager
        def _handle_request(self, thread: Any) -> Iterator[Any]:
            def events(stream: Any, given: Iterator[Any]) -> Iterator[Any]:
                yield from given
                after(stream.current_message_snapshot)

            def after(reply: BetaMessage) -> None:
                if self.rethread.note(reply):
                    _finish(self)

            if thread is self._thread:
                _send(self, self.rethread.conversation.wait(self.rethread.before_request(thread.params)))
            else:  # the program's own `compact_before_next_turn`
                _finish(self)
            with super()._handle_request(thread) as reply:
                if isinstance(reply, BetaMessage):
                    after(reply)
                else:
                    reply._iterator = events(reply, reply._iterator)
                yield reply

        def _run_tool(self, tool: Any, tool_use: Any) -> Any:
            return _noted(self, super()._run_tool(tool, tool_use))

        def _run_toolset_member(self, tool_use: Any) -> Any:
            return _noted(self, super()._run_toolset_member(tool_use))

    return Hooked


@cache
def _hooked_async(kind: Any) -> type:
    class Hooked(kind):
        def __aiter__(self) -> AsyncIterator[Any]:
            return _Loop(self)

        async def _steps(self) -> AsyncIterator[Any]:
            try:
                async with aclosing(super()._steps()) as replies:
                    async for reply in replies:
                        yield reply
            except BaseException as error:
                if not _was_abandoned(self, error):
                    await _finish_async(self)
                raise
            await _finish_async(self)

        @asynccontextmanager
        async def _handle_request(self, thread: Any) -> AsyncIterator[Any]:
            async def events(stream: Any, given: AsyncIterator[Any]) -> AsyncIterator[Any]:
                async for event in given:
                    yield event
                await after(stream.current_message_snapshot)

            async def after(reply: BetaMessage) -> None:
                if self.rethread.note(reply):
                    await _finish_async(self)

            if thread is self._thread:
                _send(self, await self.rethread.conversation.run(self.rethread.before_request(thread.params)))
            else:
                await _finish_async(self)
            async with super()._handle_request(thread) as reply:
                if isinstance(reply, BetaMessage):
                    await after(reply)
                else:
                    reply._iterator = events(reply, reply._iterator)
                yield reply

        async def _run_tool(self, tool: Any, tool_use: Any) -> Any:
            return _noted(self, await super()._run_tool(tool, tool_use))

        async def _run_toolset_member(self, tool_use: Any) -> Any:
            return _noted(self, await super()._run_toolset_member(tool_use))

    return Hooked


class _Loop:
    """The program's `for` over a runner. A `break` or an error tells the runner nothing, but drops this at once."""

    def __init__(self, runner: Any) -> None:
        self._runner, self._thread_id = runner, threading.get_ident()

    def __iter__(self) -> "_Loop":
        return self

    def __next__(self) -> Any:
        return next(self._runner)

    def __aiter__(self) -> "_Loop":
        return self

    async def __anext__(self) -> Any:
        return await anext(self._runner)

    def __del__(self) -> None:
        if threading.get_ident() == self._thread_id:  # any other may be one that the store needs
            _finish(self._runner)


def _was_abandoned(runner: Any, error: BaseException) -> bool:
    """The garbage collector ends such a run, on any thread and perhaps after the next has begun."""
    return isinstance(error, GeneratorExit) and not runner._closed


def _noted(runner: Any, result: Any) -> Any:
    runner.rethread.results[result["tool_use_id"]] = result
    return result


def _history(runner: Any) -> list[Message]:
    """What the program appends while it handles a reply reaches the runner's thread only afterwards."""
    return (runner._messages_modified and runner._messages) or runner._thread.messages


def _finish(runner: Any) -> None:
    if runner.rethread.has_unstored(history := _history(runner)):
        runner.rethread.conversation.wait(runner.rethread.finish(history))


async def _finish_async(runner: Any) -> None:
    if runner.rethread.has_unstored(history := _history(runner)):
        await runner.rethread.conversation.run(runner.rethread.finish(history))


def _send(runner: Any, history: list[Message]) -> None:
    thread = runner._thread
    if history == list(thread.messages):
        return
    betas = list(thread.params.get("betas") or ())
    if needs_compaction_beta(history) and COMPACTION_BETA not in betas:
        thread.update(betas=[*betas, COMPACTION_BETA])
    thread._state.set_messages(history)
    runner._sent_messages = runner._messages = thread.messages
