"""Asking an owner's other stores to forget. Each works out for itself what goes, since it may hold more."""

import math
import re
import secrets
import time
from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec import Struct

from ...storage.archive.lines import Key
from ...storage.forgetting.removal import Removal
from ...storage.forgetting.tombstones import (
    history_key,
    note_key,
    notes_and_decisions_key,
    record_tombstone,
    scope_key,
    summaries_key,
)
from ...storage.records import LOCAL_OWNER, Note, Span, Thread, record_key, thread_key
from ...storage.redaction import redact
from ...storage.store import Store
from ..sync.membership import Choice, has_joined, read_membership
from .quotes import length_kept
from .targets import Target, threads_in

Travels = Callable[[Thread], bool]

_MARKER_AT_END = re.compile(r"\[redacted: [^\[\]]+\]\Z")


class _Cut(Struct, array_like=True):
    """A note's version, and what it keeps: so many characters, and then a marker or nothing."""

    logical_time: float
    at: float
    kept: int
    marker: str


class ForgetRequest(Struct, kw_only=True, omit_defaults=True):
    """Only hashes and times."""

    key: Key
    threads: list[Key] = []  # those that the items or the note are in. With neither, they go themselves
    items: list[Key] = []
    rewound: set[Key] = set()  # items that go, and that decisions may rest on. The others may not have heard yet
    note: Key | None = None
    cuts: list[_Cut] = []  # for a secret that was split over appends. Then `items` are those that quote it
    scope: Key | None = None  # of a project, or of all, whose other threads lose what is dated up to `at`
    remotes: list[Key] = []  # of that project, since its folder's path may hold another repository elsewhere
    before: float | None = None
    at: float
    tombstones: dict[Key, float] = {}  # for a machine that has the transcript, and has not read it


async def travelling(store: Store) -> dict[str, Travels]:
    """For each owner that has other stores, which of this one's threads they have or may get."""
    owners: dict[str, Travels] = dict.fromkeys(await store.links.owners(), lambda _: True)
    if has_joined(store.folder):
        choice, shared = Choice(store.folder, read_membership(store.folder).projects), await store.links.shared()
        owners[LOCAL_OWNER] = lambda thread: thread.id in shared or choice.allows(thread)
    return owners


async def requests_for(store: Store, target: Target, removal: Removal) -> dict[str, ForgetRequest]:
    """By owner. They name nothing of a thread that never leaves this store."""
    requests = {}
    for owner, travels in (await travelling(store)).items():
        threads = [thread for thread in removal.losing if thread.owner == owner and travels(thread)]
        is_everywhere = target == Target(owner=target.owner, before=target.before) and target.owner in (None, owner)
        if threads or is_everywhere:
            requests[owner] = await _request(store, target, removal, threads)
    return requests


async def request_clearing(store: Store, threads: Sequence[Thread], removal: Removal) -> None:
    """Pass on the clearing of a split secret from these threads, whose first piece may have left already."""
    owner = threads[0].owner
    if not (travels := (await travelling(store)).get(owner)) or not (threads := list(filter(travels, threads))):
        return
    request, ids = _naming(threads), {thread.id for thread in threads}
    for note, part in await store.forgetting.note_parts(ids):
        if (left := removal.cut_notes.get(note)) is not None:
            kept, marker = length_kept(redact(part)[0], left), _MARKER_AT_END.search(left)  # as the part left
            request.cuts.append(_Cut(note.logical_time, note.at, kept, marker[0] if marker and left[kept:] else ""))
    quoting = (await store.items.get_many(removal.quoting_items)).values()
    request.items = [item.key or 0 for item in quoting if item.thread_id in ids]
    if request.cuts:
        removal.synced_for = owner
        await save_request(store, owner, request)


def _naming(threads: Sequence[Thread]) -> ForgetRequest:
    keys = sorted({key for thread in threads for key in _keys_of(thread)})
    return ForgetRequest(key=secrets.randbits(63), threads=keys, at=time.time())


async def _request(store: Store, target: Target, removal: Removal, threads: list[Thread]) -> ForgetRequest:
    request = _naming(threads)
    for thread in threads:  # a machine's tombstones name its owner as `local`
        for key_of in (history_key, notes_and_decisions_key, summaries_key):
            if (until := removal.tombstones.get(key_of(thread.owner, thread.name))) is not None:
                request.tombstones[key_of(LOCAL_OWNER, thread.name)] = until
    names = {thread.id: thread.name for thread in threads}
    rested_on = [*target.items, *(one.source_item for one in removal.decisions if one.source_item)]
    request.rewound = {
        item.key or 0
        async for item in store.forgetting.each_item(rested_on)
        if item.rewound and item.thread_id in names
    }
    if target.items:
        for item in (await store.items.get_many(target.items)).values():
            if item.thread_id in names:
                request.items.append(item.key or 0)
                request.tombstones[record_tombstone(item, names[item.thread_id])] = item.at
    elif target.note is not None:
        scope, path = "thread" if target.thread else "project", redact(target.note)[0]
        request.note, now = _path_key(path, scope), await store.log.now()
        request.tombstones |= {note_key(LOCAL_OWNER, one.name, path, scope): now for one in threads}
    else:
        request.before = None if target.before == math.inf else target.before
        request.scope = None if target.thread else scope_key(LOCAL_OWNER, target.project)
        request.remotes = sorted({record_key(thread.remote) for thread in threads if target.project is not None})
        until = min(request.at, request.before or math.inf)
        for key in (history_key(LOCAL_OWNER, thread.name) for thread in threads):
            request.tombstones[key] = max(until, request.tombstones.get(key, 0))
    return request


