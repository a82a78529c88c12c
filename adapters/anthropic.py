"""Rethread for Anthropic's SDK: a tool runner that outlives its window, and the memory tool on versioned notes."""

from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import partial
from inspect import iscoroutinefunction
from itertools import takewhile
from typing import Any, Unpack

from ..api import Provider, RethreadError
from ..api.library import COMPACTION_BETA
from .conversation import Conversation, Message, Options, Strategy
from .extras import require

require("anthropic", extra="anthropic", at_least="2.25", below="3")

from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaBuiltinFunctionTool
from anthropic.tools import ToolError
from anthropic.types.beta import BetaMessage

_MEMORY_TOOL = {"type": "memory_20250818", "name": "memory"}
_IN_A_COMPACTION_REQUEST = ("system", "tools", "thinking", "betas", "mcp_servers", "user_profile_id", "workspace_id")


class RethreadSession:
    """One conversation. It serves one run at a time."""

    def __init__(
        self, name: str, *, context_window: int, strategy: Strategy = "summary", **options: Unpack[Options]
    ) -> None:
        self._conversation = Conversation(name, context_window, options, _identity, strategy)

    def tool_runner(self, client: Any, **parameters: Any) -> Any:
        """In place of `client.beta.messages.tool_runner(**parameters)`. `messages` need hold only what is new."""
        conversation, is_async = self._conversation, iscoroutinefunction(client.post)
        edits = (parameters.get("context_management") or {}).get("edits", ())
        if conversation.strategy == "remote" and any(edit["type"].startswith("compact_") for edit in edits):
            raise RethreadError('Anthropic allows strategy="remote" or a compaction edit, not both. Remove one.')
        own = list(parameters.pop("tools", ()))
        taken = {_fields(tool).get("name") for tool in own}
        recovery = [
            (_AsyncTool if is_async else _Tool)(tool, conversation, partial(conversation.thread.call_tool, name))
            for tool in conversation.thread.tools("anthropic")
            if (name := tool["name"]) not in taken
        ]
        runner = client.beta.messages.tool_runner(tools=[*own, *recovery], **parameters)
        (_hook_async if is_async else _hook)(runner, _Run(conversation, client, runner))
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


class _Run:
    """Keeps a runner's history and the thread in step. The runner has no public hook between two requests."""

    def __init__(self, conversation: Conversation, client: Any, runner: Any) -> None:
        self.conversation, self._client, self._runner, self._thread = conversation, client, runner, runner._thread
        self._model: str | None = None
        self._beside: dict[str, Any] = {}
        self._stored: list[Message] = []  # how the runner's history begins, unless the program has edited it
        self._reminder: list[Message] = []
        self._input_tokens: int | None = None

    async def before_request(self, thread: Any) -> None:
        """The history is left alone where it can be, so that the server's copy of it stays in use."""
        conversation, history = self.conversation, self._history()
        if self._model != thread.params["model"]:
            history = await self._load(history)
        new = await self._store(history)
        if thread is not self._thread:  # the program's own `compact_before_next_turn`
            return
        may_interrupt = bool(history) and history[-1]["role"] != "assistant"  # a paused turn must stay last
        if may_interrupt and conversation.is_full():
            history = _as_request(await conversation.compact([self._beside.get("system"), self._beside["tools"]]))
        elif conversation.take_reopening():
            history = _as_request(conversation.window)
        elif new:
            history[-len(new) :] = conversation.window[-len(new) :]  # with long results cut
        self._reminder = conversation.take_reminder() if may_interrupt else []
        self._stored = history
        self._send(history + self._reminder)

    def note(self, reply: BetaMessage) -> bool:
        """Whether it is the last. That is stored at once, since the program may leave its loop on seeing it."""
        usage = next((one for one in reversed(reply.usage.iterations or ()) if one.type == "message"), reply.usage)
        parts = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
        self._input_tokens = sum(filter(None, parts))
        return reply.stop_reason in ("end_turn", "stop_sequence")

    def was_abandoned(self, error: BaseException) -> bool:
        """The garbage collector ends such a run, on any thread and perhaps after the next has begun."""
        return isinstance(error, GeneratorExit) and not self._runner._closed

    async def finish(self, *, has_failed: bool = False) -> None:
        """A reply that broke off, or whose calls got no result, is stored but taken back: no request may hold it."""
        new = await self._store(self._history()) if self._model else []
        if new and new[-1]["role"] == "assistant":
            kinds = [_fields(block).get("type") for block in new[-1]["content"]]
            if has_failed or "tool_use" in kinds or kinds[-1:] in ([], ["thinking"]):
                await self.conversation.thread.rewind()

    def _history(self) -> list[Message]:
        return [message for message in self._thread.messages if message not in self._reminder]

    async def _load(self, history: list[Message]) -> list[Message]:
        """At the start, and when the model changes, since a compaction serves only the model that made it."""
        if self._model:
            await self._store(history)
        parameters, is_first = self._runner._params, self._model is None
        self._beside = {name: parameters[name] for name in _IN_A_COMPACTION_REQUEST if name in parameters}
        self.conversation.thread.provider = Provider(self._client, parameters["model"], **self._beside)
        await self.conversation.load()
        await self.conversation.add(await self.conversation.new_in(history) if is_first else [])
        self._model = parameters["model"]
        self._stored = _as_request(self.conversation.window)
        return list(self._stored)

    async def _store(self, history: list[Message]) -> list[Message]:
        known = len(self._stored)
        new = history[known:] if history[:known] == self._stored else self.conversation.unstored(history)
        await self.conversation.add(new, self._input_tokens)
        self._stored, self._input_tokens = list(history), None
        return new

    def _send(self, history: list[Message]) -> None:
        thread = self._thread
        if history == list(thread.messages):
            return
        betas, first = list(thread.params.get("betas") or ()), _fields(history[0]["content"][0])
        if first.get("type") == "compaction" and first.get("signature") and COMPACTION_BETA not in betas:
            thread.update(betas=[*betas, COMPACTION_BETA])
        thread._state.set_messages(history)
        self._runner._sent_messages = self._runner._messages = thread.messages


