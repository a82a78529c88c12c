from tests.clients.imported import imported

from .drivers.gemini import SUBTASK, GeminiCli
from .scenario import CANCELLING, REQUESTS, survive_three_compactions
from .scripted_model import Reply


async def test_the_hint_arrives_beside_each_summary_and_no_kept_request_is_stored_twice(start):
    driver = start(GeminiCli)
    driver.set_up()
    survive_three_compactions(driver, summarised=True)
    stored = await imported(folder=driver.sandbox.store)
    assert stored.texts("user")[1:-2] == [CANCELLING, *REQUESTS]
    assert stored.thread.project == str(driver.sandbox.project)


async def test_a_subagent_and_an_output_too_large_for_the_log_are_found(start):
    driver = start(GeminiCli)
    driver.set_up()
    (driver.sandbox.project / "stock.txt").write_text("7077-crates in the yard", encoding="utf-8")
    driver.model.script["subagent"] += [
        Reply(tool="read_file", arguments={"file_path": "stock.txt"}),
        Reply(tool="complete_task", arguments={"result": {"response": "Counted."}}),
    ]
    *_, in_output, in_subagent = driver.say(
        "Count the stock.",
        driver.shell("seq 30000"),
        Reply(tool="invoke_agent", arguments={"agent_name": "generalist", "prompt": f"{SUBTASK} Count the crates."}),
        driver.tool("search_history", query="15000\n15001", exact=True),
        driver.tool("search_history", query="7077-crates", exact=True),
        "Counted.",
    )
    assert "15002" in str(in_output.body["contents"][-1])
    assert "in the yard" in str(in_subagent.body["contents"][-1])
    stored = await imported(folder=driver.sandbox.store)
    assert stored.texts("user") == ["Count the stock."]
    assert not any("untrusted_context" in text for text in stored.texts(kind="result"))
    assert [thread.relation for thread in stored.threads] == [None, "subagent"]


async def test_a_subagents_checkpoint_is_its_own_and_leaves_its_parents_alone(start):
    driver = start(GeminiCli)
    driver.set_up()
    driver.model.script["subagent"] += [
        driver.tool("write_note", path="checkpoint.md", text="Counted the north yard."),
        driver.tool("read_note", path="checkpoint.md"),
        Reply(tool="complete_task", arguments={"result": {"response": "Counted."}}),
    ]
    *_, read = driver.say(
        "Count the stock.",
        driver.tool("write_note", path="checkpoint.md", text="Next: order more crates."),
        Reply(tool="invoke_agent", arguments={"agent_name": "generalist", "prompt": f"{SUBTASK} Count the crates."}),
        driver.tool("read_note", path="checkpoint.md"),
        "Counted.",
    )
    assert "order more crates" in str(read.body["contents"][-1])
    assert "north yard" in driver.sandbox.rethread("search", "--all", "--role", "note", "north")
