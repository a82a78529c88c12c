"""Where Gemini CLI keeps its sessions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..folders import chosen_folder
from ..reading import content
from ..reading.jsonl import memory_mapped
from ..reading.opening import HEAD_BYTES, first_records

_SUFFIXES = (".json", ".jsonl")


def config_folder() -> Path:
    return chosen_folder("GEMINI_CLI_HOME") / ".gemini"


def sessions(pattern: str = "**/*") -> Iterator[Path]:
    """Resuming an older `.json` session copies it to a `.jsonl`, which sorts after it."""
    return (path for path in sorted(config_folder().glob(f"tmp/*/chats/{pattern}")) if path.suffix in _SUFFIXES)


def subagents(session: Path) -> list[Path]:
    return sorted(session.parent.glob(f"*{session.stem[-8:]}*/*.jsonl"))


def session_in(path: Path) -> str | None:
    return header(path).get("sessionId")


def header(session: Path) -> dict[str, Any]:
    with memory_mapped(session) as data:
        return next(iter(first_records(data[:HEAD_BYTES])), {})


def project_data(session: Path) -> Path | None:
    return next((folder.parent for folder in session.parents[:2] if folder.name == "chats"), None)


def project_root(session: Path) -> str:
    data = project_data(session)
    return ((data and content.read_saved_output(data / ".project_root")) or "").strip()


def read_saved_output(session: Path, name: str) -> str | None:
    """A result that was too large for the log. Tool output names the file, so only this project's are tried."""
    data = project_data(session)
    return data and next((content.read_saved_output(path) for path in data.glob(f"tool-outputs/**/{name}")), None)


def line_after(session: Path, message_id: str) -> bytes:
    with memory_mapped(session) as data:
        found = data.rfind(b'\n{"id":"%s"' % message_id.encode(errors="replace"))
        start = data.find(b"\n", found + 1) + 1 if found >= 0 else 0
        return data[start : start + 1000].partition(b"\n")[0] if start else b""
