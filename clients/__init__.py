"""All knowledge of particular clients: their transcripts, how their calls name a thread, their set-up."""

from pathlib import Path

from .base import Caller, Client
from .reading.opening import UnknownFormat, read_head, why_unknown

CLIENTS = (
    Client(
        "codex",
        "Codex",
        reader_class="codex.reader:CodexReader",
        calls_class="codex.hooks:CodexCalls",
        hooks_class="codex.hooks:CodexHooks",
        setup_class="codex.setup:CodexSetup",
        is_preapproved=True,
        reset_advice="Call new_context, if you have that tool, to start a new window. Otherwise Codex starts one when "
        "this one fills, or when the user runs /compact.",
    ),
    Client(
        "claude-code",
        "Claude Code",
        reader_class="claude_code.reader:ClaudeCodeReader",
        calls_class="claude_code.calls:ClaudeCodeCalls",
        hooks_class="claude_code.hooks:ClaudeCodeHooks",
        setup_class="claude_code.setup:ClaudeCodeSetup",
        is_preapproved=True,
        reset_advice="Claude Code starts a new window when this one fills, or when the user runs /compact.",
    ),
    Client(
        "claude-desktop",
        "Claude Desktop",
        calls_class="claude_desktop:ClaudeDesktopCalls",
        setup_class="claude_desktop:ClaudeDesktopSetup",
        is_chat=True,
    ),
    Client(
        "opencode",
        "OpenCode",
        reader_class="opencode.reader:OpenCodeReader",
        calls_class="opencode.hooks:OpenCodeCalls",
        hooks_class="opencode.hooks:OpenCodeHooks",
        setup_class="opencode.setup:OpenCodeSetup",
        is_preapproved=True,
        reset_advice="OpenCode starts a new window when this one fills, or when the user runs /compact.",
    ),
    Client(
        "pi",
        "Pi",
        reader_class="pi.reader:PiReader",
        calls_class="pi.hooks:PiCalls",
        hooks_class="pi.hooks:PiHooks",
        setup_class="pi.setup:PiSetup",
        is_preapproved=True,
        reset_advice="Pi starts a new window when this one fills, or when the user runs /compact.",
    ),
    Client(
        "gemini-cli",
        "Gemini CLI",
        reader_class="gemini.reader:GeminiReader",
        calls_class="gemini.hooks:GeminiCalls",
        hooks_class="gemini.hooks:GeminiHooks",
        setup_class="gemini.setup:GeminiSetup",
        is_preapproved=True,
        reset_advice="Gemini CLI starts a new window when this one is half full, or when the user runs /compress.",
    ),
    Client(
        "cursor",
        "Cursor",
        reader_class="cursor.reader:CursorReader",
        calls_class="cursor.hooks:CursorCalls",
        hooks_class="cursor.hooks:CursorHooks",
        setup_class="cursor.setup:CursorSetup",
        reset_advice="Cursor starts a new window when this one fills, or when the user runs /summarize.",
    ),
    Client("vscode", "VS Code", calls_class="vs_code:VsCodeCalls", setup_class="vs_code:VsCodeSetup"),
    Client("claude-ai", "claude.ai", reader_class="exports.claude_ai:ClaudeAiReader"),
    Client(
        "chatgpt",
        "ChatGPT",
        reader_class="exports.chatgpt:ChatGptReader",
        calls_class="chatgpt:ChatGptCalls",
        is_chat=True,
    ),
    Client("message-file", "A file of messages", reader_class="messages.files:MessageFileReader"),
)
UNKNOWN_CLIENT = Client()


def client_named(name: str) -> Client:
    return next((client for client in CLIENTS if client.name == name), UNKNOWN_CLIENT)


def client_calling(caller: Caller) -> Client:
    return next((client for client in CLIENTS if client.calls.recognises(caller)), UNKNOWN_CLIENT)


def client_that_wrote(path: Path) -> Client:
    """Tell a file's format from its content."""
    head = read_head(path)
    if head.startswith(b"{") and b"}\r{" in head and b"\n" not in head:  # it would pass for one unfinished record
        raise UnknownFormat("its lines end in CR alone; save it with LF or CRLF")
    for client in CLIENTS:
        if client.reader.recognises(path, head):
            return client
    raise UnknownFormat(why_unknown(head))
