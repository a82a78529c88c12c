"""For a framework that has message classes of its own, and offers its whole history before each model call.

The thread is the record: what is new in a history is added to it, and the model gets the thread's window.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain, dropwhile, takewhile
from typing import Generic, TypeVar

from ..api import Provider, RethreadError
from .calls import Fields, Message, blocks, calls_in, result_ids, without_repeated_results
from .conversation import Conversation, Options, Strategy

Native = TypeVar("Native")


@dataclass(frozen=True)
class Translation(Generic[Native]):
    """To and from dicts with Anthropic's content blocks. A reply's dict has an `id` and its `input_tokens`."""

    field: str  # which every dict has, for all that only the framework understands
    to_dicts: Callable[[Native], list[Message]]
    from_dicts: Callable[[list[Message]], list[Native]]  # it also gets Rethread's own messages, of plain text
    no_result: Callable[[Fields], Native]  # for a call that was left without one

    def stand_in(self, call: Fields) -> Message:
        return self.to_dicts(self.no_result(call))[0]


class History(Generic[Native]):
    """Serves one run. Its coroutines go through `conversation.run` or `conversation.wait`."""

    def __init__(
        self,
        translation: Translation[Native],
        name: str,
        context_window: int,
        options: Options,
        strategy: Strategy = "summary",
    ) -> None:
        self.conversation = Conversation(name, context_window, options, _identity, strategy, translation.stand_in)
        self._translation = translation
        self._prompt: list[Message] = []  # the leading system messages, which each run brings and none stores
        self._is_loaded = False
        self._window: list[Native] = []
        self._unread: list[Message] = []  # what follows it, since a framework may not need it translated back
        self._last_key: str | None = None
        self._storing = asyncio.Lock()  # a cancelled run may be finished while it still stores a step
        self.is_changed = False  # whether the last window was more than the one before it plus the new messages

    def use(self, provider: Provider) -> None:
        """A compaction serves only the model that made it, so for another the window is read again."""
        thread = self.conversation.thread
        if thread.provider and thread.provider.name != provider.name:
            self._is_loaded = False
        thread.provider = provider

    async def advance(self, history: Sequence[Native], beside: Callable[[], Sequence[object]]) -> None:
        """Call it before each model call. `beside` gives the instructions and tools."""
        conversation = self.conversation
        async with self._storing:
            unstored = await self._unstored(history)
            await self._add(new := conversation.fitting(unstored, is_for_request=True))
        added = conversation.window[len(conversation.window) - len(new) :]
        is_new = conversation.take_reopening() or not self._is_loaded
        if conversation.is_full():
            await conversation.compact([*self._prompt, *beside()])
            is_new = True
        if is_new:
            self._window, self._unread = [], self._prompt + conversation.window
        else:
            self._unread += added
        self._is_loaded, self.is_changed = True, is_new or added != unstored

    def window(self) -> list[Native]:
        self._window, self._unread = self._window + self._read(self._unread), []
        return list(self._window)

    def take_reminder(self) -> list[Native]:
        return self._read(self.conversation.take_reminder())

    async def finish(self, history: Sequence[Native]) -> None:
        """Call it when the run ends, however it does. The next run sees to calls that have no result."""
        async with self._storing:
            unstored = await self._unstored(history)
            await self._add(self.conversation.fitting(unstored, is_for_request=False))

    async def _add(self, new: list[Message]) -> None:
        replies = [message for message in new if message.get("role") == "assistant"]
        key = _key(replies[-1]) if replies else None
        answers_our_window = self._is_loaded and replies and replies == new[:1]
        await self.conversation.add(new, new[0].get("input_tokens") if answers_our_window else None, key=key)
        self._last_key = key or self._last_key

    async def _unstored(self, history: Sequence[Native]) -> list[Message]:
        """A history may end long before the thread does, as after a failed run, so look for its last stored reply."""
        conversation, latest, asks_store = self.conversation, list[Message](), False

        async def new_in(messages: list[Message]) -> list[Message]:
            return await conversation.new_in(messages) if asks_store else conversation.unstored(messages)

        if not self._is_loaded:
            asks_store = bool(await conversation.load())
            self._prompt = list(takewhile(_instructs, chain.from_iterable(map(self._translation.to_dicts, history))))
        for message in self._newest_first(history):
            latest.append(message)
            key = _key(message)
            if key and (key == self._last_key or (asks_store and await conversation.thread.has_key(key))):
                self._last_key = key
                results = list(takewhile(result_ids, after_reply := latest[::-1][1:]))
                after_step = after_reply[len(results) :]
                if after_step and _key(after_step[0]) and self._is_loaded and not self.is_changed:
                    return after_step  # the usual case, in the middle of a run
                awaited = without_repeated_results(conversation.window, results)
                return awaited + min(after_step, await new_in(latest[::-1]), key=len)
        return await new_in(list(dropwhile(_instructs, reversed(latest))))

    def _newest_first(self, history: Sequence[Native]) -> Iterator[Message]:
        for native in reversed(history):
            yield from reversed(self._translation.to_dicts(native))

    def _read(self, messages: list[Message]) -> list[Native]:
        for message in messages:
            is_plain = isinstance(message.get("content"), str) and not {"tool_calls", "tool_call_id"} & message.keys()
            if not is_plain and self._translation.field not in message:
                raise RethreadError(
                    f"The window of {self.conversation.thread.name!r} holds messages of another framework or API. "
                    'Use another name, or begin a new window with `thread.compact("reset")`.'
                )
        return self._translation.from_dicts(messages) if messages else []


def _instructs(message: Message) -> bool:
    return message.get("role") == "system"


def _identity(message: Message) -> object:
    """Not its id: a program that keeps its history as text gets new ids with every run."""
    ids = [call["id"] for call in calls_in(message)] or result_ids(message)
    said = ids or "".join(block["text"] for block in blocks(message, "text"))
    content = message["content"] if message.get("role") == "user" and not ids else ()
    attached = [block for block in content if isinstance(block, dict) and block.get("type") != "text"]
    return message.get("role"), said or message.get("text"), *attached


def _key(message: Message) -> str | None:
    """A reply's, under which it is stored together with its results."""
    if message.get("role") != "assistant" or not message.get("id"):
        return None
    return sha256(ascii((message["id"], _identity(message))).encode()).hexdigest()
