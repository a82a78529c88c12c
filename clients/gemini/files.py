"""Where Gemini CLI keeps its sessions."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ...storage.packing import MAX_ITEM_BYTES
from ..reading.jsonl import mapped
from ..reading.opening import HEAD_BYTES, opening_records

_SESSION_ID = re.compile(r"[\w-]+")
_SUFFIXES = (".json", ".jsonl")


def config_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def sessions(pattern: str = "**/*") -> Iterator[Path]:
    """Resuming an older `.json` session copies it to a `.jsonl`, which sorts after it."""
    return (path for path in sorted(config_folder().glob(f"tmp/*/chats/{pattern}")) if path.suffix in _SUFFIXES)


def locate(session_id: str) -> list[Path]:
    if not _SESSION_ID.fullmatch(session_id):
        return []
    candidates = [*sessions(f"session-*-{session_id[:8]}.json*"), *sessions(f"*/{session_id}.json*")]
    return [path for path in candidates if session_in(path) == session_id]


def subagents(session: Path) -> list[Path]:
    return sorted(session.parent.glob(f"*{session.stem[-8:]}*/*.jsonl"))


def session_in(path: Path) -> str | None:
    return _header(path).get("sessionId")


def project_hash(session: Path) -> str:
    """All that an older session says of its folder."""
    return str(_header(session).get("projectHash"))


@cache
def hashes_within(folder: Path) -> frozenset[str]:
    """The project hashes of a folder and of all that are in it now."""
    folders = (str(folder), *(inner for inner, _, _ in os.walk(folder)))
    return frozenset(hashlib.sha256(inner.encode(errors="replace")).hexdigest() for inner in folders)


def _header(session: Path) -> dict[str, Any]:
    with mapped(session) as data:
        return next(iter(opening_records(data[:HEAD_BYTES])), {})


def project_data(session: Path) -> Path | None:
    return next((folder.parent for folder in session.parents[:2] if folder.name == "chats"), None)


def project_root(session: Path) -> str:
    data = project_data(session)
    return ((data and _text(data / ".project_root")) or "").strip()


def whole_output(session: Path, name: str) -> str | None:
    """A result that was too large for the log. Tool output names the file, so only this project's are tried."""
    data = project_data(session)
    return data and next((_text(path) for path in data.glob(f"tool-outputs/**/{name}")), None)


def line_after(session: Path, message_id: str) -> bytes:
    with mapped(session) as data:
        found = data.rfind(b'\n{"id":"%s"' % message_id.encode(errors="replace"))
        start = data.find(b"\n", found + 1) + 1 if found >= 0 else 0
        return data[start : start + 1000].partition(b"\n")[0] if start else b""


def _text(path: Path) -> str | None:
    try:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            return file.read(MAX_ITEM_BYTES + 1)
    except OSError:
        return None
