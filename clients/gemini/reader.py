"""Finding and reading Gemini CLI's sessions."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..base import Batch, Reader
from ..folders import PLAIN_ID
from ..reading.jsonl import read_lines
from ..reading.opening import first_records, is_json_lines, read_head
from ..reading.snapshots import Snapshot, ThreadEvents, read_snapshot
from . import files
from .log import ChangeLog


class GeminiReader(Reader):
    def transcripts(self) -> Iterator[Path]:
        return files.sessions()

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(map(_is_own, first_records(head)))

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        head = read_head(path)
        if is_json_lines(head) or not head.strip():
            return read_lines(path, position, ChangeLog)
        return read_snapshot(path, position, self.stamp(path), _older_session)

    def may_come_from(self, path: Path, folder: Path) -> bool:
        return str(files.header(path).get("projectHash")) in _hashes_within(folder)

    def locate(self, name: str) -> list[Path]:
        if not PLAIN_ID.fullmatch(name):
            return []
        candidates = [*files.sessions(f"session-*-{name[:8]}.json*"), *files.sessions(f"*/{name}.json*")]
        return [path for path in candidates if files.session_in(path) == name]

    def subagents(self, path: Path) -> Sequence[Path]:
        return files.subagents(path)


@cache
def _hashes_within(folder: Path) -> frozenset[str]:
    """The project hashes of a folder and of all that are in it now."""
    folders = (str(folder), *(inner for inner, _, _ in os.walk(folder)))
    return frozenset(hashlib.sha256(inner.encode(errors="replace")).hexdigest() for inner in folders)


def _is_own(record: dict[str, Any]) -> bool:
    """A header, or a reply in a file that lost its header or has it last."""
    listed = record["messages"] if isinstance(record.get("messages"), list) else []
    replies = (entry for entry in (record, *listed) if isinstance(entry, dict) and entry.get("type") == "gemini")
    return {"sessionId", "projectHash"} <= record.keys() or any("id" in reply for reply in replies)


def _older_session(snapshot: Snapshot) -> Iterator[ThreadEvents]:
    parser = ChangeLog()
    for session in snapshot.records(parser.decoder):
        with snapshot.skipping_malformed():
            yield parser.conversation, list(parser.parse(session, snapshot.path))
