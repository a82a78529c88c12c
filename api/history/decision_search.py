"""The goals and rules that a query speaks of, as they stand now. They are few, so the index does not hold them."""

from msgspec import Struct

from ...compaction.ledger.entries import Entry
from ...compaction.ledger.state import Ledger
from ...compaction.ledger.words import stems, stems_found
from ...storage.records import Decision, Thread
from ...storage.search.query import Search
from ...storage.search.text.english import STOP_WORDS
from ...storage.search.text.words import fold
from ..calls.call import Call
from .notices import Notices

_EVENTS_SEARCHED = 2_000  # the latest
_SHOWN = 3
_ENOUGH = 0.5  # of the query's words, unless it has the whole name


class Decided(Struct, frozen=True):
    entry: Entry
    thread: Thread


async def find_decisions(call: Call, search: Search, notices: Notices) -> list[Decided]:
    """For the first page of a search that is not confined to a kind of item."""
    if search.cursor or search.role or search.tool or search.window or search.item_ids is not None:
        return []
    events = await call.store.decisions.latest(
        search.owner, search.all_thread_ids, search.since, search.until, _EVENTS_SEARCHED
    )
    found: dict[int, Decided] = {}
    threads = call.store.threads
    for event in _matching(events, search) if events else ():
        entry = _entry_with(event, await notices.ledger_of(event.thread_id))
        is_whole = search.thread_ids is None or event.thread_id in search.thread_ids
        if not entry and is_whole and (thread := await threads.get(event.thread_id)):  # made after a fork left it
            entry = _entry_with(event, await call.access.conversations.ledger(await threads.lineage(thread)))
        if entry and (thread := await threads.get(entry.latest.thread_id)):
            found.setdefault(entry.latest.id, Decided(entry, thread))
        if len(found) == _SHOWN:
            break
    return list(found.values())


def _entry_with(event: Decision, ledger: Ledger) -> Entry | None:
    return next((one for one in ledger.entries() if one.name == event.target and event in one.events), None)


def _matching(events: list[Decision], search: Search) -> list[Decision]:
    """Best first."""
    texts = [(event, f"{event.target} {event.text} {event.source_words or ''}") for event in events]
    if search.exact:
        return [event for event, text in texts if search.text in text]
    wanted = stems(" ".join(word for word in fold(search.text).split() if word not in STOP_WORDS))
    beginnings, scored = [stem[:-1] or stem for stem in wanted], []
    for event, text in texts:
        if any(map(fold(text).__contains__, beginnings)):  # far quicker than stemming them all
            share = len(stems_found(text, wanted)) / len(wanted)
            if share > _ENOUGH or stems(event.target) <= wanted:
                scored.append((share, event))
    return [event for _, event in sorted(scored, key=lambda pair: pair[0], reverse=True)]
