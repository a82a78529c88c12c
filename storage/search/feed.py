"""What the index takes from the log of changes."""

from ..changes import RUN_BYTES, RUN_ITEMS, ChangeKind, Changes, Position
from ..records import Item, Note

_KINDS: tuple[ChangeKind, ...] = ("items", "note", "parent")


def head(changes: Changes) -> tuple[str, Position]:
    """The store's generation, and the last change that concerns the index."""
    return changes.head(_KINDS)


def next_batch(changes: Changes, position: Position) -> tuple[list[Item | Note], Position]:
    """A bounded amount, and the position after it. A note's latest version comes before its inherited ones."""
    batch: list[Item | Note] = []
    size = 0
    for change in changes.after(position, _KINDS):
        if change.kind == "items":
            records = changes.records(change)
        elif change.kind == "note":
            records = [version for note in changes.records(change) for version in _to_index(changes, note)]
        else:
            paths = changes.rewritten_by_parent(change.thread_id)
            records = [note for path in paths for note in changes.versions_in_use(*path)]
        batch += records
        size, position = size + sum(record.size for record in records), change.id
        if size > RUN_BYTES or len(batch) >= RUN_ITEMS:
            break
    return batch, position


def _to_index(changes: Changes, note: Note) -> list[Note]:
    """Every version of a project's note stays in the index, and a search says which to leave out."""
    if note.scope == "project":
        return [note]
    return changes.versions_in_use(note.thread_id, note.path) if note.replaced_at is None else []
