"""How times, counts, items and threads are put into words, wherever they are shown."""

import time
from collections.abc import Sequence
from typing import Protocol

from ..compaction.text import age, one_line, shorten
from ..storage.records import LOCAL_OWNER, Item, Note, Thread
from ..storage.teams.names import author_of

MOST_LISTED = 10


class _Saved(Protocol):
    """A thread's note, or a project's."""

    @property
    def path(self) -> str: ...
    @property
    def version(self) -> int: ...
    @property
    def size(self) -> int: ...


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(lines: Sequence[str]) -> str:
    """The first few, indented, to follow a heading."""
    more = [f"and {len(lines) - MOST_LISTED:,} more"] if len(lines) > MOST_LISTED else []
    return "".join(f"\n  {line}" for line in (*lines[:MOST_LISTED], *more))


def who(item: Item) -> str:
    """For example `user`, `assistant call Bash`, `tool result Bash (failed)` or `system summary`."""
    kind = None if item.kind == "message" else item.kind
    rewound = "rewound" if item.role == "teammate" else "rewound by the user"
    marks = [mark for mark, applies in (("failed", item.failed), (rewound, item.rewound)) if applies]
    tool = item.tool and shorten(item.tool, 80)
    return " ".join(filter(None, (item.role, kind, tool, f"({', '.join(marks)})" if marks else None)))


def note_label(note: Note) -> str:
    writer = "a teammate" if author_of(note.path) else "the user" if note.by_user else "an agent"
    return f"project note (by {writer})" if note.scope == "project" else "note"


def note_heading(note: Note) -> str:
    return f"{note_label(note)} {note.path}, {when(note.at)}"


def item_heading(item: Item) -> str:
    return f"#{item.id} {who(item)}, {when(item.at)}, window {item.window}"


def thread_line(thread: Thread) -> str:
    details = filter(None, (thread.client or thread.mode, age(thread.updated_at), one_line(thread.project)))
    return f'thread="{thread.name}" ({shorten(", ".join(details), 200)}): {one_line(thread.title or "untitled")}'


def whose(thread: Thread) -> str:
    return "" if thread.owner == LOCAL_OWNER else f' (owner "{thread.owner}")'


def note_saved(note: _Saved, redactions: int) -> str:
    return f"Saved {note.path} (version {note.version}, {plural(note.size, 'byte')}). {redacted(redactions)}".rstrip()


def redacted(redactions: int) -> str:
    return f"{plural(redactions, 'secret')} redacted." if redactions else ""


def notice_line(notice: str) -> str:
    """To follow a heading, with its line break."""
    return notice and f"\n[{notice}]"
