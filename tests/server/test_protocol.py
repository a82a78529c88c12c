import json
import re
import sqlite3
from contextlib import closing

import pytest

from tests.agents import connect, hit_ids, tool_use

ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])


@ERAS
async def test_a_fact_in_old_tool_output_is_recovered_over_stdio_after_a_reset(mode):
    output = "\n".join(f"row {n} ok" for n in range(3000)).replace("row 2100 ok", "lease token is 7741-ünï")
    async with connect(stdio=True, mode=mode, thread="job") as agent:
        await agent.feed({"role": "user", "content": "Renew the lease."}, *tool_use("c", "sh", {"cmd": "x"}, output))
        hint = await agent.compact(strategy="reset", note="Next: renew.")
        assert "Renew the lease." in hint
        assert "Next: renew." in hint
        assert "7741" not in hint
        found = await agent.search_history(query="lease token")
        offset = int(re.search(r"offset (\d+)", found)[1])
        assert "lease token is 7741-ünï" in await agent.read_history(id=hit_ids(found)[0], offset=offset)


@ERAS
async def test_the_tools_fit_in_8000_bytes_and_can_run_unattended(mode):
    async with connect(mode=mode) as agent:
        tools = [tool for tool in (await agent.client.list_tools()).tools if "ui" not in (tool.meta or {})]
    assert len(tools) == 10
    assert sum(len(f"{tool.name}{tool.description}{json.dumps(tool.input_schema)}".encode()) for tool in tools) < 8000
    writers = {tool.name for tool in tools if not tool.annotations.read_only_hint}
    assert writers == {"write_note", "append_history", "record_decision", "compact", "thread_hint"}
    for tool in tools:
        assert "thread" in tool.input_schema["properties"]
        assert tool.output_schema is None
        assert (tool.annotations.destructive_hint, tool.annotations.open_world_hint) == (False, False)


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("write_note", {"path": "a", "text": "b", "apend": True}, "Unknown argument `apend`"),
        ("write_note", {"path": "a"}, "`text` is required"),
        ("search_history", {"query": "a", "scope": "world"}, "'thread', 'project' or 'all'"),
        ("read_history", {"id": 10**30}, "`id`"),
        ("read_history", {"id": 1, "max_bytes": 5}, "`max_bytes`"),
        ("remember", {}, "The tools are: write_note"),
    ],
)
async def test_bad_arguments_are_named_and_open_no_thread(tool, arguments, advice):
    async with connect() as agent:
        assert advice in await agent.refused(tool, **arguments)
        assert "no threads" in await agent.list_history(scope="all")


async def test_arguments_are_taken_as_models_write_them():
    async with connect(thread="t") as agent:
        await agent.append_history(messages='[{"role": "user", "content": "port 8431"}]', key=7)
        assert "port 8431" in await agent.read_history(id="#1", to_id=None)
        assert hit_ids(await agent.search_history(query=8431, role="User")) == [1]


async def test_a_store_from_a_newer_version_is_refused_untouched(home):
    async with connect(thread="t") as agent:
        await agent.write_note(path="a", text="b")
    path = home / "store" / "rethread.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    async with connect(thread="t") as agent:
        assert "Upgrade Rethread" in await agent.refused("write_note", path="a", text="c")
    assert path.read_bytes() == before


async def test_a_write_is_seen_by_the_next_call_of_another_process():
    async with connect(stdio=True, thread="t") as first, connect(stdio=True, thread="t") as second:
        for number in range(5):
            [item] = await first.say(f"gauge{number} reading")
            assert hit_ids(await second.search_history(query=f"gauge{number}"))[0] == item
            await second.write_note(path="log", text=f"{number},", append=True)
        assert (await first.read_note(path="log")).endswith("\n0,1,2,3,4,")
