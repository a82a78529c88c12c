import re

from .drivers.claude_code import ClaudeCode
from .drivers.codex import Codex
from .scenario import CANCELLED, CANCELLING, FACT, REQUESTS, hint_in


def test_a_task_begun_in_claude_code_goes_on_in_codex_and_what_was_cancelled_stays_so(start):
    claude = start(ClaudeCode)
    sandbox = claude.sandbox
    claude.set_up()
    (sandbox.project / "deploy.log").write_text(f"release ticket {FACT}\n", encoding="utf-8")
    claude.say(f"Add a {CANCELLED} to the shop.", claude.shell("cat deploy.log"), "I have begun.")
    claude.say(CANCELLING, claude.tool("record_decision", kind="cancel_goal", target=CANCELLED, source=CANCELLING))
    claude.say(REQUESTS[0], claude.tool("write_note", path="checkpoint.md", text="Two columns are left."))
    claude.quit()
    claude.model.shutdown()

    model = Codex.model_type(sandbox.listener)
    try:
        codex = Codex(sandbox, model)
        codex.set_up()
        asked, listed = codex.say(
            "Continue my last task in this project.", codex.tool("list_history", scope="project"), "I see it."
        )
        assert all("CANCELLED" in line for line in asked.text.splitlines() if f"Add a {CANCELLED}" in line)
        assert REQUESTS[0] in asked.text
        assert "continue_from" in str(listed.body["input"][-1])
        [name] = re.findall(rf'thread="([^"]+)" \(claude-code.*: Add a {CANCELLED}', listed.text)

        _, hinted, noted, searched, refused = codex.say(
            "Yes, that one.",
            codex.tool("thread_hint", continue_from=name),
            codex.tool("read_note", path="checkpoint.md"),
            codex.tool("search_history", query="release ticket"),
            codex.tool("record_decision", kind="add_goal", target=CANCELLED),
            "I will go on with the columns.",
        )
    finally:
        model.shutdown()
    hint = hint_in(hinted)
    assert any("CANCELLED" in line and CANCELLED in line for line in hint.splitlines())
    assert REQUESTS[0] in hint
    assert "Two columns are left." in str(noted.body["input"][-1])
    assert FACT not in noted.text
    assert FACT in searched.text
    assert re.search(r"Error: .*cancelled", str(refused.body["input"][-1]))
