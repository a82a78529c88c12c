"""What `rethread forget` would remove, and what like it would stay."""

from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.forgetting.removal import Removal
from ...storage.records import Item, Note, Thread
from ...storage.remotes import remote_of
from ...storage.search.index import MAX_QUERY_CHARACTERS
from ...storage.search.query import Search
from ...storage.store import Store
from ..names import no_such_item
from ..service import Service
from ..wording import MOST_LISTED, listed, plural
from .forget_requests import requests_for
from .quotes import CLEAR, Quotes
from .removal import plan_removal
from .targets import Target, catch_up, project_around

_HITS_COMPARED = 40
_SHORT_TEXT = 200  # characters; of so few, any run of words is worth a mention


class NearbyProject(Struct, frozen=True):
    folder: str
    relation: str  # to the folder that is to be forgotten
    threads: int

    @property
    def option(self) -> str:
        return f'--project "{self.folder}" ({plural(self.threads, "thread")}, {self.relation})'


class Preview(Struct, frozen=True):
    target: Target
    removal: Removal
    items: list[Item]  # those named by id
    # The rest stay.
    similar_items: list[Item]
    similar_notes: list[tuple[Note, Thread]]
    children: list[Thread]
    nearby_projects: list[NearbyProject]
    reaches_other_machines: bool


async def preview(service: Service, target: Target, quotes: Quotes) -> Preview | None:
    """None if the store holds nothing of the target."""
    store = service.store
    items = await store.items.get_many(target.items)
    if missing := [item_id for item_id in target.items if item_id not in items]:
        raise no_such_item(missing[0])
    await catch_up(service, target)
    removal = await plan_removal(store, target, quotes)
    threads = await store.threads.all()
    removed = (removal.threads, removal.items, removal.notes, removal.decisions)
    if not any(removed) and not removal.cut_notes and not removal.cut_decisions:
        await _refuse_if_elsewhere(store, target, threads)
        return None
    named, gone = list(items.values()), {thread.id for thread in removal.threads}
    similar_items, similar_notes = await _similar(service, target, threads, named, removal, quotes)
    children = [thread for thread in threads if thread.parent_id in gone and thread.id not in gone]
    nearby = _nearby_projects(target, threads, gone)
    travels = bool(await requests_for(store, target, removal))
    return Preview(target, removal, named, similar_items, similar_notes, children, nearby, travels)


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
        raise RethreadError(
            f"{target.project} is not a stored project, so nothing was forgotten. Give one of these, or choose single "
            f"threads with --thread:{listed([project.option for project in nearby])}"
        )


def _nearby_projects(target: Target, threads: Sequence[Thread], gone: Container[int] = ()) -> list[NearbyProject]:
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
    return [NearbyProject(project, how, count) for (project, how), count in sorted(sizes.items()) if how]


async def _similar(
    service: Service, target: Target, stored: Sequence[Thread], items: Sequence[Item], removal: Removal, quotes: Quotes
) -> tuple[list[Item], list[tuple[Note, Thread]]]:
    """Other people's words are not ours to cut, but whoever forgets a secret wants to know who repeated it."""
    store, going = service.store, {*removal.items, *removal.quoting_items}
    threads = {thread.id: thread for thread in stored}
    sources = [(item.thread_id, item.head(MAX_QUERY_CHARACTERS)) for item in items[:MOST_LISTED]]
    # Whoever rewrote a shared note may have kept the lines of a thread that goes.
    versions = [note for note in removal.notes if target.note is not None or note.scope == "project"]
    sources += [(note.thread_id, await store.notes.text(note)) for note in versions[-MOST_LISTED:]]
    searches = [
        Search(text=text[:MAX_QUERY_CHARACTERS], owner=threads[thread_id].owner, limit=_HITS_COMPARED)
        for thread_id, text in sources
        if text.strip()
    ]
    least = 1 if any(len(text) < _SHORT_TEXT for _, text in sources) else CLEAR
    owners, taken = {search.owner for search in searches}, set(removal.notes)
    for owner in owners:
        with suppress(RethreadError):  # a full disk must not keep anyone from forgetting
            await service.index.update(owner=owner)
    found: dict[int, Item] = {}
    for search in searches:
        for item in (hit.found for hit in (await service.index.search(search)).hits):
            if isinstance(item, Item) and item.id not in going and quotes.overlap(item.text) >= least:
                found[item.id] = item
    # Notes are read, not searched: an old version can hold the words, and a cut one may be about to lose them.
    notes: dict[object, tuple[Note, Thread]] = {}
    for note, part in await store.forgetting.note_parts(one.id for one in threads.values() if one.owner in owners):
        if note not in taken and quotes.overlap(removal.cut_notes.get(note, part)) >= least:
            thread = threads[note.thread_id]
            notes[thread.project if note.scope == "project" else thread.id, note.path] = (note, thread)
    return list(found.values()), list(notes.values())
