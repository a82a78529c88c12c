"""What must be said beside stored text, so that an agent does not take up work the user called off."""

from collections.abc import Iterable, Sequence

from ...compaction.ledger.elsewhere import CancelledElsewhere
from ...compaction.ledger.state import Ledger, what_was_called_off
from ...compaction.recap.passages import words_in
from ...compaction.recap.user_words import Reversal
from ...compaction.text import one_line, shorten
from ...storage.records import Item, Note, Span, Thread, moved_ids_notice
from ...storage.teams.names import author_of
from ...storage.threads import with_user
from ..calls.call import Call
from ..window.conversations import user_messages
from .replacements import notices_of_replacement

_CHARACTERS_COMPARED = 1000
_MOVED_IDS_SHOWN = 40
_NOTICE_BYTES = 358

_PastKey = tuple[tuple[int, float], ...]


def _key_of(past: Sequence[Span]) -> _PastKey:
    return tuple((span.thread.id, span.until) for span in past)


class Notices:
    """For one reply. Each conversation's ledger is read at most once."""

    def __init__(self, call: Call, threads: Iterable[Thread] = ()) -> None:
        """The `threads` that the caller has read already need not be read again."""
        self._call = call
        self._holders: dict[int, int] | None = None
        self._authors = {thread.id: author_of(thread.name) for thread in threads}
        self._lineages: dict[int, Sequence[Span]] = {}
        self._ledgers: dict[_PastKey, Ledger] = {}
        self._elsewhere: dict[_PastKey, CancelledElsewhere] = {}
        self._reversals: dict[_PastKey, list[tuple[Reversal, int]]] = {}

    async def about(self, found: Item | Note, text: str | None = None) -> str:
        """What to say beside an item or note; usually nothing."""
        store = self._call.store
        item = found if isinstance(found, Item) else None
        notice = ""
        if await self._calling_off():
            ledger = await self.ledger_of(found.thread_id)
            if text is None:
                text = found.text if isinstance(found, Item) else await store.notes.text(found)
            written = found.logical_time if isinstance(found, Note) else 0
            notice = what_was_called_off(ledger.called_off_in(text, item, logical_time=written))
            elsewhere = await self._cancelled_elsewhere(found.thread_id)
            notice = notice or elsewhere.notice(text, found.at)
        if not notice and item and item.kind == "message":
            notice = await self._reversal_notice(item)
        own_notes = [found] if isinstance(found, Note) and found.scope == "thread" else []
        replaced = await notices_of_replacement(store, own_notes, self._call.lineage)
        moved = moved_ids_notice(found, _MOVED_IDS_SHOWN)
        twice = await self._edited_twice(found) if isinstance(found, Note) and found.was_edited_twice else ""
        notice, shared = shorten(one_line(notice), _NOTICE_BYTES), await self._shared_by(found.thread_id)
        return "; ".join(filter(None, (shared, replaced[found.id], notice, twice, moved)))

    async def _shared_by(self, thread_id: int) -> str:
        if self._call.access.reach.teams and thread_id not in self._authors:
            thread = await self._call.store.threads.get(thread_id)
            self._authors[thread_id] = author_of(thread.name) if thread else ""
        return (author := self._authors.get(thread_id, "")) and f"shared by {author}"

    async def ledger_of(self, thread_id: int) -> Ledger:
        past = await self._lineage(thread_id)
        if (key := _key_of(past)) not in self._ledgers:
            self._ledgers[key] = await self._call.access.conversations.ledger(past)
        return self._ledgers[key]

    async def _cancelled_elsewhere(self, thread_id: int) -> CancelledElsewhere:
        past, conversations = await self._lineage(thread_id), self._call.access.conversations
        if (key := _key_of(past)) not in self._elsewhere:
            ledger = await self.ledger_of(thread_id)
            self._elsewhere[key] = (
                await conversations.cancelled_elsewhere(past, ledger) if past else CancelledElsewhere()
            )
        return self._elsewhere[key]

    async def _edited_twice(self, note: Note) -> str:
        versions = await self._call.store.notes.versions(note)
        replaced = {one.replaces for one in versions}
        lacking = [one.version for one in versions if one.logical_time not in replaced and one.version < note.base]
        if not lacking:
            return "edited on two machines at once, and both edits are here"
        return f"edited on two machines at once; read version={lacking[-1]} for the other text, and merge them"

    async def _calling_off(self) -> dict[int, int]:
        if self._holders is None:
            self._holders = await self._call.store.decisions.threads_calling_off()
        return self._holders

    async def _lineage(self, thread_id: int) -> Sequence[Span]:
        """The conversation that has the last word on a thread: the caller's, if it is part of that."""
        if thread_id not in self._lineages:
            threads, own = self._call.store.threads, self._call.lineage
            lineage = own
            if not own or own[0].thread.id != thread_id:
                thread = await threads.get(thread_id)
                lineage = await threads.lineage(thread) if thread else []
            root = with_user(lineage)[0].thread.id if lineage else thread_id
            holder = (await self._calling_off()).get(root, root)
            if any(span.thread.id == root for span in with_user(own)):
                lineage = own
            elif holder != root and (successor := await threads.get(holder)):
                # Whole, because the thread may have called off more since it was continued.
                lineage = [
                    Span(span.thread) if span.thread.id == root else span for span in await threads.lineage(successor)
                ]
            self._lineages[thread_id] = with_user(lineage)
        return self._lineages[thread_id]

    async def _reversal_notice(self, message: Item) -> str:
        """Where the user surely took something back that the ledger does not know of."""
        past = await self._lineage(message.thread_id)
        if (key := _key_of(past)) not in self._reversals:
            self._reversals[key] = await self._find_reversals(past) if past else []
        later = [(reversal, request) for reversal, request in self._reversals[key] if reversal.item.id > message.id]
        words = words_in(message.head(_CHARACTERS_COMPARED)) if later else frozenset()
        for reversal, request in later:
            quoted = f'#{reversal.item.id}: "{shorten(reversal.text, 140)}"'
            if reversal.names(words):
                return f"the user may have reversed this in {quoted}"
            if request == message.id:
                return f"the user's next message is {quoted}"
        return ""

    async def _find_reversals(self, past: Sequence[Span]) -> list[tuple[Reversal, int]]:
        """Each with the request just before it, if it does not say what it takes back."""
        found = []
        for reversal in await self._call.access.conversations.reversals(past):
            before = user_messages(before=reversal.item.id)
            requests = reversal.is_bare and await self._call.store.items.select_ids(
                past, before, limit=1, newest_first=True
            )
            found.append((reversal, requests[0] if requests else 0))
        return found
