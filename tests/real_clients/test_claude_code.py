import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from rethread.api.hooks.reminders import RECORD_REVERSAL
from rethread.compaction.hint import HINT_MARK

from .drivers.claude_code import ClaudeCode
from .scenario import CANCELLED, CANCELLING, REQUESTS, hint_in
from .scripted_model import SUMMARY, Reply

REPOSITORY = Path(__file__).parents[2]


def thread_in_use(claude):
    """As the server tells it to the model."""
    *_, answered = claude.say("Where are we?", claude.tool("thread_hint"), "Here.")
    return answered.text.rpartition(f'{HINT_MARK} Thread "')[2].partition('"')[0]


def test_the_right_thread_is_used_after_clear_continue_resume_and_fork(start):
    claude = start(ClaudeCode)
    claude.set_up()
    claude.say("The codeword is heliotrope.")
    first = claude.session_id
    assert thread_in_use(claude) == first

    claude.send("/clear")
    asked, answered = claude.say("A new subject.", claude.tool("search_history", query="codeword"), "Found.")
    assert (
        f'The user cleared the conversation before this one. Only if asked about it, use read_history(thread="{first}")'
        in asked.text
    )
    assert "heliotrope" not in asked.text
    assert "heliotrope" in answered.text
    cleared = claude.session_id
    assert thread_in_use(claude) == cleared != first
    claude.quit()

    for flags, expected in ((["--continue"], cleared), (["--resume", first], first)):
        claude.launch(*flags)
        assert thread_in_use(claude) == expected
        claude.quit()
    claude.launch("--resume", first, "--fork-session")
    assert thread_in_use(claude) == claude.session_id not in (first, cleared)
    assert f'a fork of "{first}"' in claude.model.sent()[-1].text


def test_two_conversations_in_one_folder_keep_their_own_hints(start):
    one = start(ClaudeCode)
    one.set_up()
    other = ClaudeCode(one.sandbox, one.model)
    one.launch()
    other.launch()
    one.say("Paint the fence.", one.tool("write_note", path="checkpoint.md", text="fence half done"))
    other.say("Mend the roof.", other.tool("write_note", path="checkpoint.md", text="roof half done"))
    for claude, own, foreign in ((one, "fence", "roof"), (other, "roof", "fence")):
        claude.send("/compact")
        hint = hint_in(claude.say("Go on.")[0])
        assert f'"{claude.session_id}", window 2.' in hint
        assert f"{own} half done" in hint
        assert foreign not in hint


@pytest.mark.parametrize("flags", [[], ["--reset"]])
def test_a_subagent_gets_a_hint_of_its_own(start, flags):
    claude = start(ClaudeCode)
    claude.set_up(*flags)
    claude.sandbox.rethread("rules", "add", "Count everything twice.")
    saving = claude.tool("write_note", path="checkpoint.md", text="Counted 14 lorries.")
    claude.model.script["subagent"].extend([claude.shell("true"), replace(saving, tokens=claude.full_tokens)])
    task = {"description": "Count", "prompt": "Count the lorries.", "run_in_background": False}
    claude.say("Take stock of the depot, please.", Reply(tool="Agent", arguments=task), "Taken.")
    assert "Count everything twice." in claude.model.sent("subagent")[0].text
    hint = hint_in(claude.model.sent("subagent")[-1])
    assert f'Thread "{claude.session_id}/' in hint
    assert f'window 2, a subagent of "{claude.session_id}"' in hint
    assert "Count the lorries." in hint
    assert "Counted 14 lorries." in hint
    assert bool(claude.model.sent("summary")) != bool(flags)
    assert HINT_MARK not in claude.model.sent()[-1].text


def test_the_model_is_nudged_to_record_and_save_and_the_summariser_is_told_what_is_cancelled(start):
    claude = start(ClaudeCode)
    claude.set_up()
    (claude.sandbox.home / ".claude" / "settings.json").write_text('{"autoCompactWindow": 100000}', encoding="utf-8")
    [opening] = claude.say(f"Add a {CANCELLED} to the shop.")
    offered = [tool["name"] for tool in opening.body["tools"] if not tool.get("defer_loading")]
    assert claude.tool("search_history").tool in offered
    assert claude.tool("hook").tool not in opening.text
    assert RECORD_REVERSAL not in opening.text

    cancelling = claude.tool("record_decision", kind="cancel_goal", target=CANCELLED, source=CANCELLING)
    assert RECORD_REVERSAL in claude.say(CANCELLING, cancelling)[0].text

    nearly_full = [replace(claude.shell("echo more"), tokens=tokens) for tokens in (61_000, 62_000, 63_000)]
    assert claude.say("Go on.", *nearly_full)[-1].text.count("tokens are left. Save the goal") == 1

    claude.say("Go on.", replace(claude.shell("echo more"), tokens=68_000))
    claude.send("/compact")
    assert len(claude.model.sent("summary")) == 2
    instructions = claude.model.sent("summary")[0].text.partition("never as pending:")[2]
    assert "CANCELLED" in instructions
    assert CANCELLED in instructions
    claude.say("Go on.")
    found = claude.sandbox.rethread("search", "Redis pending")
    assert "Scrap the Redis" in found
    assert "[Rethread]" not in found


