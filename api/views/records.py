"""What people are shown, by the command line and the viewer. These records are also the JSON of both."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from ...compaction.text import common_start
from ...storage.records import Item, Kind, Note, Relation, Role, Thread
from ..call import Call
from ..replies import who
from .caveats import Caveats

_GENERATED_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_SHORT_NAME_LENGTH = 8


class ThreadView(Struct, frozen=True):
    name: str
    short_name: str  # enough of the name for a command to find this thread
    title: str
    client: str
    project: str
    relation: Relation | None
    windows: int
    size: int
    created_at: float
    updated_at: float


class ItemView(Struct, frozen=True):
    id: int
    thread: str
    window: int
    role: Role
    kind: Kind
    tool: str | None
    label: str
    at: float
    size: int
    failed: bool
    rewound: bool
    text: str
    is_cut: bool  # there is more text than this
    caveat: str  # says that the item shows work that was called off


class NoteView(Struct, frozen=True):
    thread: ThreadView
    path: str
    version: int
    size: int
    at: float
    window: int


async def view_threads(call: Call, threads: Sequence[Thread]) -> list[ThreadView]:
    names = await call.store.threads.names(call.owner) if threads else []
    # A subagent that extends its parent's name does not make that parent's prefix ambiguous.
    names = [name for name in names if "/" not in name]
    return [
        ThreadView(
            name=thread.name,
            short_name=_short_name(thread.name, names),
            title=thread.title or "untitled",
            client=thread.client or thread.mode,
            project=thread.project,
            relation=thread.relation,
            windows=thread.window,
            size=thread.size,
            created_at=thread.created_at,
            updated_at=thread.updated_at,
        )
        for thread in threads
    ]


async def threads_by_id(call: Call, ids: Sequence[int]) -> dict[int, ThreadView]:
    threads = await call.store.threads.get_many(ids)
    return dict(zip(threads, await view_threads(call, list(threads.values())), strict=True))


def _short_name(name: str, names: Sequence[str]) -> str:
    """A name that somebody chose stays whole. `names` is sorted."""
    if not _GENERATED_NAME.fullmatch(name):
        return name
    place = bisect_left(names, name)
    shared = [common_start(name, other) for other in names[max(place - 1, 0) : place + 2] if other != name]
    return name[: max(_SHORT_NAME_LENGTH, max(shared, default=0) + 1)]


async def view_item(item: Item, thread: Thread, caveats: Caveats, characters: int | None = None) -> ItemView:
    """With only so many `characters` of its text, if that is given."""
    text = item.text if characters is None else item.head(characters + 1)
    return ItemView(
        id=item.id,
        thread=thread.name,
        window=item.window,
        role=item.role,
        kind=item.kind,
        tool=item.tool,
        label=who(item),
        at=item.at,
        size=item.size,
        failed=bool(item.failed),
        rewound=bool(item.rewound),
        text=text[:characters],
        is_cut=characters is not None and len(text) > characters,
        caveat=await caveat_on(item, caveats),
    )


async def caveat_on(found: Item | Note, caveats: Caveats) -> str:
    return (await caveats.about(found)).strip().removeprefix("[").removesuffix("]")


async def view_notes(call: Call, notes: Sequence[Note]) -> list[NoteView]:
    threads = await threads_by_id(call, [note.thread_id for note in notes])
    return [NoteView(threads[n.thread_id], n.path, n.version, n.size, n.at, n.window) for n in notes]
