import json
import re
import subprocess
import sys
from datetime import datetime

import pytest
from anthropic.types import TextBlock

from rethread.api import Rethread, RethreadError
from tests.agents import parse_call, tool_use
from tests.api.tools.test_notes import body_of

LONG = "".join(f"{number:07}|" for number in range(9000))


@pytest.mark.parametrize(
    "message",
    [
        {"role": "tool", "tool_call_id": "c", "content": LONG},
        {"role": "tool", "content": LONG},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": LONG}]},
        {"type": "function_call_output", "call_id": "c", "output": LONG},
    ],
)
async def test_long_tool_output_loses_its_middle_on_entry_and_the_marker_reads_it_back(message):
    async with Rethread.open() as rethread:
        thread = rethread.thread("t")
        short = {"role": "tool", "content": "short"}
        first, shown = (await thread.append([short, message])).messages
        assert first == short
        assert shown.keys() == message.keys()
        head, call, tail = re.search(
            r'"(0{7}.*)\\n\[….*cut: (.*) …\]\\n([\d|]*)', json.dumps(shown, ensure_ascii=False)
        ).groups()
        tool, arguments = parse_call(call)
        assert head + body_of(await thread.call_tool(tool, {**arguments, "max_bytes": 40_000})) + tail == LONG
        assert (await thread.budget()).used == pytest.approx(10_000, abs=100)


async def test_an_sdks_message_objects_are_taken_and_a_window_splits_for_anthropic():
    async with Rethread.open() as rethread:
        thread = rethread.thread("t")
        await thread.append([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi."}])
        appended = await thread.append([{"role": "assistant", "content": [TextBlock(type="text", text="Hello.")]}])
        assert appended.messages[0]["content"] == [{"type": "text", "text": "Hello."}]
        window = await thread.compact("reset")
    assert (window.number, window.system) == (2, "Be brief.")
    assert [message["role"] for message in window.conversation] == ["user"]


async def test_the_model_gets_errors_as_text_and_the_program_as_exceptions():
    async with Rethread.open() as rethread:
        thread = rethread.thread("t")
        assert (await thread.call_tool("read_history", '{"id": ')).startswith("Error: The arguments")
        assert (await thread.call_tool("read_history", {"id": 1})).startswith("Error: There is no item")
        assert (await thread.call_tool("compact")).startswith("Error: There is no tool")
        with pytest.raises(RethreadError, match="malformed"):
            await thread.append([{"role": "nobody", "content": ""}])
        with pytest.raises(RethreadError, match="used_tokens"):
            await thread.append(tool_use("c", "sh", {}, ""), used_tokens=-1)
        with pytest.raises(RethreadError, match="strategy"):
            await thread.compact("forget")


async def test_tools_are_declared_in_each_apis_shape():
    async with Rethread.open() as rethread:
        openai, responses, anthropic = map(rethread.thread("t").tools, ("openai", "responses", "anthropic"))
    assert openai[0]["function"]["parameters"] == responses[0]["parameters"] == anthropic[0]["input_schema"]
    assert {"search_history", "read_history", "write_note"} < {tool["name"] for tool in anthropic}


def test_the_library_loads_no_mcp_index_or_vocabulary():
    code = "import sys; from rethread.api import Rethread; print({'mcp', 'tantivy', 'tiktoken'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


async def test_a_thread_resumed_with_a_smaller_window_is_measured_and_compacted_for_that():
    async with Rethread.open() as rethread:
        await rethread.thread("t", context_window=200_000).append([{"role": "user", "content": LONG}])
        thread = rethread.thread("t", context_window=4000)
        assert (await thread.budget()).should_compact
        assert (await thread.compact()).tokens < 3600


async def test_a_thread_that_holds_nothing_yet_is_told_of_the_projects_note():
    async with Rethread.open() as rethread:
        await rethread.thread("old").call_tool("write_note", {"path": "plan.md", "text": "Step 1"})
        reply = await rethread.thread("new", reach="all").call_tool("read_note", {"path": "plan.md"})
        assert 'read_note(path="plan.md", thread="old")' in reply


async def test_arguments_mean_in_the_library_what_they_mean_in_a_tool():
    async with Rethread.open() as rethread:
        thread = rethread.thread("t", context_window="32000")
        message = {"role": "user", "content": "Hello.", "timestamp": datetime(2020, 6, 15, 12)}
        appended = [await thread.append([message], key=0, used_tokens="500") for _ in range(2)]
        assert appended[0].first_id == appended[1].first_id
        assert "2020-06-15 12:00" in await thread.call_tool("read_history", {"id": appended[0].first_id})
        assert "500 of 64,000" in await rethread.thread("t", context_window=64_000).call_tool("context_status")
        assert (await thread.compact("Reset")).strategy == "reset"
        for bad in (None, message, [{**message, "timestamp": "last week"}]):
            with pytest.raises(RethreadError, match="Nothing was saved"):
                await thread.append(bad)
        with pytest.raises(RethreadError, match="anthropic"):
            thread.tools("Claude")
        with pytest.raises(RethreadError, match="name"):
            rethread.thread(None)
