"""Where Claude Code keeps its transcripts, and finding things in them without parsing."""

import mmap
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from ..folders import PLAIN_ID, UUID, chosen_folder
from ..reading.jsonl import MALFORMED, memory_mapped


def config_folder() -> Path:
    return chosen_folder("CLAUDE_CONFIG_DIR", ".claude")


def settings_file() -> Path:
    return config_folder() / "settings.json"


def projects_folder() -> Path:
    return config_folder() / "projects"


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


def locate(name: str) -> list[Path]:
    session_id, _, agent_id = name.partition("/")
    if not UUID.fullmatch(session_id) or (agent_id and not PLAIN_ID.fullmatch(agent_id)):
        return []
    pattern = f"{session_id}/subagents/**/agent-{agent_id}" if agent_id else session_id
    return sorted(projects_folder().glob(f"*/{pattern}.jsonl"))


def checkout_of_worktree(transcript: Path, folder: str) -> str:
    """Where a session was before it made a worktree that is now gone. For a subagent, its parent's file says."""
    if os.path.lexists(folder):
        return ""
    session = session_folder(transcript)
    with memory_mapped(
        session.with_name(f"{session.name}.jsonl") if session in transcript.parents else transcript
    ) as data:
        end = len(data)
        while (found := find_field(data, "type", "worktree-state", end=end)) >= 0:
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
        with memory_mapped(sibling) as data:
            last = find_field(data, "uuid", last_uuid) if sibling != path else -1
            if last >= 0 and not 0 <= find_field(data, "uuid", boundary_uuid) < last:
                return sibling
    return None


def find_field(data: mmap.mmap | bytes, name: str, value: str, start: int = 0, end: int | None = None) -> int:
    """Where a JSON field has this value. Inside a string its quotes would be escaped, so it cannot match."""
    quoted = f'"{value}"'.encode(errors="replace")
    end = len(data) if end is None else end
    while (end := data.rfind(quoted, start, end)) >= 0:
        if data[max(0, end - len(name) - 4) : end].rstrip().endswith(f'"{name}":'.encode()):
            return end
    return -1
