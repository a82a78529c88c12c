"""Where Claude Code keeps its transcripts, and finding things in them without parsing."""

import mmap
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from ..reading.jsonl import MALFORMED, mapped

SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_AGENT_ID = re.compile(r"[\w-]+")
_RECENT_SECONDS = 3600  # a call may wait long for the user's permission
_TAIL_BYTES = 8_000_000


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def projects_folder() -> Path:
    return config_folder() / "projects"


def project_folder() -> Path:
    """Where the client that started this process writes its transcripts."""
    return projects_folder() / re.sub(r"[^A-Za-z0-9]", "-", os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd()))


def thread_name(session_id: str, agent_id: str | None = None) -> str:
    return f"{session_id}/{agent_id}" if agent_id else session_id


def thread_of(transcript: Path) -> str:
    folder = session_folder(transcript)
    is_subagent = folder in transcript.parents
    return thread_name(folder.name, transcript.stem.removeprefix("agent-") if is_subagent else None)


def session_folder(transcript: Path) -> Path:
    """The folder of a session's subagents and large results."""
    inside = next((folder for folder in transcript.parents[:3] if folder.name == "subagents"), None)
    return inside.parent if inside else transcript.with_suffix("")


def subagent_transcript(transcript: Path, agent_id: str) -> Path:
    return session_folder(transcript) / "subagents" / f"agent-{agent_id}.jsonl"


def subagent_transcripts(transcript: Path) -> list[Path]:
    return sorted((transcript.with_suffix("") / "subagents").rglob("agent-*.jsonl"))


def locate(name: str) -> list[Path]:
    session_id, _, agent_id = name.partition("/")
    if not SESSION_ID.fullmatch(session_id) or (agent_id and not _AGENT_ID.fullmatch(agent_id)):
        return []
    pattern = f"{session_id}/subagents/**/agent-{agent_id}" if agent_id else session_id
    return sorted(projects_folder().glob(f"*/{pattern}.jsonl"))


def checkout_of_worktree(transcript: Path, folder: str) -> str:
    """Where a session was before it made a worktree that is now gone. For a subagent, its parent's file says."""
    if os.path.lexists(folder):
        return ""
    session = session_folder(transcript)
    with mapped(session.with_name(f"{session.name}.jsonl") if session in transcript.parents else transcript) as data:
        end = len(data)
        while (found := _find_field(data, "type", "worktree-state", end=end)) >= 0:
            end = data.rfind(b"\n", 0, found) + 1
            with suppress(*MALFORMED):
                line = data[end : data.find(b"\n", found) + 1 or None].decode("utf-8-sig")
                worktree = msgspec.json.decode(line)["worktreeSession"]
                if Path(folder).is_relative_to(worktree["worktreePath"]):
                    return str(worktree["originalCwd"])
    return ""


def sibling_before(path: Path, last_uuid: str, boundary_uuid: str) -> Path | None:
    """The transcript in which one record stands before a boundary. Forks hold it after theirs."""
    for sibling in sorted(path.parent.glob("*.jsonl")):
        with mapped(sibling) as data:
            last = _find_field(data, "uuid", last_uuid) if sibling != path else -1
            if last >= 0 and not 0 <= _find_field(data, "uuid", boundary_uuid) < last:
                return sibling
    return None


def holder_of_call(tool_use_id: str, transcripts: Iterable[Path]) -> Path | None:
    for path in transcripts:
        with mapped(path) as data:
            if _find_field(data, "id", tool_use_id, max(0, len(data) - _TAIL_BYTES)) >= 0:
                return path
    return None


def active_transcripts(projects: Iterable[Path]) -> list[Path]:
    """Those written lately, newest first."""
    times: dict[Path, float] = {}
    for path in (path for project in projects for path in project.rglob("*.jsonl")):
        with suppress(OSError):
            times[path] = path.stat().st_mtime
    oldest = time.time() - _RECENT_SECONDS
    return sorted((path for path in times if times[path] > oldest), key=times.__getitem__, reverse=True)


def _find_field(data: mmap.mmap | bytes, name: str, value: str, start: int = 0, end: int | None = None) -> int:
    """Where a JSON field has this value. Inside a string its quotes would be escaped, so it cannot match."""
    quoted = f'"{value}"'.encode(errors="replace")
    end = len(data) if end is None else end
    while (end := data.rfind(quoted, start, end)) >= 0:
        if data[max(0, end - len(name) - 4) : end].rstrip().endswith(f'"{name}":'.encode()):
            return end
    return -1
