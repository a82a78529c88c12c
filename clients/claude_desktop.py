"""Claude Desktop's chat, which has no hooks, no transcript and no conversation id."""

from .base import Caller, Client


class ClaudeDesktop(Client):
    name = "claude-desktop"
    label = "Claude Desktop"
    is_chat = True

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name == "claude-ai"
