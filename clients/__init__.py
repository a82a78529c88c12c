"""All knowledge of particular clients: their transcripts, how their calls name a thread, their set-up."""

from pathlib import Path

from .base import Caller, Client
from .claude_code import ClaudeCode
from .claude_desktop import ClaudeDesktop
from .codex import Codex
from .cursor import Cursor
from .exports.chatgpt import ChatGptExport
from .exports.claude_ai import ClaudeAiExport
from .gemini import GeminiCli
from .messages.files import MessageFile
from .opencode import OpenCode
from .pi import Pi
from .reading.jsonl import open_transcript
from .reading.opening import HEAD_BYTES, UnknownFormat, why_unknown
from .vs_code import VsCode

CLIENTS: tuple[Client, ...] = (
    Codex(),
    ClaudeCode(),
    ClaudeDesktop(),
    OpenCode(),
    Pi(),
    GeminiCli(),
    Cursor(),
    VsCode(),
    ClaudeAiExport(),
    ChatGptExport(),
    MessageFile(),
)
UNKNOWN_CLIENT = Client()


def client_named(name: str) -> Client:
    return next((client for client in CLIENTS if client.name == name), UNKNOWN_CLIENT)


def client_calling(caller: Caller) -> Client:
    return next((client for client in CLIENTS if client.is_caller(caller)), UNKNOWN_CLIENT)


def client_that_wrote(path: Path) -> Client:
    """Tell a file's format from its content."""
    with open_transcript(path) as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(b"{") and b"}\r{" in head and b"\n" not in head:  # it would pass for one unfinished record
        raise UnknownFormat("its lines end in CR alone; save it with LF or CRLF")
    for client in CLIENTS:
        if client.recognises(path, head):
            return client
    raise UnknownFormat(why_unknown(head))
