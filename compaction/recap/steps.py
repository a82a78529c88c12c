"""A conversation's items as a recap needs them. Items never change, so each is read once."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ...storage.records import Item
from .calls import Call, read_call
from .passages import Passage, passages_in
from .results import Outcome, read_result
from .rulings import Ruling, ruling_in
from .to_dos import Listed, read_to_dos

_MOST_TYPED = 12  # passages
_PASTED = 0.5
_TASK_NUMBER = re.compile(r"#(\w+)")


class Said(Struct, frozen=True):
    """A message, a subagent's task, a client's summary, or a plan given as a call's argument."""

    item: Item  # without its body, as in every step
    passages: list[Passage]
    best_first: list[int]
    rulings: dict[int, Ruling]  # by the place of the passage that holds each


class Called(Struct, frozen=True):
    item: Item
    call: Call


class Ended(Struct, frozen=True):
    call_item: int
    outcome: Outcome


Step = Said | Called | Listed | Ended


class StepReader:
    """Adds to `known`, which holds None for an item that a recap has no use for."""

    def __init__(self, known: dict[int, Step | None]) -> None:
        self._known = known
        self._unanswered: dict[int, Said | Called | Listed] = {}
        self._running: dict[str, Called] = {}

    def read(self, ids: Iterable[int], unread: Mapping[int, Item]) -> None:
        """Give it every id in order, known or not, so that each result finds its call."""
        for item_id in ids:
            if (item := unread.get(item_id)) and item.kind != "result":
                self._known[item_id] = _begun(item)
            elif item and (call := self._call_of(item)):  # else it is tried again, with more of the thread in view
                self._known[item_id] = self._ended(call, item)
            step = self._known.get(item_id)
            if isinstance(step, Ended):
                starter = self._unanswered.pop(step.call_item, None)
                if step.outcome.process and isinstance(starter, Called):
                    self._running[step.outcome.process] = starter
            elif step and step.item.kind == "call":
                self._unanswered[item_id] = step
            elif step and step.item.role == "user":
                self._unanswered = {key: call for key, call in self._unanswered.items() if call.item.call_id}

    def _call_of(self, result: Item) -> Said | Called | Listed | None:
        """Calls that have no ids are answered in order."""
        calls = self._unanswered.values()
        if result.call_id:
            return next((call for call in reversed(calls) if call.item.call_id == result.call_id), None)
        return next((call for call in calls if result.tool in (None, call.item.tool)), None)

    def _ended(self, step: Said | Called | Listed, result: Item) -> Ended:
        if isinstance(step, Listed):
            return Ended(step.item.id, Outcome("ok", tuple(_TASK_NUMBER.findall(result.head(80))[:1])))
        if isinstance(step, Said):
            return Ended(step.item.id, read_result(result, Call("look", "")))
        step = self._running.get(step.call.process, step)  # this may be how an earlier command went on
        return Ended(step.item.id, read_result(result, step.call))


def rulings_in(passages: Sequence[Passage]) -> dict[int, Ruling]:
    """A long message is mostly a document, whose "never" and "instead" are seldom the user's own. Its ends may be."""
    found = {}
    for place, one in enumerate(passages):
        if one.form == "prose" and (ruling := ruling_in(one.text)):
            is_typed = len(passages) <= _MOST_TYPED or place in (0, len(passages) - 1)
            found[place] = ruling if is_typed else replace(ruling, chance=ruling.chance * _PASTED)
    return found


def rulings_typed(message: str) -> list[Ruling]:
    return list(rulings_in(passages_in(message, is_typed=True)).values())


def _begun(item: Item) -> Said | Called | Listed | None:
    bare = replace(item, body="")
    if item.kind != "call":
        is_instruction = item.kind == "message" and item.role not in ("user", "teammate", "assistant")
        return None if is_instruction else _said(bare, item.text)
    if listed := read_to_dos(bare, item.arguments):
        return listed
    plan = item.arguments.get("plan") if isinstance(item.arguments, dict) and "plan" in str(item.tool).lower() else None
    if isinstance(plan, str) and (said := _said(bare, plan)):
        return said
    return Called(bare, read_call(item.tool or "", item.arguments))


def _said(item: Item, text: str) -> Said | None:
    passages = passages_in(text, is_typed=item.role == "user")
    if item.kind == "task":  # whose rules hold for the agent, though they are not the user's
        rulings = ((one, ruling_in(one.text)) for one in passages)
        passages = [replace(one, weight=one.weight * (1 + ruling.chance)) if ruling else one for one, ruling in rulings]
    best_first = sorted(range(len(passages)), key=lambda place: -passages[place].weight)
    return Said(item, passages, best_first, rulings_in(passages) if item.role == "user" else {}) if passages else None
