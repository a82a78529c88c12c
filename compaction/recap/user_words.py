"""Keeping what the user took back or ruled, and with each reply of theirs what it answers."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from ...storage.records import Item
from ...storage.search.text.words import fold
from ..ledger.state import CONSTRAINT_KINDS, Ledger
from .passages import words_in
from .rulings import SURE, Ruling
from .selection import Line, Place
from .steps import Said

_NUMBER = re.compile(r"\b\d{1,2}\b")
_NUMBERED = re.compile(r"(?:.*: )?(?:Option |#)?(\d{1,2})[.):|]")
_WAYS_TO_SAY_NO = frozenset(
    """abandon abort anymore aside bin bother cancel cancelled change changed defer delete discard disregard ditch dont
    drop forget hold idea ignore instead kill last later leave longer mind never nevermind nah nope nvm off park please
    postpone put remove revert rid roll scrap scratch second shelve skip sorry stop take thought undo wait won
    不 了 做 用 要 别 算 吧 先 取 消 撤 销 回 停 放 弃 刚 才 那 这 个 的 掉 再 需""".split()  # noqa: SIM905
)
_MOST_POINTS = 5
_WHOLE_REQUEST_BYTES = 800
_SHORT_REPLY_BYTES = 200
_BARE_REPLY_WORDS = 3
_MOST_RULINGS = 40
_NOT_AGAINST_WORK = {"restore_goal", "drop_constraint"}
_SAME = 0.6
_LIKELY = 0.5
_RULING = 42
_DOUBT = 0.4  # as a power of the chance: a doubtful ruling is cheap to keep, and dear to lose
_RANK_HALF_WORTH = 10


class Reversal(Struct, frozen=True):
    """A sentence in which the user surely takes something back."""

    item: Item
    text: str
    words: frozenset[str]
    topic: frozenset[str]  # the words that say what it is about; none for the likes of "scrap that"

    @property
    def is_bare(self) -> bool:
        return len(self.topic) < 2

    def names(self, words: frozenset[str]) -> bool:
        """One shared word can be chance."""
        shared = self.words & words
        return bool(shared & self.topic) and len(shared) >= max(2, _SAME * len(self.topic | shared))


def reversals_in(messages: Iterable[Said], ledger: Ledger) -> list[Reversal]:
    """Less those whose work the user has since asked for again."""
    found = [
        Reversal(said.item, text := said.passages[place].text, said.passages[place].words, _topic(text))
        for said in messages
        for place, ruling in said.rulings.items()
        if ruling.is_reversal and ruling.chance >= SURE and not _cited_for(said.item, ledger) & _NOT_AGAINST_WORK
    ]
    for entry in ledger.entries() if found else ():
        if restored := entry.last("restore_goal"):
            cited, name = {event.source_item for event in entry.events}, words_in(entry.name)
            found = [
                one
                for one in found
                if one.item.id > restored.after_item or not (one.item.id in cited or one.topic & name)
            ]
    return found


def is_bare_reversal(message: Said) -> bool:
    """Such as "no, don't do that", which does not say what it takes back."""
    likely = (place for place, ruling in message.rulings.items() if ruling.is_reversal and ruling.chance >= _LIKELY)
    return any(len(_topic(message.passages[place].text)) < 2 for place in likely)


def add_referents(lines: Sequence[Line]) -> None:
    """A reply such as "yes" or "skip 2 and 3" says nothing without what it answers."""
    answered = None
    for line in lines:
        if not line.is_users:
            answered = answered if line.separator else line
        elif answered:
            _refer(line, answered)
            answered = None
    # A request that stood last, without its answer, would be taken for work still to do.
    request = next((line for line in reversed(lines) if line.is_users), None)
    if request:  # people put what they ask after what they paste
        places = range(len(request.passages))
        request.raised |= dict.fromkeys(places if request.item.size < _WHOLE_REQUEST_BYTES else places[-1:], _RULING)
    if request and answered:
        for place in range(len(request.passages)):
            request.needs.setdefault(place, []).append((answered, answered.best_first[0]))


def _refer(reply: Line, answered: Line) -> None:
    said, offered = reply.passages[0], answered.passages
    numbers = _NUMBER.findall(said.text) if said.size < _SHORT_REPLY_BYTES else []
    points = {
        found[1]: (answered, place)
        for place, one in (reversed(list(enumerate(offered))) if numbers else ())
        if (found := _NUMBERED.match(one.text)) and found[1] in numbers
    }
    closing = range(len(offered))[:-5:-1] if len(said.words) <= _BARE_REPLY_WORDS else ()
    asked = [(answered, place) for place in closing if offered[place].text.endswith(("?", "？"))]
    if needed := list(points.values())[:_MOST_POINTS] or asked[:1]:
        reply.needs[0] = needed


def raise_rulings(lines: Sequence[Line], messages: Iterable[Said], ledger: Ledger) -> None:
    """By rank and not by age, so that neither later messages nor any number of look-alikes crowd one out."""
    numbers = {line.item.id: number for number, line in enumerate(lines) if line.is_users}
    users = [lines[number] for number in numbers.values()]
    rulings = [(ruling, numbers[said.item.id], place) for said in messages for place, ruling in said.rulings.items()]
    rulings.sort(key=lambda found: (found[0].chance, found[1]), reverse=True)
    raised: list[frozenset[str]] = []
    for ruling, number, place in rulings[:_MOST_RULINGS]:
        line, words = lines[number], lines[number].passages[place].words
        if ruling.is_reversal and ruling.chance >= _LIKELY:
            _tie(lines, number, place, users)
        is_repeat = words and any(len(words & other) > _SAME * len(words | other) for other in raised)
        if not is_repeat and not _is_recorded(ruling, line.item, ledger):
            weight = _RULING * ruling.chance**_DOUBT / (1 + len(raised) / _RANK_HALF_WORTH)
            line.raised[place] = max(weight, line.raised.get(place, 0))
            raised.append(words)


def _tie(lines: Sequence[Line], number: int, place: int, users: Sequence[Line]) -> None:
    """Whoever reads a request must read its reversal, and whoever reads that, the user's last word on the matter."""
    line = lines[number]
    turn, topic = users.index(line), _topic(line.passages[place].text)
    requests, needs = _mentions(topic, users[:turn])[-2:], line.needs.setdefault(place, [])
    needs += _mentions(topic, users[turn + 1 :])[-1:]
    if (
        len(topic) < 2 and number and not requests
    ):  # "that" is the agent's last step or words, or the request that led to them
        before = lines[number - 1]
        requests = [(request, request.best_first[0]) for request in users[:turn][-1:]]
        closing = range(len(before.passages))[-3:]
        needs += [*requests, (before, max(closing, key=lambda at: len(before.passages[at].words) + 2 * at))]
    for request, at in requests:
        request.needs.setdefault(at, []).append((line, place))


def _is_recorded(ruling: Ruling, message: Item, ledger: Ledger) -> bool:
    """An event about a goal does not deal with a rule that stands beside it, nor one about a rule with a reversal."""
    kinds = _cited_for(message, ledger)
    return bool(kinds - {"update_constraint"} if ruling.is_reversal else kinds.intersection(CONSTRAINT_KINDS))


def _cited_for(message: Item, ledger: Ledger) -> set[str]:
    return {event.kind for event in ledger.cited.get(message.id, ())}


def _mentions(topic: frozenset[str], lines: Sequence[Line]) -> list[Place]:
    return [
        (line, place)
        for line in (lines if topic else ())
        for place, passage in enumerate(line.passages)
        if not topic.isdisjoint(passage.words) and len(topic & passage.words) >= _SAME * len(topic)
    ]


@lru_cache(maxsize=1024)
def _topic(text: str) -> frozenset[str]:
    return words_in(" ".join(word for word in fold(text).split() if word not in _WAYS_TO_SAY_NO))
