"""Pieces that several replies share."""

import time
from collections.abc import Callable, Sequence

from ..compaction.text import age, byte_length, one_line, shorten, show_call
from ..storage.errors import RethreadError
from ..storage.records import Item, Thread
from .call import Call

_THREADS_OFFERED = 8


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def who(item: Item) -> str:
    """For example `user`, `assistant call Bash`, `tool result Bash (failed)` or `system summary`."""
    kind = None if item.kind == "message" else item.kind
    marks = [mark for mark, applies in (("failed", item.failed), ("rewound by the user", item.rewound)) if applies]
    tool = item.tool and shorten(item.tool, 80)
    return " ".join(filter(None, (item.role, kind, tool, f"({', '.join(marks)})" if marks else None)))


def item_heading(item: Item) -> str:
    return f"#{item.id} {who(item)}, {when(item.at)}, window {item.window}"


def thread_line(thread: Thread) -> str:
    details = filter(None, (thread.client or thread.mode, age(thread.updated_at), one_line(thread.project)))
    return f'thread="{thread.name}" ({shorten(", ".join(details), 200)}): {one_line(thread.title or "untitled")}'


def check_window(thread: Thread, window: int | None) -> None:
    if window is not None and window > thread.window:
        raise RethreadError(f"This thread has windows 1 to {thread.window}. Ask for one of those.")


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


async def without_thread(call: Call) -> str:
    """The answer to a read that has no thread to read."""
    if call.name and not call.named_by_caller:
        return f'Nothing is stored for thread "{call.name}" yet.'
    call.is_narrowed = True
    recent = await call.store.threads.recent(call.owner, project=call.project, limit=_THREADS_OFFERED)
    if len(recent) < _THREADS_OFFERED:
        others = await call.store.threads.recent(call.owner, limit=_THREADS_OFFERED)
        recent += [thread for thread in others if thread.project != call.project]
    heading = f"No thread is named {call.name!r}." if call.name else "No thread was named."
    if recent:
        carry_on = show_call("thread_hint", continue_from="NAME")
        heading += f" Pass one of these as `thread` to read it, or carry it on here with {carry_on}:"
    else:
        heading += " Nothing is stored yet; write_note or append_history opens a thread."
    lines = list(map(thread_line, recent[:_THREADS_OFFERED]))
    text = paged(heading, lines, min(call.room, 3900) - 10, lambda _: 'list_history(scope="all")')
    if call.name:
        raise RethreadError(text)
    return text
