"""On Windows, Codex, Cursor and Gemini CLI hand a hook's command to PowerShell."""

import json
import os
import shutil
import sys

import pytest
from msgspec.structs import replace

from rethread.api.admin.setup import apply, changes_for, this_installation
from rethread.clients import client_named
from tests.agents import rethread
from tests.transcripts import CodexRollout

from .drivers.sandbox import Sandbox, UnavailableError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

AWKWARD = "O'Neil\u2019s $HOME & (more) `n; %x%"


def run_in_powershell(line, payload, tmp_path):
    program = os.environ.get("TEST_POWERSHELL") or shutil.which("pwsh")
    if not program:
        raise UnavailableError("PowerShell is not installed; `. .ci/powershell` installs it")
    with Sandbox(tmp_path / "sandbox") as sandbox:
        return sandbox.run(program, "-NoProfile", "-Command", line, input=payload, env={"HOME": os.environ["HOME"]})


@pytest.fixture
def installation(home):
    (environment := home / f"{AWKWARD} venv").symlink_to(sys.prefix)
    command = (str(environment / "bin" / "python"), *this_installation().command[1:])
    return replace(this_installation(), command=command, home=home / AWKWARD, platform="win32")


def test_codexs_last_hook_stores_the_conversation(home, installation, monkeypatch, tmp_path):
    apply(changes_for(client_named("codex"), installation))
    [group] = json.loads((home / ".codex" / "hooks.json").read_bytes())["hooks"]["SessionEnd"]
    rollout = CodexRollout(home)
    rollout.user("Paint the hangar.")
    payload = {"hook_event_name": "SessionEnd", "session_id": rollout.name, "transcript_path": str(rollout.path)}
    run_in_powershell(group["hooks"][0]["command"], json.dumps(payload), tmp_path)
    rollout.path.unlink()
    monkeypatch.setenv("RETHREAD_HOME", str(installation.home))
    assert "Paint the hangar." in rethread("show", 1).stdout


@pytest.mark.parametrize("marks", [0, 1, 2])
def test_cursors_hook_answers_however_many_byte_order_marks_come_first(installation, marks, tmp_path):
    payload = "\ufeff" * marks + '{"hook_event_name": "sessionStart", "conversation_id": "chat-7"}'
    assert "chat-7" in run_in_powershell(installation.hook_line("cursor"), payload, tmp_path)
