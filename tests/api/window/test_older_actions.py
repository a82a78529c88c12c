"""Actions from long before the items that a recap reads whole."""

import shutil

from tests.agents import connect, rethread, tool_use
from tests.api.data.test_exporting import bring
from tests.storage.test_upgrade import OLD, query

RARE = (
    "git push origin v2",
    "alembic upgrade head",
    "gh release create v2",
    "vercel --prod",
)


def shell(command, output=""):
    return tool_use(command, "bash", {"command": command}, output)


def routine(count):
    for number in range(count):
        yield {"role": "user", "content": f"Fix page_{number}."}
        yield from shell(f"git commit -am 'Fix page_{number}'", f"[main {number:07x}] Fix page_{number}")
        yield from shell(f"gh pr create --title page_{number}")
        yield {"role": "assistant", "content": f"Page_{number} is fixed, since view_{number * 31} was wrong."}


def told(hint):
    return [line.partition(" ")[2] for line in hint.splitlines() if line.startswith("#")]


async def test_rare_actions_and_recent_work_outlast_thousands_of_routine_actions():
    async with connect(thread="t") as agent:
        await agent.say("Get the shop ready.")
        await agent.feed(*(message for command in RARE for message in shell(command)))
        await agent.feed(*tool_use("m", "mcp__tracker__create_issue", {"title": "Totals"}, '{"identifier": "SHOP-4"}'))
        await agent.feed(*shell("npm publish", "Exit code 1"))
        await agent.feed(*routine(1200), *shell("pytest", "2 failed in 1s"))
        lines = told(await agent.thread_hint())
        assert told(await agent.thread_hint()) == lines
    assert lines[1:7] == [
        *(f"did: {command} → ok" for command in RARE),
        "did: create_issue Totals → ok (SHOP-4)",
        "tried: npm publish → FAILED",
    ]
    assert any(line.startswith("did: git commit -am 'Fix page_1199'") for line in lines)
    assert lines[-1] == "ran: pytest → FAILED (2 failed)"


async def test_an_old_action_is_shown_with_its_own_end_however_that_came():
    running = "Process running with session ID 71\nOutput:\n"
    (push, pushed), (deploy, failed) = shell("git push"), shell("make deploy", "Exit code 2")
    for call, result in ((push, pushed), (deploy, failed)):
        del call["tool_calls"][0]["id"], result["tool_call_id"]
    async with connect(thread="t") as agent:
        await agent.feed(push, deploy, pushed, failed, *shell("npm publish", running), *shell("ls"))
        await agent.feed(*tool_use("w", "write_stdin", {"session_id": 71}, "Process exited with code 0"))
        await agent.feed(*tool_use("p", "update_plan", {"plan": [{"step": "Stale", "status": "pending"}]}, "Updated"))
        await agent.feed(*routine(300))
        hint = await agent.thread_hint()
    assert told(hint)[:3] == ["did: git push → ok", "tried: make deploy → FAILED", "did: npm publish → ok"]
    assert "Stale" not in hint


async def test_an_old_result_that_is_forgotten_leaves_the_hint_of_a_running_server():
    async with connect(thread="t") as agent:
        _, result = await agent.feed(*shell("git push", "   1a2b3c4..9fceb02  main -> main"))
        await agent.feed(*routine(300))
        assert "9fceb02" in await agent.thread_hint()
        rethread("forget", result, "--yes")
        assert "9fceb02" not in await agent.thread_hint()


async def test_a_later_thread_knows_the_old_actions_of_the_one_that_it_continues():
    async with connect(thread="t") as agent:
        await agent.feed(*shell("alembic upgrade head"), *routine(300))
        sequel = agent.given(thread="sequel")
        await sequel.thread_hint(continue_from="t")
        await sequel.feed(*routine(300))
        assert "did: alembic upgrade head → ok" in told(await sequel.thread_hint())


async def test_an_old_action_does_not_say_which_branch_is_checked_out_now():
    async with connect(thread="t") as agent:
        await agent.feed(*shell("git checkout -b dates", "Switched to a new branch 'dates'"))
        await agent.feed(*shell("git checkout main", "Switched to branch 'main'"))
        await agent.say(*(f"Step {number}." for number in range(1300)))
        hint = await agent.thread_hint()
    assert "did: git checkout -b dates" in hint and "on branch" not in hint


async def test_an_action_in_a_store_of_format_1_is_found_after_its_upgrade_and_in_its_export(home, tmp_path):
    (home / "store").mkdir()
    database = shutil.copyfile(OLD / "store.sqlite", home / "store" / "rethread.db")
    query(database, """UPDATE items SET tool = 'bash', body = '{"command": "git push"}' WHERE id = 19""")
    async with connect(thread="shop") as agent:
        await agent.say(*(f"Step {number}." for number in range(1300)))
        assert "#19 did: git push → ok" in await agent.thread_hint()
    (exported := tmp_path / "all.jsonl").write_text(
        rethread("export", "-t", "shop", "-f", "jsonl").stdout, encoding="utf-8"
    )
    await bring(exported, tmp_path / "copy")
    async with connect(thread="shop", folder=tmp_path / "copy") as agent:
        assert "#19 did: git push → ok" in await agent.thread_hint()