async def add_rewinds(store: Store, owner: str, request: ForgetRequest) -> None:
    """Before it is carried out, since they say which decisions count."""
    for thread in await _named(store, owner, request) if request.rewound else ():
        async with store.transaction():
            await store.ingest.add_rewound(thread, request.rewound)


async def target_of(store: Store, owner: str, request: ForgetRequest) -> Target:
    """What a request means in this store."""
    named, nothing = await _named(store, owner, request), Target(thread_ids=frozenset())
    if request.items or request.cuts:
        held = [await store.ingest.held([Span(thread)], request.items) for thread in named]
        ids = tuple(item_id for items in held for item_id, _, _ in items.values())
        if request.cuts:
            return Target(items=ids, cut_notes=await _cut_notes(store, named, request.cuts))
        return Target(items=ids) if ids else nothing
    if request.note is not None:
        notes = await store.forgetting.note_parts(thread.id for thread in named)
        note = next((note for note, _ in notes if _path_key(note.path, note.scope) == request.note), None)
        if not note or not (thread := await store.threads.get(note.thread_id)):
            return nothing
        if note.scope == "project":
            return Target(owner=owner, project=thread.project, note=note.path)
        return Target(thread=thread, note=note.path)
    in_scope, _ = await _in_scope(store, owner, request)
    ids = frozenset(thread.id for thread in (*named, *in_scope))
    if request.before is not None:
        return Target(thread_ids=ids, before=request.before)
    whole = await threads_in(store, Target(thread_ids=frozenset(thread.id for thread in named)))
    return Target(thread_ids=ids, before=request.at, whole=frozenset(whole))


async def _named(store: Store, owner: str, request: ForgetRequest) -> list[Thread]:
    keys = set(request.threads)
    return [one for one in await store.threads.all() if one.owner == owner and not keys.isdisjoint(_keys_of(one))]


async def _in_scope(store: Store, owner: str, request: ForgetRequest) -> tuple[list[Thread], bool]:
    """The threads that its scope takes here, and whether it spares any that lie in it."""
    travels, is_all = (
        (await travelling(store)).get(owner, lambda _: True),
        request.scope == scope_key(LOCAL_OWNER, None),
    )
    own = (thread for thread in await store.threads.all() if thread.owner == owner)
    within = [thread for thread in own if is_all or request.scope == scope_key(LOCAL_OWNER, thread.project)]
    same = (thread for thread in within if is_all or not thread.remote or record_key(thread.remote) in request.remotes)
    taken = list(filter(travels, same))
    return taken, len(taken) < len(within)


async def _cut_notes(store: Store, threads: list[Thread], cuts: list[_Cut]) -> dict[Note, str]:
    by_time = {(cut.logical_time, cut.at): cut for cut in cuts}
    parts = await store.forgetting.note_parts(thread.id for thread in threads)
    return {
        note: part[: cut.kept] + cut.marker
        for note, part in parts
        if (cut := by_time.get((note.logical_time, note.at)))
    }


async def tombstones_of(store: Store, request: ForgetRequest) -> dict[int, float]:
    """For a machine. None is later than now, whatever the other machine's clock said."""
    _, spares_some = await _in_scope(store, LOCAL_OWNER, request)  # whose unread turns a scope's would keep out
    scope = {} if request.scope is None or spares_some else {request.scope: min(request.at, request.before or math.inf)}
    return {key: min(until, time.time()) for key, until in (request.tombstones | scope).items()}


async def save_request(store: Store, owner: str, request: ForgetRequest) -> None:
    await store.links.save_forget_request(owner, request.key, msgspec.json.encode(request).decode())


async def stored_requests(store: Store, owner: str, keys: Iterable[int]) -> list[ForgetRequest]:
    texts = [await store.links.forget_request(owner, key) for key in keys]
    return sorted((msgspec.json.decode(text, type=ForgetRequest) for text in texts if text), key=lambda one: one.at)


def _keys_of(thread: Thread) -> set[int]:
    """A thread's key changes when its transcript is first read, which another store may not know yet."""
    return {thread.key, thread_key(thread.name, "fed", thread.created_at)}


def _path_key(path: str, scope: str) -> int:
    return record_key(scope, redact(path)[0])
