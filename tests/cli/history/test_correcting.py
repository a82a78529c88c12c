from tests.agents import connect, rethread
from tests.cli.people import converse, json_of, use_tool
from tests.transcripts import ClaudeSession


def refusal(*arguments):
    done = rethread(*arguments, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


async def test_a_person_adds_lifts_and_accepts_rules(project):
    await converse("cart", "Hello.")
    rethread("rules", "add", "Never push to main.")
    rethread("rules", "add", "Never deploy on Friday.")
    assert "Several rules" in refusal("rules", "lift", "never")
    rethread("rules", "lift", "friday")
    assert "is lifted by now" in refusal("rules", "lift", "friday")
    hint = rethread("hint").stdout
    assert 'from the user:\n- "Never push to main."\nProject rules that the user LIFTED' in hint
    [lifted] = json_of("rules", "--lifted")
    rethread("rules", "accept", lifted["id"])
    assert [rule["text"] for rule in json_of("rules")] == ["Never deploy on Friday.", "Never push to main."]
    assert json_of("rules", "-p", str(project.with_name("blog"))) == []
    assert [thread["name"] for thread in json_of("threads")] == ["cart"]


async def test_a_person_cancels_and_restores_goals_and_constraints(project):
    await converse("cart", "Hello.")
    await use_tool("cart", "record_decision", kind="add_goal", target="redis cache")
    await use_tool("cart", "record_decision", kind="update_constraint", target="no mocks", text="Use real parts.")
    for command, states in (("cancel", ["dropped", "cancelled"]), ("restore", ["binding", "active"])):
        for name in ("redis", "no mocks"):
            rethread("decisions", command, name)
        assert [entry["status"] for entry in json_of("decisions")] == states
        assert f"is {states[0]} by now" in refusal("decisions", command, "mocks")
    assert "no mocks: Use real parts." in rethread("hint").stdout
    assert "redis cache (active)" in refusal("decisions", "cancel", "dark mode")


async def test_a_new_title_is_unique_and_outlasts_capture_and_an_export(project, home, tmp_path, monkeypatch):
    session = ClaudeSession(home, cwd=str(project))
    session.user("Fix the cart.")
    await converse("other", "Taxes")
    rethread("import")
    assert "is the title of other already" in refusal("threads", "rename", session.name, "taxes")
    rethread("threads", "rename", session.name[:8], "Cart bug")
    session.write({"type": "ai-title", "aiTitle": "Something else", "sessionId": session.name})
    assert "Fix the cart." in rethread("recap", "Cart bug").stdout
    assert {thread["title"] for thread in json_of("threads")} == {"Taxes", "Cart bug"}
    rethread("export", export := str(tmp_path / "export.jsonl"))
    monkeypatch.setenv("RETHREAD_HOME", str(tmp_path / "other"))
    rethread("import", export)
    rethread("import")
    assert {thread["title"] for thread in json_of("threads")} == {"Taxes", "Cart bug"}


async def test_a_person_renames_deletes_and_restores_notes_of_both_kinds(project):
    await converse("cart", "Hello.", notes=[("own.md", "walrus")])
    async with connect(thread="cart") as agent:
        await agent.write_note(path="shared.md", text="walrus", scope="project")
    for path in ("own.md", "shared.md"):
        rethread("notes", "rename", path, new := f"new/{path}")
        rethread("notes", "delete", new)
        assert new not in rethread("notes").stdout
        assert new in rethread("notes", "--deleted").stdout
        rethread("notes", "restore", new)
        assert "no deleted note" in refusal("notes", "restore", new)
        assert rethread("notes", "read", new).stdout == "walrus\n"
        assert [change["size"] for change in json_of("notes", "history", new)] == [6, 0, 6]


async def test_an_unpinned_message_stays_out_of_hints_also_after_an_export(project, tmp_path, monkeypatch):
    await converse("cart", "Fix the cart.", "Done.", "Never mind the weather, always.", "I see.")
    rethread("unpin", "3")
    assert "unpinned already" in refusal("unpin", "#3")
    assert "not a message from the user" in refusal("unpin", "2")
    assert "weather" in rethread("search", "weather").stdout
    rethread("export", export := str(tmp_path / "export.jsonl"))
    monkeypatch.setenv("RETHREAD_HOME", str(tmp_path / "other"))
    await converse("earlier", "This shifts the ids.")
    rethread("import", export)
    assert "weather" not in rethread("hint", "cart").stdout
    assert rethread("unpin").stdout == "#4\tNever mind the weather, always.\n"
    rethread("unpin", "--undo", "4")
    assert "weather" in rethread("hint", "cart").stdout
