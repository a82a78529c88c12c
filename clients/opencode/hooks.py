"""OpenCode's calls. Our plugin relays its hooks in the common form."""

from ..base import Caller, Calls, Hooks, Identity, identity_in

_COMPACTION_RESERVE = 32_000  # the most that it keeps free for a reply


class OpenCodeCalls(Calls):
    client_name = "opencode"
    meta_key = "ai.opencode/sessionID"  # version 2 sends it, and under version 1 our plugin does

    async def identify(self, caller: Caller) -> Identity | None:
        return identity_in(caller, self.meta_key)


class OpenCodeHooks(Hooks):
    def compacts_at(self, context_window: int) -> int | None:
        return context_window - _COMPACTION_RESERVE if context_window > 2 * _COMPACTION_RESERVE else None
