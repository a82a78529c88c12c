"""All knowledge of particular clients: their transcripts, how their calls name a thread, their set-up."""

from pathlib import Path

from .base import Caller, Client
from .claude_code import ClaudeCode
from .claude_desktop import ClaudeDesktop
from .codex import Codex
from .jsonl import open_transcript
from .opening import UnknownFormat, why_unknown

CLIENTS: tuple[Client, ...] = (
    Codex(),
    ClaudeCode(),
    ClaudeDesktop(),
)
UNKNOWN_CLIENT = Client()

_HEAD_BYTES = 256_000


def client_named(name: str) -> Client:
    return next((client for client in CLIENTS if client.name == name), UNKNOWN_CLIENT)


def client_calling(caller: Caller) -> Client:
    return next((client for client in CLIENTS if client.is_caller(caller)), UNKNOWN_CLIENT)


def client_that_wrote(path: Path) -> Client:
    """Tell a file's format from its content."""
    with open_transcript(path) as file:
        head = file.read(_HEAD_BYTES)
    for client in CLIENTS:
        if client.recognises(path, head):
            return client
    raise UnknownFormat(why_unknown(head))
