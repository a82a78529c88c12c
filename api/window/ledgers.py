"""Each conversation's ledger, replayed once and then kept up to date."""

from collections.abc import Sequence

from msgspec import Struct

from ...compaction.ledger.state import Ledger
from ...storage.records import Decision, Span
from ...storage.store import Store

_MOST_KEPT = 64


class _Kept(Struct):
    ledger: Ledger
    stamp: list[object]  # of all that it rests on, but for newer events of its own thread
    latest: int  # the last of those that it has seen
    replayed_to: tuple[float, ...] = ()  # their order ends here

    def replay(self, events: Sequence[Decision], latest: int) -> None:
        events = [event for event in events if event.id <= latest]
        self.ledger.replay(events)
        self.latest, self.replayed_to = latest, events[-1].order if events else self.replayed_to


class Ledgers:
    def __init__(self) -> None:
        self._kept: dict[tuple[object, ...], _Kept] = {}

    async def of(self, store: Store, past: Sequence[Span]) -> Ledger:
        """Callers share it, and must not change it."""
        if not past:
            return Ledger()
        decisions = store.decisions
        since, line = await self._line(store, past)
        own, *others = [await decisions.stamp(span.thread.id) for span in (*past, *line)]
        stamp = [own.footing, *others]
        key = tuple((span.thread.id, span.last_item, span.until) for span in (*past, *line))
        # Taken out while it is brought up to date, so that two calls never apply the same event.
        kept = self._kept.pop(key, None)
        if kept is None or kept.stamp != stamp or not await _catch_up(kept, store, past[0], own.latest):
            kept = _Kept(await self._inherited(store, past, since, line), stamp, latest=0)
            kept.replay(await decisions.of(past[:1]), own.latest)
        self._kept[key] = kept
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return kept.ledger

    async def _line(self, store: Store, past: Sequence[Span]) -> tuple[int, list[Span]]:
        """How many spans follow the latest hand-over, and all that its line of threads had done by then."""
        since = next((place for place, span in enumerate(past[:-1], 1) if span.thread.relation == "continued"), 0)
        if not since:
            return 1, []
        until, line, handed_over = past[since].until, [], []
        for child, span in zip(past[since - 1 :], past[since:], strict=False):
            if child.thread.relation == "continued":  # a fork, by contrast, means to leave its parent's future
                handed_over.append(span.thread.id)
            line.append(Span(span.thread, until=until) if child.thread.relation == "continued" else span)
        others = await store.decisions.continuations(handed_over, apart_from=past[since - 1].thread.id)
        threads = await store.threads.get_many({*others} - {span.thread.id for span in line})
        return since, [*line, *(Span(thread, until=until) for thread in threads.values())]

    async def _inherited(self, store: Store, past: Sequence[Span], since: int, line: Sequence[Span]) -> Ledger:
        """What the thread starts with. Work that a later thread of its line called off stays so."""
        decisions = store.decisions
        before = await decisions.of(past[since:])
        ledger, seen = Ledger(before), {event.id for event in before}
        everything: list[Decision] = sorted(await decisions.of(line), key=lambda event: event.order)
        if any(event.id not in seen for event in everything):
            for entry in reversed(Ledger(everything).entries("cancelled", "deferred")):
                if entry.latest.id not in seen:
                    ledger.adopt(entry)
        ledger.replay(await decisions.of(past[1:since]))
        return ledger


async def _catch_up(kept: _Kept, store: Store, span: Span, latest: int) -> bool:
    """It cannot if a rewind touches a new event, or sync brought one that belongs before one already replayed."""
    if kept.latest < latest:
        events = await store.decisions.since(span, kept.latest)
        if events is None or (events and events[0].order < kept.replayed_to):
            return False
        kept.replay(events, latest)
    return True
