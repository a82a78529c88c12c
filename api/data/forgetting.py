"""`rethread forget`: saying what will go, and then leaving no trace of it."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from ...compaction.text import one_line, shorten
from ...storage.errors import RethreadError
from ...storage.forgetting.removal import Removal
from ...storage.records import LOCAL_OWNER, Item, Thread
from ...storage.remotes import remote_of
from ...storage.search.index import MAX_QUERY_CHARACTERS
from ...storage.search.query import Search
from ...storage.store import Store
from ..drafts import delete_abandoned_drafts
from ..names import no_such_item
from ..service import Service
from ..wording import item_heading, plural, thread_line, when
from .leftovers import finish_wipe, wiping
from .quotes import CLEAR, Quotes
from .removal import plan_removal
from .targets import Target, catch_up, project_around, read_project

_MOST_SHOWN = 10
_HITS_COMPARED = 40
_PREVIEW_BYTES = 80
_SHORT_TEXT = 200  # characters; of so few, any run of words is worth a mention


async def preview(service: Service, target: Target, quotes: Quotes, *, with_text: bool = True) -> str | None:
    """What `forget` would do; None if the store holds nothing of the target.

    Leave the text out unless the user is to be asked: an agent's shell output would carry it back into the store.
    """
    store = service.store
    items = await store.items.get_many(target.items)
    if missing := [item_id for item_id in target.items if item_id not in items]:
        raise no_such_item(missing[0])
    await catch_up(service, target)
    removal = await plan_removal(store, target, quotes)
    notes = {(note.thread_id, note.path) for note in removal.notes}
    counts = {"thread": removal.threads, "item": removal.items, "note": notes, "decision": removal.decisions}
    threads = await store.threads.all()
    if not any(counts.values()) and not removal.cut_notes and not removal.cut_decisions:
        await _refuse_if_elsewhere(store, target, threads)
        return None
    counted = ", ".join(plural(len(some), noun) for noun, some in counts.items() if some)
    period = "" if target.before in (None, math.inf) else f", from before {when(target.before or 0)}"
    in_project = "" if target.project is None else f", of the project {target.project}"
    lines = [f"To be forgotten: {counted or 'old parts of notes or decisions'}{in_project}{period}."]
    lines += [*_listed([*items.values(), *removal.threads], with_text), *_traces(removal)]
    if staying := await _staying(service, target, threads, list(items.values()), removal, quotes):
        lines += ["These hold some of the same words, and stay unless you forget them too:"]
        lines += _listed(staying, with_text)
    gone = {thread.id for thread in removal.threads}
    if children := [thread for thread in threads if thread.parent_id in gone and thread.id not in gone]:
        lines += ["These came from it. They keep only what is their own:", *_listed(children, with_text)]
    if nearby := _nearby_projects(target, threads, gone):
        lines += ["These projects overlap that folder or are its clones, and stay unless you forget them too:", *nearby]
    return "\n".join(lines)


async def forget(service: Service, target: Target, quotes: Quotes | None = None) -> None:
    """The work is done before the transaction, in which it is only checked. The preview's quotes spare some."""
    store, quotes = service.store, quotes or Quotes()
    await catch_up(service, target)  # or the turns not yet stored would arrive afterwards
    await read_project(service, target)
    async with wiping(store, service.index):
        planned_at = await store.log.head()
        removal = await plan_removal(store, target, quotes)
        await store.forgetting.hash_items(removal)
        async with store.transaction():
            if await store.log.head() != planned_at:
                earlier, removal = removal, await plan_removal(store, target, quotes)
                removal.tombstones, removal.hashed_items = earlier.tombstones | removal.tombstones, earlier.hashed_items
            await store.forgetting.remove(removal)


async def finish_interrupted(service: Service) -> bool:
    """Clear what a killed export or forget left. Says whether a forget was unfinished."""
    delete_abandoned_drafts(service.folder)
    return await finish_wipe(service.store, service.index)


async def _refuse_if_elsewhere(store: Store, target: Target, threads: Sequence[Thread]) -> None:
    """To say that nothing is stored would be false comfort when it is only filed under another name."""
    if target.thread and target.note is not None:
        note = await store.notes.find(await store.threads.lineage(target.thread), target.note)
        if note and (holder := await store.threads.get(note.thread_id)):
            raise RethreadError(
                f'{note.path} is inherited from the thread "{holder.name}", so nothing was forgotten. '
                f'To forget it there, give --thread "{holder.name}".'
            )
    if all(thread.project != target.project for thread in threads) and (nearby := _nearby_projects(target, threads)):
        advice = "Give one of these, or choose single threads with --thread:"
        raise RethreadError(
            "\n".join([f"{target.project} is not a stored project, so nothing was forgotten. {advice}", *nearby])
        )


