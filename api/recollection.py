"""Gathering from the store what a hint is made of. The cost does not grow with the thread."""

from collections.abc import Sequence
from copy import copy

from ..compaction.gist import KINDS_WITH_GIST, command_of, write_gist
from ..compaction.hint import HintFacts, Request
from ..compaction.ledger import Ledger
from ..compaction.pins import PINNED, Pin, likely_reversed, pin_of, still_pinned, worth_tracing
from ..compaction.working_state import ToDos, open_to_dos, working_state
from ..storage.items import Selection
from ..storage.records import LARGEST_ID, Cue, GistRow, Item, Span
from ..storage.store import Store
from ..storage.threads import inherited, with_user
from .ledgers import Ledgers

_SUBSTANTIAL_BYTES = 40
_PINS_CONSIDERED = 60
_PINS_COUNTED = 1000
_REVERSALS_TRACED = 12
_REQUESTS_COMPARED = 30
_TURNS_EXAMINED = 8
_RECENT_ITEMS = 800
_TO_DO_CALLS = 60
_MOST_REMEMBERED = 50_000
_CUED = Selection(cues=PINNED, rewound=False)


def user_messages(*, before: int = LARGEST_ID, min_size: int = 1) -> Selection:
    return Selection(role="user", kinds=("message",), rewound=False, before=before, min_size=min_size)


