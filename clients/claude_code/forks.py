"""Finding the transcripts that a fork was copied from. A file's times are no guide: a resume changes them."""

from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from ..folders import UUID
from ..reading.jsonl import UNREADABLE_FILE, records, seconds
from . import files
from .records import DECODER, Record


class _Opening(Struct, frozen=True):
    """What a transcript shows of itself, up to its first prompt."""

    uuid: str | None  # of its first record
    logical_parent_uuid: str | None
    source: str | None  # the session that this prompt names, if that is another
    is_copy: bool
    begun_at: float

    @property
    def age_order(self) -> tuple[bool, float]:
        return self.is_copy, self.begun_at


def originals(path: Path) -> list[Path]:
    """Oldest first."""
    if not (own := _opening(path)):
        return []
    compacted = compacted_original(path, own.logical_parent_uuid, own.uuid)
    found = [compacted] if compacted else []
    if own.source:
        found += filter(Path.is_file, [path.with_name(f"{own.source}.jsonl")])
    elif own.is_copy:
        older = [
            (other.age_order, sibling)
            for sibling in path.parent.glob("*.jsonl")
            if (other := _opening(sibling)) and other.uuid == own.uuid and other.age_order < own.age_order
        ]
        found += [sibling for _, sibling in sorted(older)]
    return found


def compacted_original(path: Path, logical_parent_uuid: str | None, uuid: str | None) -> Path | None:
    """A fork made after a compaction opens with the boundary, which points into the file it came from."""
    return files.sibling_before(path, logical_parent_uuid, uuid) if logical_parent_uuid and uuid else None


def _opening(path: Path) -> _Opening | None:
    try:
        return _read_opening(path, path.stat().st_size)
    except UNREADABLE_FILE:
        return None


@lru_cache(maxsize=4096)  # each fork asks about all its siblings
def _read_opening(path: Path, _size: int) -> _Opening | None:
    first, queued_at = None, None
    for record in records(path, DECODER):
        if record.type == "queue-operation" and not first:
            queued_at = queued_at or seconds(record.timestamp)
        first = first or (record if record.uuid else None)
        if first and record.type == "user":
            return _opening_of(path, first, record, queued_at)
    return _Opening(first.uuid, first.logical_parent_uuid, None, False, 0) if first else None


def _opening_of(path: Path, first: Record, prompt: Record, queued_at: float | None) -> _Opening:
    named = (prompt.forked_from or prompt).session_id or ""
    source = named if named != path.stem and UUID.fullmatch(named) else None
    sent_at = seconds(prompt.timestamp) or 0
    begun_at = queued_at or sent_at
    # A copy keeps its time and its turn, but is written under the fork's own first prompt, and after that was queued.
    is_rewritten = prompt.turn_prompt_id not in (None, prompt.prompt_id)
    is_copy = bool(source) or is_rewritten or begun_at > sent_at
    return _Opening(first.uuid, first.logical_parent_uuid, source, is_copy, begun_at)
