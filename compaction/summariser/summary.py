"""A model's summary of a window. One too long for the model is summarised part by part, oldest first."""

from collections.abc import Awaitable, Callable, Sequence

import anyio
import anyio.to_thread
from msgspec import Struct

from ...storage.records import Item
from ...storage.redaction import redact
from ..truncation import Count, clip
from .client import ModelClient, Overflow, open_client
from .prompt import Part, compose, is_worth_showing, read_instructions, split
from .protocols import Prompt
from .settings import SummariserSettings, SummaryFailed

Progress = Callable[[int, int, str], Awaitable[None]]

MOST_OVERFLOWS = 8
MOST_BAD_REPLIES = 2

_SMALLEST_PART = 64
_SHORTEST_SUMMARY = 32
_NOTICE_TOKENS = 50
# The model's tokeniser is not ours, and its chat template takes tokens too.
_USABLE_SHARE = 0.9


async def summarise(
    items: Sequence[Item],
    *,
    previous: str | None,
    ledger: str,
    max_tokens: int,
    settings: SummariserSettings,
    count: Count,
    progress: Progress | None = None,
) -> str:
    """A whole summary of `previous` and `items` within `max_tokens`, or `SummaryFailed`."""
    if not settings.configured:
        raise SummaryFailed("no summariser is configured")
    if max_tokens < _SHORTEST_SUMMARY + _NOTICE_TOKENS:
        raise SummaryFailed(f"the new window has only {max_tokens} tokens to spare for a summary")
    shown = [item for item in items if is_worth_showing(item, bool(previous))]
    if not (shown or previous):
        raise SummaryFailed("the window holds nothing to summarise")
    instructions, most = read_instructions(settings.prompt_file), max_tokens - _NOTICE_TOKENS
    so_far, ledger = redact(previous or "")[0], redact(ledger)[0]
    summary = _RunningSummary(so_far, shown, ledger, instructions, most, count, settings.window, settings.max_parts)
    with anyio.move_on_after(settings.timeout):
        async with open_client(settings) as model:
            return await summary.run(model, progress)
    raise SummaryFailed(f"the model took more than {settings.timeout:g} s; raise summariser.timeout")


class _RunningSummary(Struct):
    """Each request turns the summary so far and the next part into a new summary so far."""

    text: str
    unread: list[Item]
    ledger: str
    instructions: str
    max_tokens: int
    count: Count
    window: int
    parts_left: int
    overflows: int = 0
    bad_replies: int = 0
    left_out: list[Item] = []
    was_clipped: bool = False

    @property
    def _length(self) -> int:
        """The longest summary that is accepted."""
        return min(self.max_tokens, self.window // 4)

    @property
    def _reply_limit(self) -> int:
        """Thoughts count against the limit, so it is above the length, and grows after a bad reply."""
        limit = max(self._length * 3 // 2, 4096) * 3**self.bad_replies
        return min(limit, self.window // (3 if self.bad_replies else 4))

    async def run(self, model: ModelClient, progress: Progress | None) -> str:
        requests = 0
        parts: list[Part] = []
        while True:
            parts = parts or await anyio.to_thread.run_sync(self._plan)
            if progress:
                await progress(requests, requests + len(parts), f"Summarising {_name(parts[0].items)}")
            requests += 1
            if not await self._add(parts.pop(0), model):
                parts = []
            elif not parts:
                break
        if progress:
            await progress(requests, requests, "Summarised")
        return self._notice() + self.text

    def _plan(self) -> list[Part]:
        usable = int(self.window * _USABLE_SHARE) - self._reply_limit
        so_far = max(self.count(self._fitting_summary()), self._length)
        room = usable - so_far - self._size(self._prompt(transcript=" ", so_far=" "))
        if room < _SMALLEST_PART:
            raise SummaryFailed(f"the model's window (about {self.window:,} tokens) is too small")
        return split(self.unread, room, self.parts_left, self.count) or [Part([], "")]

    async def _add(self, part: Part, model: ModelClient) -> bool:
        """False after a failure that calls for a new plan."""
        so_far = self._fitting_summary()
        prompt = self._prompt(part.transcript, so_far)
        size = await anyio.to_thread.run_sync(self._size, prompt)
        try:
            reply = await model.ask(prompt, size, self._reply_limit)
        except Overflow as overflow:
            self._shrink(size + self._reply_limit, overflow.window)
            return False
        if reply.ran_out or not reply.text or self.count(reply.text) > self._length:
            self.bad_replies += 1
            if self.bad_replies > MOST_BAD_REPLIES:
                fault = "cut short" if reply.ran_out else "too long" if reply.text else "empty"
                raise SummaryFailed(f"the model's summary was {fault}")
            return False
        if part.items:
            start = next(at for at, item in enumerate(self.unread) if item is part.items[0])
            self.left_out += self.unread[:start]
            self.unread = self.unread[start + len(part.items) :]
        self.was_clipped |= so_far != self.text
        self.text = reply.text
        self.parts_left -= 1
        return True

    def _shrink(self, tried: int, stated: int | None) -> None:
        self.overflows += 1
        if self.overflows > MOST_OVERFLOWS:
            raise SummaryFailed("no request fitted the model's window; set summariser.context_window")
        self.window = stated if stated and stated < tried else tried // 2

    def _fitting_summary(self) -> str:
        return clip(self.text, self.window // 4, self.count)

    def _prompt(self, transcript: str, so_far: str) -> Prompt:
        return compose(
            self.instructions,
            so_far=so_far,
            ledger=clip(self.ledger, self.window // 8, self.count),
            transcript=transcript,
            # Paths and ids take several tokens a word, and models overshoot.
            words=self._length // (3 * 2**self.bad_replies),
        )

    def _size(self, prompt: Prompt) -> int:
        return self.count(prompt.instructions) + self.count(prompt.text)

    def _notice(self) -> str:
        losses = ["part of the earlier summary"] if self.was_clipped else []
        if self.left_out:
            losses.append(_name(self.left_out))
        if not losses:
            return ""
        return f"[Left out, too long for the summariser: {' and '.join(losses)}. Search the history.]\n"


def _name(items: list[Item]) -> str:
    if len(items) > 1:
        return f"{len(items):,} items from #{items[0].id} to #{items[-1].id}"
    return f"item #{items[0].id}" if items else "the earlier summary"