def _nearby_projects(target: Target, threads: Sequence[Thread], gone: Container[int] = ()) -> list[str]:
    """Threads are stored by folder, so a project's can be in the one around it, in others inside it, or in clones."""
    if (folder := target.project) is None:
        return []
    around = project_around(folder)
    remotes = {remote_of(folder), *(thread.remote for thread in threads if thread.project == folder)} - {""}

    def relation(thread: Thread) -> str:
        if thread.project == around:
            return "also from outside that folder"
        if Path(thread.project).is_relative_to(folder):
            return "inside that folder"
        return "in another clone" if thread.remote in remotes else ""

    others = (one for one in threads if one.project != folder and one.id not in gone)
    sizes = Counter((one.project, relation(one)) for one in others if target.owner in (None, one.owner))
    lines = [
        f'--project "{project}" ({plural(count, "thread")}, {how})'
        for (project, how), count in sorted(sizes.items())
        if how
    ]
    return _listed(lines, with_text=False)


def _traces(removal: Removal) -> Iterator[str]:
    traces = [
        (removal.quoting_items, "item", "copies, hints, summaries and Rethread's own replies that may quote it"),
        (removal.titled, "title", "made from it"),
        ({(note.thread_id, note.path) for note in removal.cut_notes}, "note", "the old or inherited part"),
        (removal.cut_decisions, "decision", "the words that quote it; what was decided still holds"),
    ]
    if any(some for some, _, _ in traces):
        yield "With it go:"
        yield from (f"  {plural(len(some), noun)}: {what}" for some, noun, what in traces if some)


async def _staying(
    service: Service, target: Target, stored: Sequence[Thread], items: Sequence[Item], removal: Removal, quotes: Quotes
) -> list[Item | str]:
    """Other people's words are not ours to cut, but whoever forgets a secret wants to know who repeated it."""
    store, going = service.store, {*removal.items, *removal.quoting_items}
    threads = {thread.id: thread for thread in stored}
    sources = [(item.thread_id, item.head(MAX_QUERY_CHARACTERS)) for item in items[:_MOST_SHOWN]]
    if target.note is not None:
        sources += [(note.thread_id, await store.notes.text(note)) for note in removal.notes[-_MOST_SHOWN:]]
    searches = [
        Search(text=text[:MAX_QUERY_CHARACTERS], owner=threads[thread_id].owner, limit=_HITS_COMPARED)
        for thread_id, text in sources
        if text.strip()
    ]
    least = 1 if any(len(text) < _SHORT_TEXT for _, text in sources) else CLEAR
    found: dict[int, Item] = {}
    for search in searches:
        for item in (hit.found for hit in (await service.index.search(search)).hits):
            if isinstance(item, Item) and item.id not in going and quotes.overlap(item.text) >= least:
                found[item.id] = item
    # Notes are read, not searched: an old version can hold the words, and a cut one may be about to lose them.
    owners, taken = {search.owner for search in searches}, set(removal.notes)
    notes: dict[object, str] = {}
    for note, part in await store.forgetting.note_parts(one.id for one in threads.values() if one.owner in owners):
        if note not in taken and quotes.overlap(removal.cut_notes.get(note, part)) >= least:
            notes[note.thread_id, note.path] = f'note {note.path} of thread "{threads[note.thread_id].name}"'
    return [*notes.values(), *found.values()]


def _listed(entries: Sequence[Item | Thread | str], with_text: bool) -> list[str]:
    more = [f"  and {len(entries) - _MOST_SHOWN:,} more"] if len(entries) > _MOST_SHOWN else []
    return [*(f"  {_line(entry, with_text)}" for entry in entries[:_MOST_SHOWN]), *more]


def _line(entry: Item | Thread | str, with_text: bool) -> str:
    if isinstance(entry, Item):
        start = shorten(one_line(entry.head(2 * _PREVIEW_BYTES)), _PREVIEW_BYTES)
        return item_heading(entry) + f": {start}" * with_text
    if isinstance(entry, Thread):
        owner = "" if entry.owner == LOCAL_OWNER else f' (owner "{entry.owner}")'
        return (thread_line(entry) if with_text else f'thread="{entry.name}"') + owner
    return entry
