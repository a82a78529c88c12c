"""OpenCode's oldest layout: a JSON file for each session, message and part.

The transcript is a session's folder of messages, `storage/message/SESSION_ID`.
"""

import glob
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...storage.records import record_key
from ..base import Batch
from ..reading.snapshots import DamagedFile
from .messages import Message, Part
from .session import Info, Position, SessionReader, info_in

_FIELDS = {"session": {"id", "projectID"}, "message": {"id", "sessionID", "role"}, "part": {"id", "type"}}


def is_stored_file(path: Path, record: dict[str, Any]) -> bool:
    return any(
        fields <= record.keys() and (folder.parent / "message").is_dir()
        for folder in path.parents[:2]
        if (fields := _FIELDS.get(folder.name))
    )


def session_files(storage: Path) -> Iterator[Path]:
    return storage.glob("session/*/*.json")


def transcripts_of(piece: Path) -> list[Path]:
    """A session's file stands for it, and in case that is lost, so does one of its messages."""
    folder = piece.parent
    if folder.parent.name == "session":
        if (info := info_in(piece.read_bytes())) is None:
            raise DamagedFile("it does not describe a session")
        messages = folder.parent.with_name("message") / Path(info.id).name
        return [messages] if messages.is_dir() else []
    if folder.parent.name == "message":
        with os.scandir(folder) as entries:
            first = next((entry.name for entry in entries if entry.name.endswith(".json")), None)
        return [folder] if first == piece.name else []
    return []


def stamp(folder: Path) -> str:
    """A message's file is written again when its last part is."""
    return str(record_key(sorted((path.name, path.stat().st_mtime_ns) for path in folder.glob("*.json"))))


def read(folder: Path) -> Iterator[Batch]:
    storage = folder.parents[1]
    described = (info_in(path.read_bytes()) for path in storage.glob(f"session/*/*{glob.escape(folder.name)}.json"))
    info = next((info for info in described if info and info.id == folder.name), Info(folder.name))
    reader = SessionReader(info, Position())
    messages = filter(None, (reader.message(path.read_bytes()) for path in sorted(folder.glob("*.json"))))
    in_order = sorted(messages, key=lambda message: message.time.created or 0)
    return reader.batches(map(reader.events, _with_parts(in_order, storage / "part", reader)))


def _with_parts(messages: list[Message], folder: Path, reader: SessionReader) -> Iterator[Message]:
    loose: defaultdict[str | None, list[Part]] | None = None  # some stores keep all parts in one folder
    while messages:
        message = messages.pop(0)
        if (own := folder / Path(message.id).name).is_dir():
            message.parts = _parts_in(own, reader)
        else:
            if loose is None:
                loose = defaultdict(list)
                for part in _parts_in(folder, reader):
                    loose[part.message_id].append(part)
            message.parts = loose[message.id]
        yield message


def _parts_in(folder: Path, reader: SessionReader) -> list[Part]:
    return [part for path in sorted(folder.glob("*.json")) if (part := reader.part(path.read_bytes()))]
