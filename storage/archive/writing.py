"""Turning a store's rows into lines, for an export or for sync."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, msgpack

from ..bodies import unpack
from ..decisions import WAS_REWOUND
from ..records import CITED_ID, LARGEST_ID, Decision, Item, KeptItems, Note, Thread, Window, columns, ids_here
from .lines import (
    CITING_KINDS,
    BatchLine,
    Citations,
    DecisionLine,
    ItemLine,
    NoteLine,
    RecordLine,
    Reference,
    RewindLine,
    RewoundDecision,
    ThreadLine,
    WindowLine,
    fields_for,
)

Record = Item | Window | Note | Decision

_SELECT_REFERENCE = "SELECT id, thread_id, key, at, rewound FROM items"
_DECISION_FLAGS = ("by_user", "proposed", "source_was_rewound", "turn_was_rewound")


class LineWriter:
    """No line refers to an item of another owner, or of a thread that `may_name` refuses."""

    def __init__(self, rows: Callable[..., list[Any]], may_name: Callable[[Thread], bool]) -> None:
        self._rows = rows
        self._may_name = may_name
        self._threads: dict[int | None, Thread | None] = {None: None}

    def thread(self, thread_id: int | None) -> Thread | None:
        if thread_id not in self._threads:
            row = self._row(f"SELECT {columns(Thread)} FROM threads WHERE id = ?", thread_id)
            self._threads[thread_id] = row and Thread(*row)
        return self._threads[thread_id]

    def thread_line(self, thread_id: int, last_item: int = LARGEST_ID) -> ThreadLine:
        thread = self.thread(thread_id)
        assert thread
        line = ThreadLine(**fields_for(ThreadLine, thread))
        line.last = self._up_to(thread_id, last_item, inherited=False)
        line.counted = self._up_to(thread_id, min(thread.counted_through, last_item), inherited=False)
        if (parent := self.thread(thread.parent_id)) and self._may_name(parent):
            line.left_parent_after = self._up_to(parent.id, thread.parent_last_item or 0)
        else:
            line.parent_id = line.relation = line.parent_last_item = line.branched_at = None
        return line

    def record_line(self, record: Record) -> RecordLine:
        match record:
            case Item():
                return self._item_line(record)
            case Window():
                after = self._up_to(record.thread_id, record.after_item)
                return WindowLine(**fields_for(WindowLine, record), after=after)
            case Decision():
                return self.decision_line(record)
        [(body,)] = self._rows("SELECT body FROM notes WHERE id = ?", record.id)
        line = NoteLine(**fields_for(NoteLine, record), append=record.action == "append", text=unpack(body))
        line.version, line.by_user = record.written_as, bool(record.by_user)
        line.after, line.cites = self._up_to(record.thread_id, record.after_item), self._citations(record, line.text)
        return line

    def rewind_line(self, thread_id: int, last_item: int = LARGEST_ID) -> RewindLine:
        sql = "SELECT key FROM items WHERE thread_id = ? AND rewound AND id <= ? ORDER BY id"
        keys = [key for (key,) in self._rows(sql, thread_id, last_item)]
        sql = f"SELECT {columns(Decision)} FROM decisions WHERE thread_id = ? AND {WAS_REWOUND} ORDER BY id"
        lines = (self.decision_line(Decision(*row)) for row in self._rows(sql, thread_id))
        return RewindLine(thread_id, keys, [RewoundDecision(**fields_for(RewoundDecision, line)) for line in lines])

    def batch_lines(self, thread_id: int, first_item: int, last_item: int) -> Iterator[BatchLine]:
        """The keys of the appends that ended between those items."""
        sql = "SELECT key, digest, first_item, last_item FROM batches WHERE thread_id = ? AND last_item BETWEEN ? AND ?"
        for key, digest, first, last in self._rows(sql, thread_id, first_item, last_item):
            ends = self._up_to(thread_id, first), self._up_to(thread_id, last)
            yield BatchLine(thread_id, key, digest, first, last, *ends)

    def _item_line(self, item: Item) -> ItemLine:
        line = ItemLine(**fields_for(ItemLine, item), text="" if item.kind == "call" else item.text)
        line.failed, line.from_rethread, line.rewound = map(bool, (item.failed, item.from_rethread, item.rewound))
        line.arguments, line.provider_fields = item.arguments, None
        if item.kind in CITING_KINDS:
            line.cites = self._citations(item, item.text, _kept_by(item))
        return line

    def decision_line(self, decision: Decision) -> DecisionLine:
        sql = "SELECT count(*) FROM decisions WHERE thread_id = ? AND logical_time = ? AND at = ? AND id < ?"
        [(twins,)] = self._rows(sql, decision.thread_id, decision.logical_time, decision.at, decision.id)
        flags: dict[str, Any] = {name: bool(getattr(decision, name)) for name in _DECISION_FLAGS}
        flags["moved_ids"] = None
        return DecisionLine(
            **fields_for(DecisionLine, decision) | flags,
            after=self._up_to(decision.thread_id, decision.after_item),
            source=self._exactly(decision.thread_id, decision.source_item or 0),
            turn=self._exactly(decision.thread_id, decision.turn_item or 0),
            cites=self._citations(decision, f"{decision.target} {decision.text} {decision.source_words}"),
            twins=twins,
        )

    def _citations(self, record: Item | Note | Decision, text: str, others: Sequence[int] = ()) -> Citations:
        moved = ids_here(record)
        numbers = dict.fromkeys([*map(int, CITED_ID.findall(text)), *others])
        return {number: self._exactly(record.thread_id, moved.get(number, number)) for number in numbers}

    def _row(self, sql: str, *parameters: object) -> Any:
        return next(iter(self._rows(sql, *parameters)), None)

    def _exactly(self, from_thread: int, item_id: int) -> Reference | None:
        return self._reference(from_thread, self._row(f"{_SELECT_REFERENCE} WHERE id = ?", item_id))

    def _up_to(self, thread_id: int, item_id: int, *, inherited: bool = True) -> Reference | None:
        """A thread's last item up to that id, or else its nearest ancestor's."""
        sql = f"{_SELECT_REFERENCE} WHERE thread_id = ? AND id <= ? ORDER BY id DESC LIMIT 1"
        thread = self.thread(thread_id)
        while thread and item_id:
            if row := self._row(sql, thread.id, item_id):
                return self._reference(thread_id, row)
            thread = self.thread(thread.parent_id) if inherited else None
        return None

    def _reference(self, from_thread: int, row: Any) -> Reference | None:
        holder, naming = self.thread(row and row[1]), self.thread(from_thread)
        if not holder or not naming or holder.owner != naming.owner or not self._may_name(holder):
            return None
        item_id, _, key, at, rewound = row
        return Reference(item_id, holder.key, key, at, bool(rewound))


def _kept_by(hint: Item) -> list[int]:
    with suppress(DecodeError):
        kept = msgpack.decode(hint.provider_fields or b"", type=KeptItems)
        return [*kept.instructions, *kept.originals]
    return []
