"""Reading the log for sync, a batch at a time."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from ..bodies import unpack
from ..changes import RUN_BYTES, Change, Position
from ..records import Item, Note, Thread, columns
from ..redaction import redact, redact_across, redact_value
from ..store import Store
from .lines import BATCH_LINES, Line, NoteLine, RecordLine, redacted
from .links import END, UNSENT
from .snapshot import Snapshot, open_snapshot
from .writing import Record

_COUNT = f"""SELECT thread_id, sum(CASE kind WHEN 'items' THEN last_id - first_id + 1 ELSE 1 END)
    FROM {UNSENT} GROUP BY thread_id"""
_PARTS = """SELECT version, body FROM notes
    WHERE thread_id = ? AND scope = 'thread' AND path = ? AND base = ? AND version BETWEEN ? AND ? ORDER BY version"""

_VERSIONS_AROUND = 100  # of a note, in which the rest of a secret is looked for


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
        records: list[RecordLine] = []
        notes: list[tuple[Note, NoteLine]] = []
        kinds: dict[int, set[str]] = {}  # of each thread's changes
        sql = f"SELECT {columns(Change)} FROM {UNSENT} ORDER BY id LIMIT {BATCH_LINES + 1}"
        for number, row in enumerate(snapshot.rows(sql, self._owner, start, end, self._link)):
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
            records += _fit_to_leave(added, list(map(writer.record_line, added)))
            if added and isinstance(added[-1], Note) and isinstance(records[-1], NoteLine):
                notes.append((added[-1], records[-1]))
            outgoing.records += len(added) * (change.kind != "window")
            size += sum(map(_size, added))
            if change.kind == "items" and thread.mode != "followed":
                records += writer.batch_lines(thread.id, change.first_id or 0, change.last_id or 0)
        else:
            last = "SELECT id FROM changes WHERE owner = ? AND id <= ? ORDER BY id DESC LIMIT 1"
            outgoing.end = max([start, *(last_id for (last_id,) in snapshot.rows(last, self._owner, end))])
        _redact_split_secrets(snapshot, notes)
        threads = {thread_id: writer.thread_line(thread_id) for thread_id in kinds}
        for line in list(threads.values()):
            line.is_described = "thread" in kinds[line.id]
            if line.parent_id and line.parent_id not in threads:
                threads[line.parent_id] = writer.thread_line(line.parent_id)
        rewinds = [writer.rewind_line(thread_id) for thread_id in kinds if "rewind" in kinds[thread_id]]
        outgoing.thread_ids = sorted(threads)
        outgoing.lines = [*(redacted(threads[one]) for one in outgoing.thread_ids), *records, *rewinds]
        return outgoing


def _size(record: Record) -> int:
    if isinstance(record, Item):
        return record.size + len(record.provider_fields or b"")
    return record.size if isinstance(record, Note) else 0


def _fit_to_leave(records: Sequence[Record], lines: list[RecordLine]) -> list[RecordLine]:
    """Without secrets. Provider fields point into a run's texts and may seal them, so they go only if none had one."""
    clean = list(map(redacted, lines))
    fields = [record.provider_fields for record in records if isinstance(record, Item)]
    if any(fields) and clean == lines and not any(map(_holds_secret, fields)):
        return [replace(line, provider_fields=own) for line, own in zip(clean, fields, strict=True)]
    return clean


def _redact_split_secrets(snapshot: Snapshot, notes: Iterable[tuple[Note, NoteLine]]) -> None:
    """Each line has only what its version appended, and a store that keeps secrets may hold one across several."""
    texts: dict[tuple[int, str, int], dict[int, NoteLine]] = {}
    for note, line in notes:
        if note.scope == "thread":  # a part of a project's note starts a line
            texts.setdefault((note.thread_id, note.path, note.base), {})[note.version] = line
    for text, lines in texts.items():
        rows = snapshot.rows(_PARTS, *text, min(lines) - _VERSIONS_AROUND, max(lines) + _VERSIONS_AROUND)
        if len(rows) > 1:
            parts, _ = redact_across([redact(unpack(body))[0] for _, body in rows])
            for (version, _), part in zip(rows, parts, strict=True):
                if version in lines:
                    lines[version].text = part


def _holds_secret(provider_fields: bytes | None) -> bool:
    try:
        values = msgpack.decode(provider_fields) if provider_fields else None
        return redact_value(values) != values
    except (DecodeError, RecursionError):
        return True
