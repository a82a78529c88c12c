"""What our extension for Pi sends: the calling session, and the events of its hooks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..base import Caller, Calls, Hooks, Identity
from ..hooks.events import HookEvent
from ..reading.speakers import user_text
from .reader import prompt_items

_COMPACTION_RESERVE = 16_384


class PiCalls(Calls):
    client_name = "pi"

    async def identify(self, caller: Caller) -> Identity | None:
        match caller.meta.get("session"):
            case {"thread": str(name), "transcript": str(transcript)} if name:
                return Identity(name, Path(transcript) if transcript else None)
        return None


class PiHooks(Hooks):
    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        event = super().event(payload)
        return event and replace(event, prompt=user_text(prompt_items(event.prompt)))

    def compacts_at(self, context_window: int) -> int | None:
        return context_window - _COMPACTION_RESERVE if context_window > _COMPACTION_RESERVE else None
