"""Taking the passages that tell the most for their bytes, and putting them back in order."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from ...storage.records import Item
from ..text import ELLIPSIS, byte_length, common_start
from .passages import Passage

OUTCOME_SIGN = " → "

_SMALLEST_USEFUL = 24  # bytes
_MOST_MISFITS = 40
_GAP = f"{ELLIPSIS}\n"
_CLOSE_ENOUGH = 0.9

_OVERHEAD = 54  # bytes added to a passage's cost, so that scraps do not win by being short
_COST_POWER = 0.85
_ON_TOPIC = 2.2  # the weight of a passage all of whose words are those of the work in hand
_LINE_HALF_WORTH = 800  # bytes taken from one line, after which more of it is worth half
_SMALL_TALK = 1  # new words that even the assistant's emptiest sentence has
_USER_WORDS = 0.7  # added to the user's new words, since even "yes" tells something
_DEED_WORDS = 4  # that a call counts as new, whatever words it shares with the talk about it


class Line(Struct, eq=False):
    """One line of a recap: our label, and the passages of which some may follow it."""

    item: Item
    label: str
    passages: Sequence[Passage]
    best_first: Sequence[int]
    weight: float
    separator: str = ""  # between the entries of a list; a message's passages have none
    after_gap: bool = False  # what came just before it was not read
    raised: dict[int, float] = {}  # by place, the weights of passages that count for more than the line gives them
    needs: "dict[int, list[Place]]" = {}  # by place, the passages without which one of these would mislead
    is_users: bool = False
    source: str = ""

    def __post_init__(self) -> None:
        self.is_users = self.item.role == "user"
        self.source = "calls" if self.separator else "user" if self.is_users else "assistant"


Place = tuple[Line, int]
Mark = Callable[[str, Item], str]  # what must be said beside a line, given its text


class Excerpt(Struct, frozen=True):
    """A line as it is shown."""

    id: int
    label: str
    text: str
    after_gap: bool = False  # whole turns are left out before it

    def __str__(self) -> str:
        return f"{_GAP * self.after_gap}#{self.id} {self.label}: {self.text}"


class Recap(Struct, frozen=True):
    lines: list[Excerpt]
    is_whole: bool

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.lines))


def select(lines: Sequence[Line], limit: int, topic: set[str], mark: Mark) -> Recap:
    """At most `limit` bytes."""
    if limit <= _SMALLEST_USEFUL:
        return Recap([], is_whole=not lines)
    choice = _Choice(limit, topic, mark)
    # A line offers its passages one at a time, by `rank`. Those with a rank of -1 are on offer out of turn.
    queue = [(number, 0, line.best_first[0]) for number, line in enumerate(lines)]
    queue += [(number, -1, place) for number, line in enumerate(lines) for place in line.raised]
    queue = [(-choice.worth(lines[number], place), number, rank, place) for number, rank, place in queue]
    heapq.heapify(queue)
    misfits = 0
    while queue and choice.room > _SMALLEST_USEFUL and misfits < _MOST_MISFITS:
        _, number, rank, place = heapq.heappop(queue)
        line = lines[number]
        if 0 <= rank < len(line.best_first) - 1:
            following = line.best_first[rank + 1]
            heapq.heappush(queue, (-choice.worth(line, following), number, rank + 1, following))
        # Worth only falls as more is taken, so one that still leads when weighed again is the best of all.
        worth = choice.worth(line, place)
        if queue and 0 < worth < -queue[0][0] * _CLOSE_ENOUGH:
            heapq.heappush(queue, (-worth, number, -1, place))
        elif worth and not choice.take((line, place)):
            misfits += 1
    return Recap(choice.in_order(lines), is_whole=not queue and not misfits)


class _Choice:
    def __init__(self, room: int, topic: set[str], mark: Mark) -> None:
        self.room = self._limit = room
        self._spent = {"user": 0, "assistant": 0, "calls": 0}
        self._topic = topic
        self._mark = mark
        self._words: set[str] = set()
        self._user_words: set[str] = set()
        self._user_texts: set[str] = set()
        self._places: dict[Line, list[int]] = {}
        self._texts: dict[Line, str] = {}
        self._costs: dict[Line, int] = {}

    def worth(self, line: Line, place: int) -> float:
        """0 for what is taken, or has been said already."""
        passage, text = line.passages[place], self._texts.get(line, "")
        if text and place in self._places[line]:
            return 0
        words, weight, overhead = len(passage.words), line.weight * passage.weight, _OVERHEAD
        if line.raised:
            weight = max(weight, line.raised.get(place, 0))
        if line.separator:
            new, overhead = max(len(passage.words - self._words), min(words, _DEED_WORDS)), _OVERHEAD // 3
        elif line.is_users:
            if words > 1 and passage.text in self._user_texts:
                return 0
            new = len(passage.words - self._user_words) + _USER_WORDS  # whoever else has used them
        elif (new := len(passage.words - self._words)) or words < 3 or place in line.raised:
            new = max(new - _SMALL_TALK, 0.3)
        else:
            return 0
        if words and not line.separator:
            weight *= _ON_TOPIC ** (len(passage.words & self._topic) / words)
        cost = passage.size + (0 if text else len(line.label)) + overhead
        weight /= 1 + self._spent[line.source] / self._limit  # so that no one voice fills the recap
        return weight * new / cost**_COST_POWER / (1 + len(text) / _LINE_HALF_WORTH)

    def take(self, wanted: Place) -> bool:
        """With all that it needs, or nothing if that does not fit."""
        together = [wanted]
        for line, place in together:
            together += (needed for needed in line.needs.get(place, ()) if needed not in together)
        places: dict[Line, list[int]] = {}
        for line, place in together:
            places[line] = sorted({*places.get(line, self._places.get(line, ())), place})
        texts = {line: self._render(line, own) for line, own in places.items()}
        costs = {line: _cost(line, text) for line, text in texts.items()}
        cost = sum(own - self._costs.get(line, 0) for line, own in costs.items())
        if cost > self.room:
            return False
        self.room -= cost
        self._spent[wanted[0].source] += cost
        self._places |= places
        self._texts |= texts
        self._costs |= costs
        for line, place in together:
            self._words |= line.passages[place].words
            if line.is_users:
                self._user_words |= line.passages[place].words
                self._user_texts.add(line.passages[place].text)
        return True

    def in_order(self, lines: Iterable[Line]) -> list[Excerpt]:
        shown: list[Excerpt] = []
        skips_turn = False
        for line in lines:
            if text := self._texts.get(line):
                after_gap = line.is_users and (skips_turn or line.after_gap)
                shown.append(Excerpt(line.item.id, line.label, text, after_gap))
            if line.is_users:
                skips_turn = not text
        return shown

    def _render(self, line: Line, places: Sequence[int]) -> str:
        if line.separator:
            left = len(line.passages) - len(places)
            body = line.separator.join(
                _without_repeats([line.passages[place].text for place in places])
            ) + f" (+{left} more)" * bool(left)
        else:
            body = _joined(line.passages, places)
        return body + self._mark(body, line.item)


def _without_repeats(entries: Sequence[str]) -> Iterator[str]:
    """Like calls share their opening words and their outcome, as in `deploy shard 1; …2; …3 → ok`."""
    calls = [entry.rpartition(OUTCOME_SIGN) if OUTCOME_SIGN in entry else (entry, "", "") for entry in entries]
    for place, (call, sign, outcome) in enumerate(calls):
        words = call.split(" ")
        shared = common_start(words[:-1], calls[place - 1][0].split(" ")) if place and sign else 0
        is_said_next = outcome == "ok" and place + 1 < len(calls) and calls[place + 1][2] == outcome
        yield ELLIPSIS * bool(shared) + " ".join(words[shared:]) + ("" if is_said_next else sign + outcome)


def _joined(passages: Sequence[Passage], places: Sequence[int]) -> str:
    text, last = "", -1
    for place in places:
        if place > last + 1:
            text += f" {ELLIPSIS}" if text else ELLIPSIS
        elif text:
            text += "; " if text[-1].isalnum() and text[-1].isascii() else " "
        text, last = text + passages[place].text, place
    return text + ELLIPSIS * (last < len(passages) - 1)


def _cost(line: Line, text: str) -> int:
    return byte_length(str(Excerpt(line.item.id, line.label, text, after_gap=line.is_users))) + 1
