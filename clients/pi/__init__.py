"""Pi, the coding agent."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..base import Batch, Caller, Client, Identity, typed_words
from ..config.files import Entry, Installation, OwnFile, PlannedFile, SharedFile
from ..hooks.events import HookEvent
from ..hooks.relay import relay_script
from ..reading.jsonl import read_lines, records
from ..reading.opening import opening_records
from . import files
from .session import Session, prompt_items

_COMPACTION_RESERVE = 16_384


class Pi(Client):
    name = "pi"
    label = "Pi"
    is_preapproved = True
    forks_by_copying = True
    can_reset = True
    variables = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    reset_advice = "Pi starts a new window when this one fills, or when the user runs /compact."

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name == "pi"

    async def identify(self, caller: Caller) -> Identity | None:
        """Pi itself says nothing of the session. This comes from our extension."""
        match caller.meta.get("session"):
            case {"thread": str(name), "transcript": str(transcript)} if name:
                return Identity(name, Path(transcript) if transcript else None)
        return None

    def compacts_at(self, context_window: int) -> int | None:
        return context_window - _COMPACTION_RESERVE if context_window > _COMPACTION_RESERVE else None

    def transcripts(self) -> Iterator[Path]:
        return iter(files.sessions())

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.get("type") == "session" and {"id", "cwd"} <= record.keys() for record in opening_records(head)[:1]
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Session)

    def locate(self, name: str) -> list[Path]:
        return files.sessions(name)

    def origins(self, path: Path) -> Sequence[Path]:
        header = next(records(path, Session.decoder), None)
        recorded = header and (header.parent_session or header.branched_from)
        return [original] if recorded and (original := files.original(path, recorded)) else []

    def is_installed(self) -> bool:
        return files.agent_folder().is_dir()  # other programs are called `pi` too

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        folder = files.agent_folder()
        server = Entry(("mcpServers", "rethread"), {**installation.server, "exposure": "direct"})
        extension = relay_script(
            installation, self.name, Path(__file__).with_name("extension.js"), RESET=installation.reset
        )
        return [SharedFile(folder / "mcp.json", [server]), OwnFile(folder / "extensions" / "rethread.js", extension)]

    def advice(self, installation: Installation) -> str:
        return "Restart Pi, or run /reload in it."

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        event = super().event(payload)
        return event and replace(event, prompt=typed_words(prompt_items(event.prompt)))
