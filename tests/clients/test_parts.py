"""A client is a record of parts, each imported when it is first used."""

import json
import subprocess
import sys

import pytest

from rethread.clients import CLIENTS, UNKNOWN_CLIENT, client_calling
from rethread.clients.base import Caller, Calls, Hooks, Reader, Setup

HOOK = """
import sys
from rethread.cli import main
try:
    main()
finally:
    print(*(name for name in sys.modules if name.startswith("rethread.clients.")), file=sys.stderr)
"""
FOLDERS = {"claude_code", "claude_desktop", "codex", "cursor", "exports", "gemini", "opencode", "pi", "vs_code"}


@pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.name)
def test_every_part_that_a_client_names_loads_and_is_of_its_kind(client):
    parts = {Reader: client.reader, Calls: client.calls, Hooks: client.hooks, Setup: client.setup}
    assert all(isinstance(part, kind) for kind, part in parts.items())


@pytest.mark.parametrize(
    ("caller", "name"),
    [
        (Caller("pi"), "pi"),
        (Caller("Cursor-vscode"), "cursor"),
        (Caller("Visual Studio Code - Insiders"), "vscode"),
        (Caller("local-agent-mode-rethread"), "claude-desktop"),
        (Caller("", {"threadId": "one"}), "codex"),
        (Caller("pipeline"), UNKNOWN_CLIENT.name),
        (Caller("", {"": 1}), UNKNOWN_CLIENT.name),
    ],
)
def test_a_caller_is_known_by_its_name_or_by_a_key_that_it_alone_sends(caller, name):
    assert client_calling(caller).name == name


@pytest.mark.parametrize(
    ("name", "folder", "event"),
    [
        ("claude-code", "claude_code", {"hook_event_name": "UserPromptSubmit", "session_id": "one"}),
        ("codex", "codex", {"hook_event_name": "SessionEnd", "session_id": "one"}),
        ("cursor", "cursor", {"hook_event_name": "beforeSubmitPrompt", "conversation_id": "one"}),
        ("gemini-cli", "gemini", {"hook_event_name": "BeforeAgent", "session_id": "one"}),
        ("opencode", "opencode", {"moment": "prompt", "thread": "one"}),
        ("pi", "pi", {"moment": "prompt", "thread": "one"}),
    ],
)
def test_a_hook_loads_no_other_client_and_no_set_up(name, folder, event):
    command = [sys.executable, "-P", "-c", HOOK, "hook", name]
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, encoding="utf-8", check=True)
    assert "rethread hook:" not in done.stderr
    loaded = [module.split(".")[2:] for module in done.stderr.split()]
    assert {path[0] for path in loaded} & FOLDERS == {folder}
    assert not [path for path in loaded if path[-1] == "setup"]
