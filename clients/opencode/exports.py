"""What `opencode export` writes: one object, with the session's `info` and its `messages`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ..base import Batch
from ..reading.jsonl import decoded
from ..reading.snapshots import DamagedFile, values_at
from .session import Position, SessionReader, info_in


class _Envelope(Struct):
    """Version 1 keeps a message beside its parts. Version 2 has neither field."""

    info: Raw = Raw()
    parts: list[Raw] = []


_ENVELOPE = msgspec.json.Decoder(_Envelope)


def is_export(record: dict[str, Any]) -> bool:
    info = record.get("info")
    return isinstance(info, dict) and {"id", "projectID"} <= info.keys()


def read(path: Path) -> Iterator[Batch]:
    """An export is a snapshot, so it is read whole, and its items' keys tell what is new."""
    if (info := info_in(next(values_at(path, "info"), b""))) is None:
        raise DamagedFile("its `info` does not describe a session")
    reader = SessionReader(info, Position())
    return reader.batches(reader.events(reader.message(*_opened(text))) for text in values_at(path, "messages.item"))


def _opened(text: bytes) -> tuple[bytes, list[bytes]]:
    envelope = decoded(_ENVELOPE, text)
    return (bytes(envelope.info) or text, [*map(bytes, envelope.parts)]) if envelope else (b"", [])
