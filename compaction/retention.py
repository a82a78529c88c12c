"""Which original items the next window keeps."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

from msgspec import Struct

from ..storage.records import Item
from .budget import MESSAGE_OVERHEAD
from .ledger.state import Ledger, notice_of
from .ledger.words import stems
from .truncation import Count, cut_middle

_SMALLEST_USEFUL_CUT = 60  # tokens
_CALL_OVERHEAD = 24  # its id, name and JSON
_SHORTEST_RESTATED = 500  # bytes: two short rules can differ in one word, and both hold
_FEWEST_OF_A_COUNTER = 6  # prompts: the time comes with new numbers each turn, and rules for two ports both hold

_Address = tuple[int, str]  # how a result finds its call: by id (0), by tool (1) or by place (2)
_ANY_CALL = (2, "any")


class Cut(Struct, frozen=True, array_like=True):
    """How a kept item differs from its original."""

    limit: int  # tokens
    notice: str = ""  # that it shows work that was called off


class Kept(Struct, frozen=True):
    item: Item
    text: str
    tokens: int
    cut: Cut | None = None


def current_instructions(messages: Sequence[Item], count: Count) -> list[Kept]:
    """System and developer messages, less each that a later prompt restates. Neighbours are parts of one prompt."""
    prompt_of = {item.id: item.id - place for place, item in enumerate(messages)}
    prompts_with = Counter(shape for shape, _ in {(_shape(item), prompt_of[item.id]) for item in messages})

    def restates(later: Item, earlier: Item) -> bool:
        if later.role != earlier.role:
            return False
        if later.text == earlier.text or prompt_of[later.id] == prompt_of[earlier.id]:
            return later.text == earlier.text
        if earlier.size < _SHORTEST_RESTATED:
            return _shape(later) == _shape(earlier) and prompts_with[_shape(later)] >= _FEWEST_OF_A_COUNTER
        new, old = stems(later.head(4000)), stems(earlier.head(4000))
        return 2 * len(new & old) >= max(len(new), len(old))

    current: list[Item] = []
    for message in messages:
        current = [earlier for earlier in current if not restates(message, earlier)] + [message]
    return [Kept(item, item.text, count(item.text) + MESSAGE_OVERHEAD) for item in current if item.text]


def _shape(message: Item) -> str:
    return re.sub(r"\d+", "", message.text)


def keep_user_messages(newest_first: Iterable[Item], budget: int, ledger: Ledger, count: Count) -> list[Kept]:
    """As many as fit, in their order. The one on the boundary loses its middle."""
    kept: list[Kept] = []
    for item in newest_first:
        if budget < _SMALLEST_USEFUL_CUT:
            break
        entry = _keep(item, budget, ledger, count)
        if entry.tokens > budget:
            break
        budget -= entry.tokens
        if item.text.strip():
            kept.append(entry)
        if not entry.text.startswith(item.text):
            break
    return kept[::-1]


def keep_tail(
    steps: Sequence[Sequence[Item]], budget: int, result_limit: int, ledger: Ledger, count: Count
) -> list[Kept]:
    """The latest whole exchanges that fit; or, if the last one alone is too long, its latest steps."""
    kept: list[Kept] = []
    whole_exchanges = 0  # how many of `kept`, counted from the end, make whole exchanges
    for step in reversed(steps):
        results_of = pair_results(step)
        calls_of = {results_of[item.id].id: item for item in step if item.id in results_of}
        limit = result_limit if kept else min(result_limit, _share_of_a_result(step, budget, ledger, count))
        entries = [
            _keep(item, limit if item.kind == "result" else budget, ledger, count, calls_of.get(item.id))
            for item in step
        ]
        tokens = sum(entry.tokens for entry in entries)
        is_cut = any(e.item.kind == "message" and not e.text.startswith(e.item.text) for e in entries)
        if tokens > budget or (is_cut and kept):
            return kept[-whole_exchanges:] if whole_exchanges else kept
        budget -= tokens
        kept[:0] = entries
        if step[0].role == "user":
            whole_exchanges = len(kept)
    return kept


def _share_of_a_result(step: Sequence[Item], budget: int, ledger: Ledger, count: Count) -> int:
    """The model has not seen the last step's results, so they shrink to what its reasoning and calls leave."""
    results = sum(item.kind == "result" for item in step)
    taken = sum(_keep(item, budget, ledger, count).tokens for item in step if item.kind != "result")
    return min(budget // (results + 1), (budget - taken) // max(results, 1))


def pair_results(items: Sequence[Item]) -> dict[int, Item]:
    """Each call's result, by the call's item id.

    A result that has no call id goes by its tool's name, or else by its place. That is only certain where
    there are as many such results as calls, so the others stay unpaired.
    """
    groups: list[tuple[_Address, list[Item], list[Item]]] = []
    answers: dict[_Address, list[Item]] = {}  # to the latest calls at each address
    for role, run in groupby(items, key=lambda item: item.role):
        if role == "user":  # a place tells nothing once the user has spoken
            answers.pop(_ANY_CALL, None)
        calls: dict[_Address, list[Item]] = {}
        for item in run:
            if item.kind == "call":
                for address in _addresses(item):
                    calls.setdefault(address, []).append(item)
            elif item.kind == "result":
                answers.get(_addresses(item)[0], []).append(item)
        answers |= {address: [] for address in calls}
        groups += [(address, made, answers[address]) for address, made in calls.items()]
    results_of: dict[int, Item] = {}
    for (rank, _), made, results in sorted(groups, key=lambda group: group[0]):
        waiting = [call.id for call in made if call.id not in results_of]
        if len(waiting) == len(results) or (rank == 0 and len(waiting) == 1):
            results_of.update(zip(waiting, results, strict=False))
    return results_of


def _addresses(item: Item) -> list[_Address]:
    """The surest first."""
    return [*((rank, name) for rank, name in enumerate((item.call_id, item.tool)) if name), _ANY_CALL]


def _keep(item: Item, limit: int, ledger: Ledger, count: Count, call: Item | None = None) -> Kept:
    """Calls and reasoning must stay as they were made, so a result carries the notice for its call too."""
    if item.kind not in ("message", "result"):
        return Kept(item, item.text, count(item.text) + _CALL_OVERHEAD)
    notice = notice_of(ledger.called_off_in(f"{call.text}\n{item.text}" if call else item.text, item))
    notice = notice and f"\n{notice}"
    count = cache(count)  # most texts stay whole, and are then counted once
    cut = Cut(limit - count(notice) - 2 * MESSAGE_OVERHEAD, notice)
    text = cut_middle(item.text, item.id, cut.limit, count) + notice
    return Kept(item, text, count(text) + MESSAGE_OVERHEAD, None if text == item.text else cut)
