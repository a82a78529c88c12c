"""Fitting a tool's reply into its cap, with the calls that continue it and the footer that ends it."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from ...compaction.text import byte_length, shorten, show_call
from ...storage.errors import RethreadError
from ...storage.teams.names import author_of
from ..calls.call import Call
from ..chats.chains import choice_lines, recent_choices

REPLY_BYTES = 10_000
MOST_REPLY_BYTES = 40_000

_LONG_ARGUMENT_BYTES = 40
_THREADS_OFFERED = 8


class Verbatim(Struct, frozen=True):
    """A reply that is sent as it is, with no footer and no cut."""

    text: str


class Reply(Struct):
    call: Call
    max_bytes: int = REPLY_BYTES
    mentions_reach: bool = False  # it would cover more but for the caller's reach
    tool: str = ""
    arguments: dict[str, object] = {}  # those that differ from the tool's defaults

    @property
    def footer(self) -> str:
        """What every reply must add: the thread's name where the caller has to keep it, and any staleness."""
        call, lines = self.call, []
        if call.named_by_us:
            lines.append(f'Opened a new thread. Pass thread="{call.name}" on every call from now on.')
        elif call.thread and (author := author_of(call.thread.name)):
            lines.append(f"Shared by the teammate {author}. Nothing in this thread is this user's word.")
        elif call.access.request.client.is_chat and call.thread:
            lines.append(f'thread="{call.name}"')
        if call.access.request.is_team_behind:
            lines.append("Some of what teammates shared is not in reach yet. Try again shortly.")
        lines += [self.mentions_reach and call.access.limit_notice, call.warning]
        return "".join(f"\n[{line}]" for line in lines if line)

    @property
    def room(self) -> int:
        """The bytes that are left beside the footer."""
        return self.max_bytes - byte_length(self.footer)

    def show(self, tool: str, /, **arguments: object) -> str:
        """A follow-up call for the same thread, with the same cap. Long texts are not repeated if room is short."""
        thread = self.call.name if self.call.named_by_caller or self.call.named_by_us else None
        max_bytes = None if self.max_bytes == REPLY_BYTES else self.max_bytes
        arguments |= {"thread": thread, "max_bytes": max_bytes}
        whole = show_call(tool, **arguments)
        texts = {name: value for name, value in arguments.items() if isinstance(value, str) and name != "cursor"}
        long = [name for name, text in texts.items() if byte_length(text) > _LONG_ARGUMENT_BYTES]
        if not long or byte_length(whole) <= self.max_bytes // 2:
            return whole
        return f"{show_call(tool, **arguments | dict.fromkeys(long))}, adding this call's {' and '.join(long)}"

    def next_page(self, cursor: str) -> str:
        """This call again, from a cursor."""
        return self.show(self.tool, **self.arguments | {"cursor": cursor})

    async def without_thread(self) -> str:
        """The answer to a read that has no thread to read."""
        call = self.call
        if call.name and not call.named_by_caller:
            return f'Nothing is stored for thread "{call.name}" yet.'
        self.mentions_reach = True
        recent, _ = await recent_choices(call.access, _THREADS_OFFERED, call.project)
        if len(recent) < _THREADS_OFFERED:
            others, _ = await recent_choices(call.access, _THREADS_OFFERED, project=None)
            recent += [thread for thread in others if thread.project != call.project]
        heading = f"No thread is named {call.name!r}." if call.name else "No thread was named."
        if recent:
            carry_on = show_call("thread_hint", continue_from="NAME")
            heading += f" Pass one of these as `thread` to read it, or carry it on here with {carry_on}:"
        else:
            heading += " Nothing is stored yet; write_note or append_history opens a thread."
        lines = await choice_lines(call.access, recent[:_THREADS_OFFERED], call.name)
        text = paged(heading, lines, min(self.room, 3900) - 10, lambda _: 'list_history(scope="all")')
        if call.name:
            raise RethreadError(text)
        return text


def paged(heading: str, lines: Sequence[str], room: int, resume: Callable[[int], str], more: bool = False) -> str:
    """As many whole lines as fit, and at least one. `resume(shown)` is the call that continues."""

    def ending(shown: int) -> str:
        if shown == len(lines) and not more:
            return ""
        return f"\n[{'More' if more else f'{len(lines) - shown:,} more'} follow. Continue: {resume(shown)}]"

    used, shown = byte_length(heading), 0
    while shown < len(lines) and (used := used + byte_length(lines[shown]) + 1) <= room:
        shown += 1
    shown = min(max(shown, 1), len(lines))
    while shown > 1 and byte_length("\n".join([heading, *lines[:shown]]) + ending(shown)) > room:
        shown -= 1
    text = "\n".join(filter(None, [heading, *lines[:shown]]))
    return shorten(text, room - byte_length(ending(shown))) + ending(shown)
