"""`rethread forget`: saying what will go, and then leaving no trace of it."""

from collections.abc import Iterator, Sequence

from ..compaction.text import one_line, shorten
from ..storage.errors import RethreadError
from ..storage.forgetting import Removal
from ..storage.records import LOCAL_OWNER, Item, Thread
from ..storage.search.index import MAX_QUERY_CHARACTERS
from ..storage.search.query import Search
from .browsing import no_such_item
from .quotes import CLEAR, Quotes
from .removal import plan_removal
from .replies import item_heading, plural, thread_line, when
from .service import Service
from .targets import Target, catch_up

_MOST_SHOWN = 10
_HITS_COMPARED = 40
_PREVIEW_BYTES = 80


async def preview(service: Service, target: Target, *, with_text: bool = True) -> str | None:
    """What `forget` would do; None if the store holds nothing of the target.

    Leave the text out unless the user is to be asked: an agent's shell output would carry it back into the store.
    """
    store = service.store
    items = await store.items.get_many(target.items)
    if missing := [item_id for item_id in target.items if item_id not in items]:
        raise no_such_item(missing[0])
    await catch_up(service, target)
    removal, quotes = await plan_removal(store, target)
    notes = {(note.thread_id, note.path) for note in removal.notes}
    counts = {"thread": removal.threads, "item": removal.items, "note": notes, "decision": removal.decisions}
    if not any(counts.values()) and not removal.cut_notes:
        return None
    counted = ", ".join(plural(len(some), noun) for noun, some in counts.items() if some)
    period = "" if target.before is None else f", from before {when(target.before)}"
    lines = [f"To be forgotten: {counted or 'old versions of notes'}{period}."]
    lines += [*_listed([*items.values(), *removal.threads], with_text), *_traces(removal)]
    if staying := await _staying(service, list(items.values()), removal, quotes):
        lines += ["These hold some of the same words, and stay unless you forget them too:"]
        lines += _listed(staying, with_text)
    gone = {thread.id for thread in removal.threads}
    if heirs := [thread for thread in await store.threads.all() if thread.parent_id in gone and thread.id not in gone]:
        lines += ["These came from it. They keep only what is their own:", *_listed(heirs, with_text)]
    return "\n".join(lines)


async def forget(service: Service, target: Target) -> None:
    await catch_up(service, target)  # or the turns not yet stored would arrive afterwards
    async with service.store.transaction():
        removal, _ = await plan_removal(service.store, target)
        await service.store.forgetting.remove(removal)
    await wipe_files(service)


async def wipe_files(service: Service) -> bool:
    """Clear what removed rows left in the store's files, and say whether that was due."""
    forgetting = service.store.forgetting
    if not (generation := await forgetting.unwiped()):
        return False
    try:
        try:
            await forgetting.wipe()
        finally:
            await service.index.update()  # a new one, for the new generation
        await forgetting.delete_old_indexes()
    except RethreadError as error:
        raise RethreadError(
            f"It is out of reach, but may still be in the store's files. {error} Then run `rethread forget` to finish."
        ) from error
    await forgetting.mark_wiped(generation)
    return True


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


async def _staying(service: Service, items: Sequence[Item], removal: Removal, quotes: Quotes) -> list[Item | str]:
    """Other people's words are not ours to cut, but whoever forgets a secret wants to know who repeated it."""
    store, going, lines = service.store, {*removal.items, *removal.quoting_items}, {}
    for item in items[:_MOST_SHOWN]:
        thread, text = await store.threads.get(item.thread_id), item.head(MAX_QUERY_CHARACTERS)
        if not thread or not text.strip():
            continue
        for hit in (await service.index.search(Search(text=text, owner=thread.owner, limit=_HITS_COMPARED))).hits:
            found = hit.found
            if isinstance(found, Item):
                if found.id not in going and quotes.overlap(found.text) >= (1 if item.size < 200 else CLEAR):
                    lines[found.id] = found
            elif quotes.overlap(await store.notes.text(found)) and (holder := await store.threads.get(found.thread_id)):
                lines[-found.id] = f'note {found.path} of thread "{holder.name}"'
    return list(lines.values())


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
