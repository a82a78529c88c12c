"""Reading the log for sync, a batch at a time."""

from collections.abc import Callable

from msgspec import Struct

from ..changes import RUN_BYTES, Change, Position
from ..records import Item, Note, Thread, columns
from ..store import Store
from ..teams.names import TEAM
from .lines import BATCH_LINES, Line, NoteLine, RecordLine
from .links import END, UNSENT
from .secrets import records_to_leave, redact_split_secrets, thread_to_leave
from .snapshot import Snapshot, open_snapshot
from .writing import Record

_COUNT = f"""SELECT thread_id, sum(CASE kind WHEN 'items' THEN last_id - first_id + 1 ELSE 1 END)
    FROM {UNSENT} GROUP BY thread_id"""


class Outgoing(Struct):
    end: Position
    lines: list[Line] = []  # redacted, and complete in themselves
    thread_ids: list[int] = []
    records: int = 0  # items, notes and decisions
    has_more: bool = False
    withheld: dict[int, Position] = {}  # for each thread that was left out, the position before its first change


class Outbox:
    def __init__(
        self, store: Store, owner: str, link: int, may_leave: Callable[[Thread], bool] = lambda _: True
    ) -> None:
        self._database = store.database
        self._owner = owner
        self._link = link
        self._may_leave = may_leave

    def count_after(self, start: Position) -> int:
        """About how many changes are left to send."""
        with open_snapshot(self._database) as snapshot:
            thread = snapshot.line_writer().thread
            counts = snapshot.rows(_COUNT, self._owner, start, END, self._link)
            return sum(int(count) for thread_id, count in counts if (one := thread(thread_id)) and self._may_leave(one))

    def batch_after(self, start: Position, end: Position = END) -> Outgoing:
        with open_snapshot(self._database) as snapshot:
            return self._read(snapshot, start, end)

    def _read(self, snapshot: Snapshot, start: Position, end: Position) -> Outgoing:
        writer, outgoing, size = snapshot.line_writer(self._may_leave), Outgoing(start), 0
        keeps_secrets = snapshot.holds_secrets() and not self._owner.startswith(TEAM)  # a team's copies have none
        records: list[RecordLine] = []
        notes: list[tuple[Note, NoteLine]] = []
        kinds: dict[int, set[str]] = {}  # of each thread's changes
        sql = f"SELECT link, {columns(Change)} FROM {UNSENT} ORDER BY id LIMIT {BATCH_LINES + 1}"
        for number, (came_by, *row) in enumerate(snapshot.rows(sql, self._owner, start, end, self._link)):
            if size > RUN_BYTES or max(number, len(records)) >= BATCH_LINES:
                outgoing.has_more = True
                break
            change = Change(*row)
            outgoing.end, thread = change.id, writer.thread(change.thread_id)
            assert thread
            if not self._may_leave(thread):
                outgoing.withheld.setdefault(thread.id, Position(change.id - 1))
                continue
            kinds.setdefault(thread.id, set()).add(change.kind)
            added = snapshot.added_by(change)
            lines = list(map(writer.record_line, added))
            records += records_to_leave(added, lines, keeps_secrets=keeps_secrets and not came_by)
            if added and isinstance(added[-1], Note) and isinstance(records[-1], NoteLine):
                notes.append((added[-1], records[-1]))
            outgoing.records += len(added) * (change.kind != "window")
            size += sum(map(_size, added))
            if change.kind == "items" and thread.mode != "followed":
                records += writer.batch_lines(thread.id, change.first_id or 0, change.last_id or 0)
        else:
            last = "SELECT id FROM changes WHERE owner = ? AND id <= ? ORDER BY id DESC LIMIT 1"
            outgoing.end = max([start, *(last_id for (last_id,) in snapshot.rows(last, self._owner, end))])
        redact_split_secrets(snapshot, notes)
        threads = {thread_id: writer.thread_line(thread_id) for thread_id in kinds}
        for line in list(threads.values()):
            line.is_described = "thread" in kinds[line.id]
            if line.parent_id and line.parent_id not in threads:
                threads[line.parent_id] = writer.thread_line(line.parent_id)
        rewinds = [writer.rewind_line(thread_id) for thread_id in kinds if "rewind" in kinds[thread_id]]
        outgoing.thread_ids = sorted(threads)
        described = (thread_to_leave(threads[one], keeps_secrets=keeps_secrets) for one in outgoing.thread_ids)
        outgoing.lines = [*described, *records, *rewinds]
        return outgoing


def _size(record: Record) -> int:
    if isinstance(record, Item):
        return record.size + len(record.provider_fields or b"")
    return record.size if isinstance(record, Note) else 0
