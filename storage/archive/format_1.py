"""Reading an export of format 1."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from ..changes import TICK
from ..database.format_1 import ItemKeys
from ..records import CITED_ID, LARGEST_ID, thread_key
from .lines import (
    CITING_KINDS,
    BatchLine,
    Citations,
    DecisionLine,
    End,
    ItemLine,
    Line,
    NoteLine,
    Reference,
    RewindLine,
    ThreadLine,
    WindowLine,
)


def upgraded(lines: Iterable[Line]) -> Iterator[Line]:
    """Each line with what the upgrade of a store gives its row, and with its references."""
    upgrader = _Upgrader()
    for line in lines:
        if isinstance(line, End):
            yield from upgrader.threads_again()
        yield upgrader.upgrade(line)


class _Upgrader:
    """Format 1 names items by id alone, so it takes a table of them all, of 56 bytes an item."""

    def __init__(self) -> None:
        self._threads: dict[int, ThreadLine] = {}
        self._item_key = ItemKeys()
        self._ids, self._thread_ids, self._keys, self._times = array("q"), array("q"), array("q"), array("d")
        self._ids_by_thread: dict[int, array[int]] = {}
        self._turns: dict[int, array[int]] = {}  # by thread, the items that `Decisions.current_turn` could give
        self._rewound: set[int] = set()
        self._note_times: dict[tuple[int, str], float] = {}
        self._decision_times: Counter[tuple[int, float]] = Counter()
        self._latest_decided: dict[int, float] = {}

    def upgrade(self, line: Line) -> Line:
        match line:
            case ThreadLine():
                line = self._threads[line.id] = replace(line, key=thread_key(line.name, line.mode, line.created_at))
                self._ids_by_thread[line.id], self._turns[line.id] = array("q"), array("q")
                return replace(line, parent_id=None)  # until it is known which items it inherits
            case ItemLine():
                return self._item(line)
            case WindowLine():
                return replace(line, after=self._up_to(line.thread_id, line.after_item))
            case NoteLine():
                replaces = self._note_times.get((line.thread_id, line.path), 0)
                self._note_times[line.thread_id, line.path] = line.at
                line = replace(line, action="append" if line.append else "write", cites=self._citations(line.text))
                return replace(line, logical_time=line.at, replaces=replaces)
            case DecisionLine():
                latest = self._latest_decided[line.thread_id] = max(
                    line.at, self._latest_decided.get(line.thread_id, 0)
                )
                place = line.at if line.at == latest else latest + line.id * TICK
                line = replace(line, logical_time=place, twins=self._decision_times[line.thread_id, place])
                self._decision_times[line.thread_id, place] += 1
                after, source = self._up_to(line.thread_id, line.after_item), self._exactly(line.source_item or 0)
                turns = self._turns.get(line.thread_id, ())
                turn = self._exactly(turns[at - 1]) if (at := bisect_right(turns, line.after_item)) else None
                return replace(line, after=after, source=source, turn=turn, cites=self._citations(line.text))
            case BatchLine():
                first, last = (self._up_to(line.thread_id, end) for end in (line.first_item, line.last_item))
                return replace(line, first=first, last=last)
        return line

    def threads_again(self) -> Iterator[Line]:
        for line in self._threads.values():
            yield replace(
                line,
                last=self._up_to(line.id, LARGEST_ID, inherited=False),
                counted=self._up_to(line.id, line.counted_through, inherited=False),
                left_parent_after=self._up_to(line.parent_id, line.parent_last_item or 0),
            )
        for thread_id, ids in self._ids_by_thread.items():
            rewound = (self._exactly(item_id) for item_id in ids if item_id in self._rewound)
            yield RewindLine(thread_id, [item.key for item in rewound if item])

    def _item(self, line: ItemLine) -> ItemLine:
        thread, key = self._threads[line.thread_id], line.key
        if key is None:
            body = msgspec.json.encode(line.arguments).decode() if line.kind == "call" else line.text
            key = self._item_key(thread.name, thread.created_at, line.at, line.kind, body)
        for ids in (self._ids, self._ids_by_thread[thread.id]):
            ids.append(line.id)
        if not line.from_rethread and line.kind not in ("hint", "summary"):
            self._turns[thread.id].append(line.id)
        self._thread_ids.append(thread.id)
        self._keys.append(key)
        self._times.append(line.at)
        self._rewound.update([line.id] * line.rewound)
        return replace(line, key=key, cites=self._citations(line.text) if line.kind in CITING_KINDS else {})

    def _citations(self, text: str) -> Citations:
        return {number: self._exactly(number) for number in map(int, CITED_ID.findall(text))}

    def _exactly(self, item_id: int) -> Reference | None:
        at = bisect_right(self._ids, item_id) - 1
        if at < 0 or self._ids[at] != item_id:
            return None
        holder = self._threads[self._thread_ids[at]]
        return Reference(item_id, holder.key, self._keys[at], self._times[at], item_id in self._rewound)

    def _up_to(self, thread_id: int | None, item_id: int, *, inherited: bool = True) -> Reference | None:
        seen: set[int] = set()
        while (thread := self._threads.get(thread_id or 0)) and thread.id not in seen:
            seen.add(thread.id)
            if at := bisect_right(ids := self._ids_by_thread[thread.id], item_id):
                return self._exactly(ids[at - 1])
            thread_id = thread.parent_id if inherited else None
        return None
