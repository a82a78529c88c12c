"""What Claude Desktop's chat would see. Desktop itself cannot run here, so an MCP client takes its name."""

import re

import pytest
from mcp import MCPError

from tests.agents import connect, parse_call

DESKTOP = "claude-ai"


def thread_in(reply):
    return re.search(r'thread="(.*?)"', reply)[1]


async def prompt(agent, name, **arguments):
    [message] = (await agent.client.get_prompt(name, arguments)).messages
    return message.content.text


async def test_a_chat_that_ended_without_warning_is_continued_from_its_last_checkpoint():
    async with connect(DESKTOP) as server:
        trip = server.given(thread=thread_in(await server.write_note(path="checkpoint.md", text="Trip to Porto.")))
        essay = server.given(thread=thread_in(await server.write_note(path="checkpoint.md", text="Essay on tides.")))
        await trip.record_decision(kind="cancel_goal", target="hire a car", source="forget the car")
        await trip.write_note(path="checkpoint.md", text="Trip to Porto. Hotel booked, ref HX-77. Next: trains.")
        await essay.write_note(path="checkpoint.md", text="Essay on tides. Second draft.")

    async with connect(DESKTOP) as server:
        tool, arguments = parse_call(re.search(r"thread_hint\(.*?\)", await prompt(server, "continue_chat"))[0])
        [chosen] = [line for line in (await server.call(tool, **arguments)).splitlines() if line.endswith("Porto.")]
        hint = await server.thread_hint(continue_from=thread_in(chosen))
    assert all(words in hint for words in ("ref HX-77", "CANCELLED", "hire a car"))
    assert "tides" not in hint


async def test_the_prompts_save_a_chat_and_continue_it_by_name():
    async with connect(DESKTOP) as server:
        assert [found.name for found in (await server.client.list_prompts()).prompts] == ["save_chat", "continue_chat"]
        assert "Call write_note" in await prompt(server, "save_chat")
        name = thread_in(await server.compact(note="Trip to Porto."))
        tool, arguments = parse_call(
            re.search(r"thread_hint\(.*?\)", await prompt(server, "continue_chat", thread=name))[0]
        )
        assert "Trip to Porto." in await server.call(tool, **arguments)
        with pytest.raises(MCPError, match="save_chat"):
            await prompt(server, "nonsense")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_notes_are_resources_whatever_their_names(mode):
    async with connect(mode=mode, thread="a/b c?#%") as agent:
        await agent.write_note(path="plans/día 100%.md", text="Hire a car.")
        [listed] = (await agent.client.list_resources()).resources
        assert (await agent.client.read_resource(listed.uri)).contents[0].text == "Hire a car."

        await agent.record_decision(kind="cancel_goal", target="hire a car")
        read = await agent.client.read_resource(listed.uri)
        assert "cancelled" in read.contents[0].text.lower()
        for uri in (f"{listed.uri}x", "rethread://notes/nobody/a.md", "other://a"):
            with pytest.raises(MCPError, match="note"):
                await agent.client.read_resource(uri)


@pytest.mark.parametrize("name", [DESKTOP, "Anthropic/ClaudeAI", "local-agent-mode-rethread"])
async def test_under_each_of_claudes_names_the_server_names_a_chats_thread(name):
    async with connect(name) as server:
        assert thread_in(await server.write_note(path="a.md", text="Trip to Porto.")).startswith("chat-")
        assert "the server names threads" in await server.refused("write_note", thread="main", path="a.md", text="b")
