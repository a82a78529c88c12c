"""What every adapter does between its framework and a thread. Messages are dicts in the shape of a model API."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from concurrent import futures
from itertools import takewhile
from operator import eq
from typing import Any, Literal, TypedDict, TypeVar, get_args

from ..api import BlockingRethread, Budget, RethreadError
from ..api.library import Reach, client_loop
from ..api.library.estimates import estimate
from .calls import Message, StandIn, answered, last_step, without_repeated_results
from .default_store import default_store

Result = TypeVar("Result")
Strategy = Literal["summary", "remote"]

_MESSAGES_COMPARED = 20  # to find where the stored part of a history ends

logger = logging.getLogger(__name__)


class Options(TypedDict, total=False):
    """What every adapter takes, beside its thread's name and `context_window`."""

    owner: str
    reach: Reach
    rethread: BlockingRethread


class Conversation:
    """Its coroutines belong to the store's own event loop. From any other use `run`, and from none `wait`."""

    def __init__(
        self,
        name: str,
        context_window: int,
        options: Options,
        identity: Callable[[Message], object] = lambda message: message,
        strategy: Strategy = "summary",
        stand_in: StandIn | None = None,
    ) -> None:
        """`identity` is what stays the same when the framework, a cut or redaction changes a message.

        A framework that does not itself see to calls without results gives a `stand_in`.
        """
        if strategy not in get_args(Strategy):
            raise RethreadError(f'`strategy` must be "summary" or "remote", not {strategy!r}.')
        self.strategy: Strategy = strategy
        others: dict[str, Any] = dict(options)
        self._store: BlockingRethread = others.pop("rethread", None) or default_store()
        self.thread = self._store.thread(name, context_window=context_window, **others)
        self.address = self._store, others.get("owner", "local"), name  # equal for two that have one thread
        self.window: list[Message] = []  # as of the last `load`, `add` or `compact`
        self._identity, self._stand_in = identity, stand_in
        self._last_given: list[Message] = []  # the end of the history, which a compaction may have left out
        self._budget = Budget(0)
        self._reminder: str | None = None
        self._is_reopened = self._is_compacting = self._is_stopped = False

    def wait(self, call: Coroutine[Any, Any, Result]) -> Result:
        submitted = self.submit(call)
        try:
            return submitted.result()
        except KeyboardInterrupt:
            if not self._gives_up(submitted):
                futures.wait([submitted])
            raise

    def submit(self, call: Coroutine[Any, Any, Result]) -> futures.Future[Result]:
        """Without waiting, as the garbage collector must: it may be running on a thread that the store needs."""
        self._is_stopped = False
        return self._store.submit(call)

    async def run(self, call: Coroutine[Any, Any, Result]) -> Result:
        token = client_loop.set(asyncio.get_running_loop())
        try:
            submitted = self.submit(call)  # which copies the context
        finally:
            client_loop.reset(token)
        running = asyncio.wrap_future(submitted)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if not self._gives_up(submitted):
                await asyncio.wait([running])
            raise

    def _gives_up(self, submitted: futures.Future[Any]) -> bool:
        """A run that is stopped still has its step stored, but does not wait for a summary."""
        self._is_stopped = True
        return self._is_compacting and submitted.cancel()

    async def load(self) -> list[Message]:
        """Begin each run with this, since another process may have gone on, or the last run have failed."""
        self.window, self._budget = await self.thread.messages(), await self.thread.budget()
        self._last_given = []
        if self._stand_in:  # the last step's results may yet come
            last = last_step(self.window)
            self.window = answered(self.window[: len(self.window) - len(last)], self._stand_in) + last
        return list(self.window)

    def unstored(self, history: Sequence[Message]) -> list[Message]:
        """What follows the thread's last message in a history. If that is not in it, all of it is new."""
        identities = list(map(self._identity, history))
        # A framework goes on from the window that it was handed, or from its own whole history.
        ends = (known[max(len(known) - len(history), 0) :] for known in (self.window, self._last_given))
        return list(history[max(_end_of(list(map(self._identity, known)), identities) for known in ends) :])

    async def new_in(self, history: Sequence[Message]) -> list[Message]:
        """The same for the history that a run begins with, which the program may have kept in a way of its own."""
        new = self.unstored(history)
        return new if len(new) < len(history) else new[await self.thread.count_stored(new) :]

    def fitting(self, new: Sequence[Message], *, is_for_request: bool) -> list[Message]:
        """New messages as they must follow the window, whose last step may lack results."""
        new, last = without_repeated_results(self.window, new), last_step(self.window)
        return answered(last + new, self._stand_in)[len(last) :] if is_for_request and self._stand_in else new

    async def add(
        self, messages: Sequence[Message], input_tokens: int | None = None, *, key: str | None = None
    ) -> None:
        """`input_tokens` is what the model's API reported for the request that these messages answer."""
        if not messages:
            return
        appended = await self.thread.append(messages, key=key, input_tokens=input_tokens)
        self.window = await self.thread.messages() if appended.reopened else self.window + appended.messages
        self._is_reopened |= appended.reopened
        self._last_given = [*self._last_given, *messages][-_MESSAGES_COMPARED:]
        self._budget, self._reminder = appended.budget, appended.reminder or self._reminder

    def is_full(self, unstored: Sequence[Message] = ()) -> bool:
        """Ask before each model call, when every tool call has its result. `unstored` will be sent too."""
        return self._budget.should_compact or estimate(unstored) > (self._budget.remaining or 0)

    def can_reserve(self, unstored: Sequence[Message]) -> bool:
        """Whether a compaction can leave room for these. If not, store them first, and it cuts them."""
        return estimate(unstored) <= self._most_reserved

    @property
    def _most_reserved(self) -> int:
        return (self._budget.context_window or 0) // 2

    async def compact(self, beside: Sequence[object] = ()) -> list[Message]:
        """The next window, which ends with the latest steps so that the run can go on.

        `beside` is what else the request holds: instructions, tools and unstored messages. It commits at once, so if
        the model call fails and the framework forgets the new window, the next `load` still has it.
        """
        reserved = min(estimate(beside), self._most_reserved)
        self._is_compacting = True
        try:
            if self._is_stopped:
                raise asyncio.CancelledError
            window = await self.thread.compact(self.strategy, keep="tail", reserved_tokens=reserved)
        finally:
            self._is_compacting = False
        if window.remark:
            logger.warning("%s", window.remark)
        self.window, self._budget, self._reminder = window.messages, await self.thread.budget(), None
        return list(self.window)

    def take_reopening(self) -> bool:
        """Whether the model's API has compacted unasked, so that `window` must replace the framework's history."""
        is_reopened, self._is_reopened = self._is_reopened, False
        return is_reopened

    def take_reminder(self) -> list[Message]:
        """To go at the end of one request, and into no history. Mostly there is none."""
        reminder, self._reminder = self._reminder, None
        return [{"role": "user", "content": reminder}] if reminder else []


def _end_of(known: Sequence[object], history: Sequence[object]) -> int:
    """Where `known` ends in a history, or 0. Words recur, so it is where the most messages before it agree too."""

    def agreeing(end: int) -> int:
        return sum(takewhile(bool, map(eq, reversed(known), reversed(history[max(end - len(known), 0) : end]))))

    return max((end for end, last in enumerate(history, 1) if known and last == known[-1]), key=agreeing, default=0)
