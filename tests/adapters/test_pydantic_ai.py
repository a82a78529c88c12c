import asyncio

import pytest
from pydantic_ai import (
    Agent,
    BinaryContent,
    CachePoint,
    CompactionPart,
    DeferredToolRequests,
    ImageUrl,
    ModelResponse,
    ModelRetry,
    TextContent,
    TextPart,
    Tool,
    ToolCallPart,
    UsageLimitExceeded,
    UsageLimits,
)
from pydantic_ai.models.function import FunctionModel

from rethread.adapters.pydantic_ai import RethreadCapability
from rethread.api import BlockingRethread, RethreadError
from tests.adapters.scenario import CONTEXT_WINDOW, read_log
from tests.api.library.test_messages import SECRET

IMAGE = BinaryContent(b"\x89PNG and so on", media_type="image/png")


def scripted(*replies, **settings):
    """An agent, and the requests that its model got."""
    requests, left = [], iter(replies)

    def respond(messages, _):
        requests.append(messages)
        reply = next(left)
        return ModelResponse(
            reply if isinstance(reply, list) else [TextPart(reply) if isinstance(reply, str) else reply]
        )

    return Agent(FunctionModel(respond), **settings), requests


async def run(agent, prompt, **arguments):
    """Each is as after a restart."""
    with BlockingRethread() as rethread:
        capability = RethreadCapability("t", context_window=CONTEXT_WINDOW, rethread=rethread)
        return await agent.run(prompt, capabilities=[capability], **arguments)


def contents(messages):
    return [part.content for message in messages for part in message.parts if hasattr(part, "content")]


async def test_messages_come_back_equal_and_an_outputs_retry_is_not_the_users_words():
    def look_up(number: int) -> list:
        return [{"price": number}, None, "text"]

    calls = [ToolCallPart("look_up", {"number": "x"}), ToolCallPart("look_up", '{"number":  1}')]
    agent, requests = scripted(*calls, "Bad.", "Good.", "Good.", tools=[look_up], system_prompt="Look.")

    @agent.output_validator
    def check(output: str) -> str:
        if output == "Bad.":
            raise ModelRetry("Be polite.")
        return output

    first = await run(agent, [TextContent("Go."), CachePoint(), ImageUrl("https://example.com/a.png")])
    second = await run(agent, "Again.")
    assert second.all_messages()[1:-2] == first.all_messages()[1:]
    assert contents(requests[-1]) == [*contents(requests[-2]), "Good.", "Again."]
    assert contents(second.new_messages()) == ["Again.", "Good."]
    with BlockingRethread() as rethread:
        assert rethread.wait(rethread.threads())[0].title.startswith("Go. [image")
        search = rethread.thread("t").search
        assert [len(rethread.wait(search("polite", **only)).hits) for only in ({}, {"role": "user"})] == [1, 0]


async def test_images_and_secrets_last_while_the_process_does_and_long_output_is_cut():
    def dump() -> list:
        return [{"key": SECRET, "lines": ["filler"] * 30_000}, IMAGE]

    agent, requests = scripted(ToolCallPart("dump"), "Done.", "Done.", tools=[dump])
    await run(agent, ["Go.", IMAGE])
    await run(agent, "Again.")
    (prompt, (text, image)), after_restart = contents(requests[1])[:2], str(contents(requests[2]))
    assert (prompt[1].data, image.data, SECRET in text, "characters cut" in text) == (IMAGE.data, IMAGE.data, 1, 1)
    assert [text in after_restart for text in ("PNG", SECRET, "[image")] == [False, False, True]


async def test_a_run_that_waited_for_approval_resumes_in_its_compacted_window():
    publish = Tool(lambda: "published", name="publish", requires_approval=True)
    calls = [*(ToolCallPart("read_log", {"number": n}) for n in range(9)), ToolCallPart("publish")]
    agent, requests = scripted(*calls, "Done.", tools=[read_log, publish], output_type=[str, DeferredToolRequests])
    paused = await run(agent, "Go.")
    approvals = paused.output.build_results(approve_all=True)
    await run(agent, None, message_history=paused.all_messages(), deferred_tool_results=approvals)
    assert [str(contents(requests[-1])).count(text) for text in ("[Rethread hint]", "'published'")] == [1, 1]


async def test_the_last_step_before_a_usage_limit_is_kept():
    agent, requests = scripted(ToolCallPart("pay"), "Done.", tools=[Tool(lambda: "paid", name="pay")])
    with pytest.raises(UsageLimitExceeded):
        await run(agent, "Go.", usage_limits=UsageLimits(request_limit=1))
    await run(agent, "Go on.")
    assert contents(requests[-1]) == ["Go.", "paid", "Go on."]


async def test_the_apis_own_compaction_begins_a_window_and_goes_back_unchanged():
    compaction = CompactionPart("So far.", provider_name="function", provider_details={"signature": SECRET})
    calls = [ToolCallPart("read_log", {"number": number}) for number in (1, 2)]
    agent, requests = scripted(calls[0], [compaction, calls[1]], "Done.", "Done.", tools=[read_log])
    await run(agent, "Go.")
    await run(agent, "Again.")
    for request in requests[2:]:
        assert compaction in [part for message in request for part in message.parts]
        assert [str(request).count(text) for text in ("log 1 line 7:", "log 2 line 7:", "[Rethread hint]")] == [0, 1, 1]


async def test_a_history_from_before_the_adapter_is_stored_once_and_the_present_system_prompt_is_sent():
    agent, requests = scripted("One.", "Two.", "Three.", "Four.", system_prompt="Old.")
    history = (await agent.run("1")).all_messages()
    await run(agent, "2", message_history=history)
    await run(agent, "3", message_history=history)
    await run(Agent(agent.model, system_prompt="New."), "4")
    assert contents(requests[-1]) == ["New.", "1", "One.", "2", "Two.", "3", "Three.", "4"]


async def test_one_agent_serves_many_customers_at_once_and_each_finds_only_their_own():
    async def respond(messages, _):
        last = messages[-1].parts[-1]
        search = ToolCallPart("search_history", {"query": "parcel", "scope": "all"})
        return ModelResponse([TextPart(last.content) if last.part_kind == "tool-return" else search])

    agent, owners = Agent(FunctionModel(respond)), [f"shop{number:02}" for number in range(12)]

    async def serve(owner):
        capability = RethreadCapability("t", context_window=8000, owner=owner, reach="all", rethread=rethread)
        return (await agent.run(f"Where is parcel {owner}?", capabilities=[capability])).output

    with BlockingRethread() as rethread:
        answers = await asyncio.gather(*map(serve, owners))
    assert [[owner for owner in owners if owner in answer] for answer in answers] == [[owner] for owner in owners]


async def test_a_window_of_another_api_is_refused_and_what_the_error_advises_works():
    agent, _ = scripted("Done.")
    with BlockingRethread() as rethread:
        rethread.wait(rethread.thread("t").append([{"role": "user", "content": [{"type": "text", "text": "Go."}]}]))
        with pytest.raises(RethreadError, match="another framework"):
            await run(agent, "Again.")
        rethread.wait(rethread.thread("t").compact("reset"))
    assert (await run(agent, "Again.")).output == "Done."
