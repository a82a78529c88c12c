"""What was done before the items that a recap reads whole, so that it is not done again."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from ...compaction.recap.steps import Called, Ended, Step, StepReader
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Span
from ...storage.store import Store

_TRIED_FOR_EACH = 1.5  # since some turn out to be no action of their own
_OF_ONE_KIND = 10
_ITEMS_READ = (2, 12, 80)  # ever more, until the call's end is among them
_CALLS_AT_ONCE = 20
_MOST_REMEMBERED = 3000


class OlderActions:
    def __init__(self) -> None:
        self._known: dict[tuple[int, float | None], list[Step]] = {}

    async def of(self, store: Store, past: Sequence[Span], work: Selection, most: int) -> dict[int, list[Step]]:
        """By id, each call and how it ended. Every kind gets one place before any gets two, and the rarest first."""
        kinds = await store.items.actions_by_kind(past, work, each=_OF_ONE_KIND)
        ranked = sorted((rank, len(ids), -item_id) for ids in kinds for rank, item_id in enumerate(ids))
        forgetting = await store.tombstones.last_forgetting()  # which may have taken a result that is remembered
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        found = {}
        for call_id in (-negated for *_, negated in ranked[: int(most * _TRIED_FOR_EACH)]):
            if (steps := self._known.get((call_id, forgetting))) is None:
                steps = self._known[call_id, forgetting] = await _read(store, past, work, call_id)
            if steps:
                found[call_id] = steps
            if len(found) == most:
                break
        return found


async def _read(store: Store, past: Sequence[Span], work: Selection, call_id: int) -> list[Step]:
    """Nothing for a change to a to-do list, or for input to a running command."""
    select, first, steps = store.items.select, call_id, []
    call = await store.items.get(call_id)
    if call and not call.call_id:  # such calls are answered in order, so those made with it count
        before = await select(past, replace(work, before=call_id), limit=_CALLS_AT_ONCE, newest_first=True)
        first = min((item.id for item in takewhile(lambda item: item.kind == "call", before)), default=call_id)
    elif call:  # its result names it, so the messages around need not be read
        work = replace(work, kinds=("call", "result"))
    for count in _ITEMS_READ:
        following = await select(past, replace(work, after=first - 1, before=LARGEST_ID, window=None), limit=count)
        items, known = {item.id: item for item in following}, {}
        StepReader(known).read(items, items)
        if call_id not in items:
            continue
        if not isinstance(called := known.get(call_id), Called) or called.call.process:
            return []
        ends = [step for step in known.values() if isinstance(step, Ended) and step.call_item == call_id][-1:]
        # The branch may have changed since, in a call that is not read.
        steps = [called, *(replace(end, outcome=replace(end.outcome, branch="")) for end in ends)]
        if ends and not ends[0].outcome.process:
            break
    return steps