def test_the_model_can_ask_for_a_reset(start):
    claude = start(ClaudeCode)
    claude.set_up("--reset")
    claude.say(REQUESTS[0], claude.shell("echo $((6000 + 543))"), claude.tool("compact", note="Two columns renamed."))
    while HINT_MARK not in claude.model.sent()[-1].text:
        claude.await_turn()
    first = claude.model.sent()[-1]
    assert REQUESTS[0] in hint_in(first)
    assert "Two columns renamed." in hint_in(first)
    assert "Carry on with the task." in first.text
    assert "\n6543" not in first.text
    assert not claude.model.sent("summary")


def test_a_prompt_that_sets_off_a_reset_is_not_lost(start):
    claude = start(ClaudeCode)
    claude.set_up("--reset")
    saving = claude.tool("write_note", path="checkpoint.md", text="Ready.")
    claude.say(REQUESTS[0], saving, Reply("Saved.", tokens=claude.full_tokens))
    long_request = " ".join(f"Rename column {number}." for number in range(400))
    [first] = claude.say(long_request)
    assert "Rename column 0." in hint_in(first)
    assert long_request in first.text
    assert not claude.model.sent("summary")


def test_with_the_server_down_claude_code_writes_its_own_summary(start):
    claude = start(ClaudeCode)
    claude.set_up("--reset")
    servers = claude.sandbox.home / ".claude" / "skills" / "rethread" / ".mcp.json"
    servers.write_text(json.dumps({"mcpServers": {"rethread": {"command": "false"}}}), encoding="utf-8")
    claude.say(REQUESTS[0])
    assert SUMMARY in claude.say_and_compact(REQUESTS[1]).text


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_last_words_are_kept_and_the_server_ends_however_the_client_does(start, is_killed):
    claude = start(ClaudeCode)
    claude.sandbox.env["CLAUDE_CONFIG_DIR"] = str(claude.sandbox.home / "elsewhere")
    claude.set_up()
    claude.say("Name the boat.", "Let us call her Petrel.")
    assert any("serve" in child.cmdline() for child in psutil.Process(claude.process.pid).children())
    (claude.process.kill if is_killed else claude.quit)()
    assert claude.sandbox.survivors() == []
    shutil.rmtree(claude.sandbox.home / "elsewhere" / "projects")
    assert "call her Petrel" in claude.sandbox.rethread("search", "Petrel")


def test_the_plugin_installs_from_the_marketplace_and_permits_only_its_own_tools(start):
    claude = start(ClaudeCode)
    claude.sandbox.env["PATH"] += f":{Path(sys.executable).parent}"
    for arguments in (["validate", REPOSITORY], ["marketplace", "add", REPOSITORY], ["install", "rethread@rethread"]):
        claude.sandbox.run(claude.program, "plugin", *arguments)
    writing = Reply(tool="Write", arguments={"file_path": str(claude.sandbox.project / "new.txt"), "content": "x"})
    claude.say(REQUESTS[0], writing, claude.tool("write_note", path="checkpoint.md", text="Begun."))
    assert not (claude.sandbox.project / "new.txt").exists()
    assert "search_history: the boat" in claude.say("/rethread:recall the boat")[0].text
    assert "Save checkpoint.md" in claude.say("/rethread:checkpoint")[0].text
    assert "Call Rethread's thread_hint" in claude.say("/rethread:hint")[0].text
    first = claude.say_and_compact(REQUESTS[1])
    assert "Begun." in hint_in(first)
    assert SUMMARY in first.text
    claude.quit()

    claude.set_up()  # on top of it
    claude.say(REQUESTS[0])
    assert REQUESTS[2] in hint_in(claude.say_and_compact(REQUESTS[2]))


def test_a_rule_given_on_monday_is_in_the_hint_of_tuesday(start):
    rule, monday = "Always run migrations on a copy first.", start(ClaudeCode)
    monday.set_up()
    arguments = {"kind": "update_constraint", "target": "migrations", "text": rule, "source": rule, "scope": "project"}
    monday.say(f"Fix the login page. {rule}", monday.tool("record_decision", **arguments))
    monday.quit()
    tuesday = ClaudeCode(monday.sandbox, monday.model)
    tuesday.say("Add a column for the postcode.")
    tuesday.send("/compact")
    hint = hint_in(tuesday.say("Go on.")[0])
    assert f'Project rules, from the user:\n- "{rule}"\n' in hint
    assert "login" not in hint
