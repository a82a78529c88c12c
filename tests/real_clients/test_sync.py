import re
import subprocess
import time

from tests.agents import COMMAND
from tests.api.data.test_order import clone
from tests.transcripts import ClaudeSession

from .drivers.claude_code import ClaudeCode
from .drivers.codex import Codex
from .scenario import CANCELLED, CANCELLING, FACT, REQUESTS, hint_in


def another_machine_and_server(desk, folder, *owners):
    """The desk and the other machine each have a clone of one project, and sync as those owners of one team."""
    laptop, server = (desk.another_machine(folder / name) for name in ("laptop", "server"))
    tokens = [server.rethread("token", "create", "--owner", owner, "--team", "acme").split()[0] for owner in owners]
    serving = server.start(
        *COMMAND, "serve", "--http", "--port", 0, env={"RETHREAD_HOME": str(server.store)}, stderr=subprocess.PIPE
    )
    url = next(found[1] for line in serving.stderr if (found := re.search(r"Serving (\S+)", line)))
    remotes = ("git@example.com:ada/shop.git", "https://example.com/ada/shop")
    for machine, remote, token in zip((desk, laptop), remotes, tokens, strict=True):
        clone(machine.project, remote)
        machine.run(*COMMAND, "sync", url, "--yes", env={"RETHREAD_HOME": str(machine.store), "RETHREAD_TOKEN": token})
    return laptop, server


def test_claude_code_finds_a_teammates_words_and_is_never_told_them_as_the_users(start, tmp_path):
    claude = start(ClaudeCode)
    adas, _ = another_machine_and_server(claude.sandbox, tmp_path, "bob", "ada")
    ClaudeSession(adas.home, cwd=str(adas.project)).user(f"Always quote the ticket {FACT}.")
    adas.rethread("import")
    adas.rethread("rules", "add", "Never deploy on a Friday.")
    adas.rethread("share", "--yes")
    claude.sandbox.rethread("sync")

    claude.set_up()
    opened, searched, refused = claude.say(
        "Which ticket is it?",
        claude.tool("search_history", query="ticket", scope="project"),
        claude.tool(
            "record_decision", kind="update_constraint", target="ticket", source=f"Always quote the ticket {FACT}."
        ),
        "Ada named it.",
    )
    assert not re.search(f"Friday|{FACT}", opened.text)
    assert re.search(rf"teammate ada, .*\s+\[shared by ada\]\s+Always quote the ticket {FACT}", searched.text)
    assert "Error: " in str(refused.body["messages"][-1])


def test_a_task_begun_in_claude_code_goes_on_in_codex_on_another_machine(start, tmp_path):
    claude = start(ClaudeCode)
    desk = claude.sandbox
    laptop, server = another_machine_and_server(desk, tmp_path, "ada", "ada")

    claude.set_up()
    (desk.project / "deploy.log").write_text(f"release ticket {FACT}\n", encoding="utf-8")
    claude.say(f"Add a {CANCELLED} to the shop.", claude.shell("cat deploy.log"), "I have begun.")
    claude.say(CANCELLING, claude.tool("record_decision", kind="cancel_goal", target=CANCELLED, source=CANCELLING))
    claude.say(REQUESTS[0], claude.tool("write_note", path="checkpoint.md", text="Two columns are left."), "Saved it.")
    claude.quit()
    claude.model.shutdown()
    eventually(lambda: "Saved it." in server.rethread("export", "--owner", "ada", check=False))

    model = Codex.model_type(laptop.listener)
    try:
        codex = Codex(laptop, model)
        codex.set_up()
        codex.say("Good morning.", "Good morning.")  # nobody runs `rethread sync`
        eventually(lambda: "Saved it." in laptop.rethread("export", check=False))
        _, listed = codex.say("Continue.", codex.tool("list_history", scope="project"), "I see it.")
        [name] = set(re.findall(rf'thread="([^"]+)" \(claude-code.*: Add a {CANCELLED}', listed.text))
        _, hinted, noted, searched, refused = codex.say(
            "Yes, that one.",
            codex.tool("thread_hint", continue_from=name),
            codex.tool("read_note", path="checkpoint.md"),
            codex.tool("search_history", query="release ticket"),
            codex.tool("record_decision", kind="add_goal", target=CANCELLED),
            "I will go on with the columns.",
        )
        eventually(lambda: "I will go on with the columns." in server.rethread("export", "--owner", "ada"))
    finally:
        model.shutdown()
    hint = hint_in(hinted)
    assert any("CANCELLED" in line and CANCELLED in line for line in hint.splitlines())
    assert REQUESTS[0] in hint
    assert "Two columns are left." in str(noted.body["input"][-1])
    assert FACT in str(searched.body["input"][-1])
    assert re.search(r"Error: .*cancelled", str(refused.body["input"][-1]))
    assert not re.search("No transcript|History is", refused.text)


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.2)
