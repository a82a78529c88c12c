import json
import shutil
from dataclasses import replace

import psutil
import pytest

from rethread.api.hooks.reminders import RECORD_REVERSAL
from rethread.clients.codex.setup import TOKEN_BUDGET
from rethread.compaction.hint import HINT_MARK

from .drivers.codex import Codex
from .scenario import CANCELLING, REQUESTS, hint_in
from .scripted_model import Reply


def test_setup_trusts_its_own_hooks_and_no_others_and_removal_restores_the_settings(start):
    codex = start(Codex)
    hooks = codex.config.with_name("hooks.json")
    hooks.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}), "utf-8")
    before = codex.config.read_bytes(), hooks.read_bytes()
    assert "trusted" in codex.set_up("--reset")
    codex.launch()
    [listed] = codex.request("hooks/list", cwds=[str(codex.sandbox.project)])["data"]
    assert listed["warnings"] == listed["errors"] == []
    assert [hook["command"] for hook in listed["hooks"] if hook["trustStatus"] != "trusted"] == ["true"]
    assert len(listed["hooks"]) > 1
    codex.set_up("--remove")
    assert (codex.config.read_bytes(), hooks.read_bytes()) == before


def test_the_model_is_nudged_to_record_and_reminded_once_and_a_manual_compaction_gets_the_hint(start):
    codex = start(Codex)
    codex.set_up()
    [opening] = codex.say(REQUESTS[0])
    [offered] = [tool["tools"] for tool in opening.body["tools"] if tool.get("name") == "mcp__notes"]
    assert "search_history" in [tool["name"] for tool in offered]
    assert "hook" not in [tool["name"] for tool in offered]
    assert RECORD_REVERSAL in codex.say(CANCELLING)[0].text
    nearly_full = [replace(codex.shell("echo more"), tokens=tokens) for tokens in (83_000, 84_000, 85_000)]
    assert codex.say("Go on.", *nearly_full)[-1].text.count("tokens are left. Save the goal") == 1
    codex.send("/compact")
    hint = hint_in(codex.say("Go on.")[0])
    assert "window 2." in hint
    assert CANCELLING in hint


def test_with_reset_the_model_gets_our_guidance_reminder_and_last_call_and_can_start_a_window(start):
    codex = start(Codex)
    codex.set_up("--reset")
    steps = [replace(codex.shell("echo more"), tokens=tokens) for tokens in (85_000, 86_000, 91_000)]
    opening, *_, last_call, fresh = codex.say(REQUESTS[0], *steps, Reply(tool="new_context"))
    assert TOKEN_BUDGET["guidance_message"] in opening.text
    assert "window 1." in hint_in(opening)
    assert last_call.text.count("[Rethread] About") == 1
    assert TOKEN_BUDGET["auto_compact_fallback_prompt"] in last_call.text
    assert "window 2." in hint_in(fresh)
    assert REQUESTS[0] in hint_in(fresh)
    for _ in range(2):
        codex.send("/compact")
    assert "window 4." in hint_in(codex.say("Go on.")[0])


def test_with_a_broken_store_codex_runs_on_and_no_error_becomes_the_hint(start):
    codex = start(Codex)
    codex.set_up("--reset")
    (codex.sandbox.store / "rethread.db").write_bytes(b"not a database, " * 100)
    first = codex.say_and_compact(REQUESTS[0])
    assert "Previous context window id" in first.text
    assert not any(words in first.text for words in (HINT_MARK, "rethread.db", "Error:"))


@pytest.mark.parametrize("flags", [[], ["--reset"]])
def test_a_subagent_gets_a_hint_of_its_own(start, flags):
    codex = start(Codex)
    with codex.config.open("a", encoding="utf-8") as config:
        config.write("\n[features]\nmulti_agent_v2 = true\n")
    codex.set_up(*flags)
    codex.sandbox.rethread("rules", "add", "Count everything twice.")
    saving = codex.tool("write_note", path="checkpoint.md", text="Counted 14 lorries.")
    codex.model.script["subagent"].extend([replace(saving, tokens=codex.full_tokens), codex.shell("true")])
    task = {"task_name": "counter", "message": "Count the lorries.", "fork_turns": "none"}
    steps = [
        Reply(tool=tool, namespace="collaboration", arguments=arguments)
        for tool, arguments in (("spawn_agent", task), ("wait_agent", {}))
    ]
    codex.say("Take stock of the depot, please.", *steps, "Taken.")
    opening, first, second = codex.model.sent("subagent")
    assert "Count everything twice." in opening.text
    # After a subagent's summary Codex fires no hook that reaches the model, so there the next tool call brings it.
    hint = hint_in(first if flags else second)
    assert f'window 2, a subagent of "{codex.thread_id}"' in hint
    assert "Counted 14 lorries." in hint


def test_the_last_words_are_kept_when_codex_exits_at_once(start):
    codex = start(Codex)
    codex.set_up("--reset")
    assert "Failed" not in codex.execute("Name the boat.", Reply("Let us call her Petrel."))
    assert codex.sandbox.survivors() == []
    shutil.rmtree(codex.config.with_name("sessions"))
    assert "call her Petrel" in codex.sandbox.rethread("search", "Petrel")


def test_the_server_ends_when_codex_is_killed(start):
    codex = start(Codex)
    codex.set_up()
    codex.say("Name the boat.")
    [server] = [child for child in psutil.Process(codex.process.pid).children(True) if "serve" in child.cmdline()]
    server.parent().kill()
    assert codex.sandbox.survivors() == []