def _hook(runner: Any, run: _Run) -> None:
    request, steps, wait = runner._handle_request, runner._steps, run.conversation.wait

    @contextmanager
    def handle_request(thread: Any) -> Iterator[Any]:
        wait(run.before_request(thread))
        with request(thread) as reply:
            if isinstance(reply, BetaMessage):
                after(reply)
            else:
                reply._iterator = events(reply, reply._iterator)
            yield reply

    def events(stream: Any, given: Iterator[Any]) -> Iterator[Any]:
        yield from given
        after(stream.current_message_snapshot)

    def after(reply: BetaMessage) -> None:
        if run.note(reply):
            wait(run.finish())

    def stored_steps() -> Iterator[Any]:
        try:
            yield from steps()
        except BaseException as error:
            if not run.was_abandoned(error):
                wait(run.finish(has_failed=True))
            raise
        wait(run.finish())

    runner._handle_request, runner._steps = handle_request, stored_steps


def _hook_async(runner: Any, run: _Run) -> None:
    request, steps, wait = runner._handle_request, runner._steps, run.conversation.run

    @asynccontextmanager
    async def handle_request(thread: Any) -> AsyncIterator[Any]:
        await wait(run.before_request(thread))
        async with request(thread) as reply:
            if isinstance(reply, BetaMessage):
                await after(reply)
            else:
                reply._iterator = events(reply, reply._iterator)
            yield reply

    async def events(stream: Any, given: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for event in given:
            yield event
        await after(stream.current_message_snapshot)

    async def after(reply: BetaMessage) -> None:
        if run.note(reply):
            await wait(run.finish())

    async def stored_steps() -> AsyncIterator[Any]:
        try:
            async with aclosing(steps()) as replies:
                async for reply in replies:
                    yield reply
        except BaseException as error:
            if not run.was_abandoned(error):
                await wait(run.finish(has_failed=True))
            raise
        await wait(run.finish())

    runner._handle_request, runner._steps = handle_request, stored_steps


def _as_request(window: list[Message]) -> list[Message]:
    """A window opens with the system messages so far, but here one may only follow the user's."""
    instructions = list(takewhile(lambda message: message["role"] == "system", window))
    rest = window[len(instructions) :]
    replies = (place for place, message in enumerate(rest) if place and message["role"] == "assistant")
    place = next(replies, len(rest))
    return [*rest[:place], *instructions, *rest[place:]]


def _fields(value: Any) -> Mapping[str, Any]:
    """Of a dict, or of the SDK's object for it."""
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", {})


def _identity(message: Message) -> Hashable:
    """A result may have been cut, and the program may have marked a block for the cache."""
    content = message["content"]
    blocks = [{"text": content}] if isinstance(content, str) else map(_fields, content)
    said = (next(filter(None, map(one.get, ("id", "tool_use_id", "text", "content", "source"))), "") for one in blocks)
    return message["role"], *map(str, said)