class Recollection:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledgers = Ledgers()
        # Items never change and ids are never reused, so what was worked out from them stays true.
        self._gists: dict[int, str] = {}
        self._reversed: dict[int, list[int]] = {}

    def within(self, store: Store) -> "Recollection":
        """The same, with all that it remembers, but reading a store that is narrowed to a reach."""
        narrowed = copy(self)
        narrowed._store = store
        return narrowed

    async def facts(self, lineage: Sequence[Span]) -> HintFacts:
        store, own, users = self._store, inherited(lineage), with_user(lineage)
        thread = lineage[0].thread
        facts = HintFacts(thread=thread, window=thread.window, parent=lineage[1].thread if lineage[1:] else None)
        facts.ledger = await self.ledger(lineage)
        pins = await self.pins(users)
        facts.pins = still_pinned(pins, facts.ledger)
        facts.reversals = await self.reversals(users, [pin for pin in pins if pin.is_clear], facts.ledger)
        facts.requests = await self._requests(users)
        if len(pins) >= _PINS_CONSIDERED:
            cued = await store.items.select_ids(users, _CUED, limit=_PINS_COUNTED, newest_first=True)
            known = {*(entry.item.id for entry in (*pins, *facts.requests)), *facts.ledger.cited}
            facts.older_pins = len(set(cued) - known)
        if thread.relation == "subagent":
            facts.task = await self._one(own, Selection(role="system", kinds=("task",)), newest=False)
        facts.other_notes = await store.notes.current([*own, *users] if thread.relation == "subagent" else own)
        own_ids = {span.thread.id for span in own}
        if checkpoint := next((note for note in facts.other_notes if note.thread_id in own_ids), None):
            facts.other_notes.remove(checkpoint)
            facts.checkpoint, facts.checkpoint_text = checkpoint, await store.notes.text(checkpoint)
            facts.checkpoint_is_rewound = await store.items.was_rewound_at(checkpoint.thread_id, checkpoint.at)
        said = Selection(role="assistant", kinds=("message",), rewound=False, min_size=1)
        facts.last_words = await self._one(own, said)
        await self._add_working_state(facts, own)
        return facts

    async def ledger(self, lineage: Sequence[Span]) -> Ledger:
        return await self._ledgers.of(self._store, with_user(lineage))

    async def pins(self, past: Sequence[Span]) -> list[Pin]:
        """The latest messages with a cue, newest first. Doubtful ones never push out a clear one."""
        found = await self._store.items.select(past, _CUED, limit=_PINS_CONSIDERED, newest_first=True)
        if len(found) == _PINS_CONSIDERED:
            clear = Selection(cues=Cue.CLEAR, rewound=False, before=found[-1].id)
            found += await self._store.items.select(past, clear, limit=_PINS_CONSIDERED, newest_first=True)
        return list(map(pin_of, found))

    async def reversals(self, past: Sequence[Span], pins: Sequence[Pin], ledger: Ledger) -> dict[int, Pin]:
        """The id of each request that a pinned reversal likely takes back, and that pin."""
        found: dict[int, Pin] = {}
        for pin in worth_tracing(pins, ledger)[:_REVERSALS_TRACED]:
            if pin.item.id not in self._reversed:
                before = user_messages(before=pin.item.id)
                requests = await self._store.items.select(past, before, limit=_REQUESTS_COMPARED, newest_first=True)
                self._reversed[pin.item.id] = [request.id for request in likely_reversed(pin, requests)]
            for request_id in self._reversed[pin.item.id]:
                found.setdefault(request_id, pin)
        return found

    async def _one(self, past: Sequence[Span], selection: Selection, *, newest: bool = True) -> Item | None:
        return next(iter(await self._store.items.select(past, selection, limit=1, newest_first=newest)), None)

    async def _requests(self, past: Sequence[Span]) -> list[Request]:
        latest = await self._one(past, user_messages())
        if latest is None:
            return []
        # After a hand-over the latest message is only "go on with my task", however long it runs.
        handed_over = past[0].thread.relation == "continued" and latest.thread_id == past[0].thread.id
        is_first = handed_over and not await self._one(past[:1], user_messages(before=latest.id))
        earlier = None
        if is_first or latest.size < _SUBSTANTIAL_BYTES or latest.cues & Cue.REVERSAL:
            substantial = user_messages(min_size=_SUBSTANTIAL_BYTES, before=LARGEST_ID if is_first else latest.id)
            earlier = await self._one(past[is_first:], substantial)
            earlier = earlier or await self._one(past, user_messages(before=latest.id))
        opening = await self._one(past, user_messages(), newest=False)
        turn_ends: dict[int, int] = {}
        requests: dict[int, Request] = {}
        for item in filter(None, (latest, earlier, opening)):
            if item.thread_id not in turn_ends:
                span = next(span for span in past if span.thread.id == item.thread_id)
                turn_ends[item.thread_id] = await self._last_turn_end(span)
            place = "latest" if item.id == latest.id else "opening" if item == opening else "earlier"
            requests[item.id] = Request(item, place, answered=item.id < turn_ends[item.thread_id])
        return list(requests.values())

    async def _last_turn_end(self, span: Span) -> int:
        """The last assistant message that no tool call followed. Requests before it have had their answer."""
        before = LARGEST_ID
        for _ in range(_TURNS_EXAMINED):
            last = await self._one([span], Selection(kinds=("message", "call", "result"), rewound=False, before=before))
            if last is None or (last.role == "assistant" and last.kind == "message"):
                return last.id if last else 0
            if last.role in ("system", "developer", "user"):
                before = last.id
            elif request := await self._one([span], user_messages(before=last.id)):
                if answer := await self._store.items.answer_before_notice(span.thread.id, request.id, last.id):
                    return answer
                before = request.id
            else:
                return 0
        return before

    async def _add_working_state(self, facts: HintFacts, past: Sequence[Span]) -> None:
        items = self._store.items
        recent = Selection(kinds=KINDS_WITH_GIST, rewound=False, echoes=False)
        rows = await self._filled_in(await items.gists(past, recent, limit=_RECENT_ITEMS))
        facts.last_item = next((item_id for item_id, kind, *_ in rows if kind not in ("summary", "context")), None)
        facts.state = working_state(rows, facts.thread.project)
        if facts.state.failure and (call := await items.get(facts.state.failure.call_id)):
            facts.failing_command = command_of(call.arguments)
        facts.to_dos = await self._to_dos(past)

    async def _filled_in(self, rows: list[GistRow]) -> list[GistRow]:
        """With the gists that were not stored."""
        known = self._gists
        if missing := [item_id for item_id, _, _, gist in rows if gist is None and item_id not in known]:
            fresh = await self._store.items.get_many(missing)
            known = known | {item_id: write_gist(item) for item_id, item in fresh.items()}
            self._gists.clear()
            self._gists.update(known if len(known) < _MOST_REMEMBERED else {})
        return [(item_id, kind, call_id, gist or known.get(item_id)) for item_id, kind, call_id, gist in rows]

    async def _to_dos(self, past: Sequence[Span]) -> ToDos | None:
        items = self._store.items
        listing = Selection(cues=Cue.TO_DO_LIST, rewound=False)
        calls = await items.select(past, listing, limit=_TO_DO_CALLS, newest_first=True)
        created = [call for call in calls if "subject" in call.arguments and "taskId" not in call.arguments]
        return open_to_dos(calls, await items.results_of(created) if created else [])
