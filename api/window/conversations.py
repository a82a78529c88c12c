"""Gathering from the store what a hint or a recap is made of. The cost does not grow with the thread."""

from collections.abc import Sequence
from copy import copy
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.hint import CHECKPOINT, HintFacts
from ...compaction.ledger.elsewhere import CancelledElsewhere
from ...compaction.ledger.state import Ledger
from ...compaction.recap.conversation import Conversation
from ...compaction.recap.rulings import SURE_STRENGTH
from ...compaction.recap.steps import Ended, Said, Step, StepReader
from ...compaction.recap.user_words import Reversal, is_bare_reversal, reversals_in
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Span
from ...storage.store import Store
from ...storage.teams.names import author_of
from ...storage.threads import inherited, with_user
from .ledgers import Ledgers
from .older_actions import OlderActions

_OPENING_REQUESTS = 2
_SHORTEST_ANSWER = 200  # bytes; what is said between calls is seldom as long
_BARE_REVERSALS = 6
_ITEMS_BEFORE_A_REVERSAL = 3
_ITEMS_AT_ONCE = 200
_MOST_REMEMBERED = 30_000
_WORK = Selection(kinds=("message", "call", "result", "task"), rewound=False, from_rethread=False)


class Depth(Struct, frozen=True):
    """How many of the latest items are read whole, and how many of each sort from before them."""

    latest: int
    requests: int
    rulings: int
    actions: int
    answers: int = 0


FULL = Depth(latest=1200, requests=60, rulings=40, actions=60)  # about two full windows of a coding agent
BRIEF = Depth(latest=30, requests=8, rulings=4, actions=6, answers=8)
ENDS_ONLY = Depth(latest=4, requests=1, rulings=1, actions=0, answers=1)


def user_messages(*, before: int = LARGEST_ID) -> Selection:
    return Selection(role="user", kinds=("message",), rewound=False, before=before, min_size=1)


def _requests(past: Sequence[Span], *, before: int = LARGEST_ID) -> Selection:
    """The messages of whoever led that conversation."""
    return replace(user_messages(before=before), role="teammate" if author_of(past[0].thread.name) else "user")


class ConversationReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledgers = Ledgers()
        self._older_actions = OlderActions()
        # Items never change and ids are never reused, so what was read from them stays true.
        self._known: dict[int, Step | None] = {}

    def within(self, store: Store) -> "ConversationReader":
        """The same, with all that it remembers, but reading a store that is narrowed to a reach."""
        narrowed = copy(self)
        narrowed._store = store
        return narrowed

    async def ledger(self, lineage: Sequence[Span]) -> Ledger:
        return await self._ledgers.of(self._store, with_user(lineage))

    async def cancelled_elsewhere(self, lineage: Sequence[Span], ledger: Ledger) -> CancelledElsewhere:
        """Since the conversation began. Its own forks and continuations have their say through the ledger."""
        threads, first = self._store.threads, with_user(lineage)[-1].thread
        project = with_user(lineage)[0].thread.project
        events = await self._store.projects.cancellations(first.owner, project, first.created_at) if project else []
        in_reach = await threads.get_many({event.thread_id for event in events}) if events else {}
        apart = {one.id for one in in_reach.values() if with_user(await threads.lineage(one))[-1].thread.id != first.id}
        return CancelledElsewhere([event for event in events if event.thread_id in apart], ledger)

    async def facts(self, lineage: Sequence[Span], depth: Depth = FULL) -> HintFacts:
        """The thread's own, without its project's rules and notes."""
        store, own, thread = self._store, inherited(lineage), lineage[0].thread
        facts = HintFacts(thread=thread, window=thread.window, parent=lineage[1].thread if lineage[1:] else None)
        facts.conversation = await self.conversation(lineage, depth=depth)
        facts.other_notes = await store.notes.current(
            [*own, *with_user(lineage)] if thread.relation == "subagent" else own
        )
        own_ids = {span.thread.id for span in own}
        own_notes = [note for note in facts.other_notes if note.thread_id in own_ids]
        if checkpoint := min(own_notes, key=lambda note: note.path.lower() != CHECKPOINT, default=None):
            facts.other_notes.remove(checkpoint)
            facts.checkpoint, facts.checkpoint_text = checkpoint, await store.notes.text(checkpoint)
            facts.checkpoint_is_rewound = await store.items.is_rewound(checkpoint.thread_id, checkpoint.after_item)
        return facts

    async def conversation(
        self, lineage: Sequence[Span], window: int | None = None, depth: Depth = FULL
    ) -> Conversation:
        """The latest items whole, and from before them the user's words and the actions that matter most."""
        items, own, users = self._store.items, inherited(lineage, window), with_user(lineage)
        latest = await items.select_ids(own, replace(_WORK, window=window), limit=depth.latest, newest_first=True)
        latest.reverse()
        earlier = await self._opening(own) if window is None else set[int]()
        actions: dict[int, list[Step]] = {}
        if whole_from := latest[0] if len(latest) == depth.latest else 0:
            older = replace(_WORK, before=whole_from, window=window)
            earlier |= await self._older_words(own, replace(_requests(own, before=whole_from), window=window), depth)
            if depth.answers:
                answers = replace(older, role="assistant", kinds=("message",), min_size=_SHORTEST_ANSWER)
                earlier.update(await items.select_ids(own, answers, limit=depth.answers, newest_first=True))
            if depth.actions:
                actions = await self._older_actions.of(self._store, own, older, depth.actions)
        if lineage[0].thread.relation == "subagent" and window is None:
            earlier |= await self._older_words(users, user_messages(), replace(depth, requests=1))
        steps = await self._steps([*sorted(earlier.difference(latest, actions)), *latest])
        if actions:
            steps = sorted(chain(*actions.values(), steps), key=_item_id)
        return await self._conversation(lineage, steps, whole_from)

    async def during(self, lineage: Sequence[Span], period: Selection) -> Conversation:
        """The thread's own latest items in a period, and the request that the first of all of them answers."""
        select, own = self._store.items.select_ids, lineage[:1]
        work = replace(_WORK, since=period.since, until=period.until)
        ids = set(await select(own, work, limit=FULL.latest, newest_first=True))
        ids.update(await select(own, replace(work, role="user", kinds=("message",)), limit=FULL.requests))
        for first in await select(own, work, limit=1):
            ids.update(await select(inherited(lineage), user_messages(before=first + 1), limit=1, newest_first=True))
        return await self._conversation(lineage, await self._steps(sorted(ids)))

    async def _conversation(self, lineage: Sequence[Span], steps: list[Step], whole_from: int = 0) -> Conversation:
        ledger = await self.ledger(lineage)
        elsewhere = await self.cancelled_elsewhere(lineage, ledger)
        if unpinned := await self._store.decisions.unpinned(span.thread.id for span in lineage):
            steps = [step for step in steps if _item_id(step) not in unpinned]
        thread = lineage[0].thread
        return Conversation(steps, thread.project, ledger, whole_from, elsewhere, author_of(thread.name))

    async def reversals(self, past: Sequence[Span]) -> list[Reversal]:
        sure = replace(user_messages(), min_ruling_strength=SURE_STRENGTH)
        ids = await self._store.items.strongest_rulings(past, sure, limit=FULL.rulings)
        unpinned = await self._store.decisions.unpinned(span.thread.id for span in past) if ids else ()
        messages = await self._said([item_id for item_id in ids if item_id not in unpinned])
        return reversals_in(messages, await self.ledger(past)) if messages else []

    async def _opening(self, past: Sequence[Span]) -> set[int]:
        """How the conversation began: with the user, a task, or the summary of a past that we never saw."""
        select = self._store.items.select_ids
        requests = await select(past, _requests(past), limit=_OPENING_REQUESTS)
        before = Selection(role="system", before=min(requests, default=LARGEST_ID), from_rethread=False)
        task = await select(past, replace(before, kinds=("task",)), limit=1)
        return {*requests, *(task or await select(past, replace(before, kinds=("summary",)), limit=1))}

    async def _older_words(self, past: Sequence[Span], words: Selection, depth: Depth) -> set[int]:
        items = self._store.items
        rulings = await items.strongest_rulings(past, replace(words, min_ruling_strength=1), limit=depth.rulings)
        found = {*rulings, *await items.select_ids(past, words, limit=depth.requests, newest_first=True)}
        for said in [said for said in await self._said(rulings) if is_bare_reversal(said)][:_BARE_REVERSALS]:
            for selection, limit in ((_WORK, _ITEMS_BEFORE_A_REVERSAL), (words, 1)):
                before = replace(selection, before=said.item.id)
                found.update(await items.select_ids(past, before, limit=limit, newest_first=True))
        return found

    async def _said(self, ids: Sequence[int]) -> list[Said]:
        return [step for step in await self._steps(ids) if isinstance(step, Said)]

    async def _steps(self, ids: Sequence[int]) -> list[Step]:
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        known = {item_id: self._known[item_id] for item_id in ids if item_id in self._known}
        if len(known) < len(ids):
            reader = StepReader(known)
            for start in range(0, len(ids), _ITEMS_AT_ONCE):
                some = ids[start : start + _ITEMS_AT_ONCE]
                unread = [item_id for item_id in some if item_id not in known]
                reader.read(some, await self._store.items.get_many(unread) if unread else {})
            self._known.update(known)
        return list(filter(None, map(known.get, ids)))


def _item_id(step: Step) -> int:
    return step.call_item if isinstance(step, Ended) else step.item.id
