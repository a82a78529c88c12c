"""Gathering from the store what a hint is made of. The cost does not grow with the thread."""

from collections.abc import Sequence

from ..compaction.hint import HintFacts, Request
from ..compaction.ledger import Ledger
from ..compaction.pins import PINNED, Pin, likely_reversed, pins_among
from ..compaction.working_state import Activity, ToDos, WorkingState, activity_of, open_to_dos, working_state
from ..storage.items import Selection
from ..storage.records import LARGEST_ID, Cue, Item, Span
from ..storage.store import Store
from ..storage.threads import inherited, with_user

_SUBSTANTIAL_BYTES = 40
_PINS_CONSIDERED = 120
_REVERSALS_TRACED = 12
_REQUESTS_COMPARED = 30
_TURNS_EXAMINED = 8
_RECENT_ITEMS = 300
_TO_DO_CALLS = 60
_MOST_REMEMBERED = 10_000


def user_messages(*, before: int = LARGEST_ID, min_size: int = 0) -> Selection:
    return Selection(role="user", kinds=("message",), rewound=False, before=before, min_size=min_size)


class Recollection:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Items never change and ids are never reused, so what was worked out from them stays true.
        self._activities: dict[int, Activity] = {}
        self._reversed: dict[int, list[int]] = {}

    async def facts(self, lineage: Sequence[Span]) -> HintFacts:
        store, own, users = self._store, inherited(lineage), with_user(lineage)
        thread = lineage[0].thread
        facts = HintFacts(thread=thread, window=thread.window, parent=lineage[1].thread if lineage[1:] else None)
        facts.ledger = await self.ledger(lineage)
        facts.pins = await self.pins(users, facts.ledger)
        facts.requests = await self._requests(users, await self.reversals(users, facts.pins))
        if thread.relation == "subagent":
            facts.task = await self._one(own, Selection(role="system", kinds=("task",)), newest=False)
        facts.other_notes = await store.notes.current([*own, *users] if thread.relation == "subagent" else own)
        own_ids = {span.thread.id for span in own}
        if checkpoint := next((note for note in facts.other_notes if note.thread_id in own_ids), None):
            facts.other_notes.remove(checkpoint)
            facts.checkpoint, facts.checkpoint_text = checkpoint, await store.notes.text(checkpoint)
        said = Selection(role="assistant", kinds=("message",), rewound=False, min_size=1)
        facts.last_words = await self._one(own, said)
        facts.state, facts.last_item = await self._working_state(own)
        return facts

    async def ledger(self, lineage: Sequence[Span]) -> Ledger:
        return Ledger(await self._store.decisions.of(with_user(lineage)))

    async def pins(self, past: Sequence[Span], ledger: Ledger) -> list[Pin]:
        cued = Selection(cues=PINNED, rewound=False)
        return pins_among(await self._store.items.select(past, cued, limit=_PINS_CONSIDERED, newest_first=True), ledger)

    async def reversals(self, past: Sequence[Span], pins: Sequence[Pin]) -> dict[int, Pin]:
        """The id of each request that a pinned reversal likely takes back, and that pin."""
        found: dict[int, Pin] = {}
        for pin in [pin for pin in pins if pin.item.cues & Cue.REVERSAL][:_REVERSALS_TRACED]:
            if pin.item.id not in self._reversed:
                before = user_messages(before=pin.item.id)
                requests = await self._store.items.select(past, before, limit=_REQUESTS_COMPARED, newest_first=True)
                self._reversed[pin.item.id] = [request.id for request in likely_reversed(pin.item, requests)]
            for request_id in self._reversed[pin.item.id]:
                found.setdefault(request_id, pin)
        return found

    async def _one(self, past: Sequence[Span], selection: Selection, *, newest: bool = True) -> Item | None:
        return next(iter(await self._store.items.select(past, selection, limit=1, newest_first=newest)), None)

    async def _requests(self, past: Sequence[Span], reversals: dict[int, Pin]) -> list[Request]:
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
            reversal = reversals.get(item.id)
            answered = item.id < turn_ends[item.thread_id]
            requests[item.id] = Request(item, place, answered, reversal.item.id if reversal else None)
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
                before = request.id
            else:
                return 0
        return before

    async def _working_state(self, past: Sequence[Span]) -> tuple[WorkingState, int | None]:
        items = self._store.items
        recent = Selection(kinds=("message", "call", "result"), rewound=False, echoes=False)
        ids = await items.select_ids(past, recent, limit=_RECENT_ITEMS, newest_first=True)
        known = {item_id: self._activities[item_id] for item_id in ids if item_id in self._activities}
        if len(known) < len(ids):
            fresh = await items.get_many(item_id for item_id in ids if item_id not in known)
            known |= {item_id: activity_of(item) for item_id, item in fresh.items()}
            self._activities = known | (self._activities if len(self._activities) < _MOST_REMEMBERED else {})
        activities = [known[item_id] for item_id in ids if item_id in known]
        return working_state(activities, await self._to_dos(past)), next(iter(ids), None)

    async def _to_dos(self, past: Sequence[Span]) -> ToDos | None:
        items = self._store.items
        listing = Selection(cues=Cue.TO_DO_LIST, rewound=False)
        calls = await items.select(past, listing, limit=_TO_DO_CALLS, newest_first=True)
        created = [call for call in calls if "subject" in call.arguments and "taskId" not in call.arguments]
        return open_to_dos(calls, await items.results_of(created) if created else [])
