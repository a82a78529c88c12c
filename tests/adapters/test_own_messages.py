"""After a restart, a framework's real model class must send what it would have sent had it kept its own messages."""

import json
from functools import partial

import httpx2
import pytest
from anthropic import AsyncAnthropic
from anthropic.types.beta import BetaMessageParam
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from openai.types.responses import ResponseInputItemParam
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from rethread.adapters.langchain import RethreadMiddleware
from rethread.adapters.pydantic_ai import RethreadCapability
from rethread.api import BlockingRethread
from tests.adapters.scenario import CONTEXT_WINDOW, assert_valid, read_log
from tests.api.library.test_messages import SECRET
from tests.providers import Claude, OpenAICompaction, failure, text, tool_use

SIGNATURE = f"c2ln {SECRET}"  # which redaction would change
THOUGHT = "The cheaper record may be the missing one."
CLIENT = {"api_key": "none", "base_url": "http://localhost"}


def anthropic_reply(number):
    calls = [{"type": "tool_use", "id": f"c{n}", "name": "look_up", "input": {"number": n}} for n in (0, 1)]
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    content = [thinking, *calls] if number == 1 else [{"type": "text", "text": "Done."}]
    fields = {"type": "message", "role": "assistant", "stop_reason": "tool_use" if number == 1 else "end_turn"}
    return {**fields, "content": content}


def responses_reply(number):
    call = {"type": "function_call", "name": "look_up"}
    calls = [{**call, "id": f"fc_{n}", "call_id": f"c{n}", "arguments": f'{{"number":{n}}}'} for n in (0, 1)]
    summary = [{"type": "summary_text", "text": THOUGHT}]
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}
    text = [{"type": "output_text", "text": "Done.", "annotations": []}]
    answer = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": text}
    output = [reasoning, *calls] if number == 1 else [answer]
    return {"object": "response", "created_at": 1, "status": "completed", "output": output}


def look_up_raising(error):
    def look_up(number: int) -> dict:
        """Read one record."""
        if number == 0:
            raise error("There is no record 0.")
        return {"price": 1.5, "names": ["Zoë"]}

    return look_up


async def in_pydantic_ai(api, http, prompt, history, **options):
    if api == "anthropic":
        client = AsyncAnthropic(http_client=http, **CLIENT)
        model = AnthropicModel("claude-any", provider=AnthropicProvider(anthropic_client=client))
    else:
        client = AsyncOpenAI(http_client=http, **CLIENT)
        model = OpenAIResponsesModel("gpt-6.1-sol", provider=OpenAIProvider(openai_client=client))
    capabilities = [RethreadCapability("t", **options)] if options else []
    agent = Agent(model, instructions="Look.", tools=[look_up_raising(ModelRetry)], capabilities=capabilities)
    return (await agent.run(prompt, message_history=history, model_settings={"max_tokens": 99})).all_messages()


async def in_langchain(api, http, prompt, history, **options):
    if api == "anthropic":
        model = ChatAnthropic(model="claude-any", max_tokens=99, **CLIENT)
        model.__dict__["_async_client"] = AsyncAnthropic(http_client=http, **CLIENT)  # it takes no client
    else:
        model = ChatOpenAI(model="gpt-6.1-sol", use_responses_api=True, http_async_client=http, **CLIENT)
    tool = StructuredTool.from_function(look_up_raising(ToolException), handle_tool_error=True)
    agent = create_agent(model, [tool], middleware=[RethreadMiddleware("t", **options)] if options else [])
    return (await agent.ainvoke({"messages": [*history, prompt]}))["messages"]


@pytest.mark.parametrize("run", [in_pydantic_ai, in_langchain])
@pytest.mark.parametrize(
    ("api", "reply", "field", "request_type"),
    [
        ("anthropic", anthropic_reply, "messages", BetaMessageParam),
        ("responses", responses_reply, "input", ResponseInputItemParam),
    ],
)
async def test_reasoning_signatures_and_failed_tools_outlast_a_restart(run, api, reply, field, request_type):
    def recording(requests):
        def respond(request):
            requests.append(json.loads(request.content)[field])
            usage = {"input_tokens": 12_345, "output_tokens": 1, "total_tokens": 12_346}
            common = {"id": f"r{len(requests)}", "model": "any", "usage": usage}
            return httpx2.Response(200, json={**common, **reply(len(requests))})

        return httpx2.AsyncClient(transport=httpx2.MockTransport(respond))

    theirs, ours = [], []
    await run(api, recording(theirs), "Again.", await run(api, recording(theirs), "Go.", []))
    for prompt in ("Go.", "Again."):
        with BlockingRethread() as rethread:
            await run(api, recording(ours), prompt, [], context_window=128_000, rethread=rethread)
    assert ours == theirs
    assert SIGNATURE in json.dumps(ours[-1])
    # LangChain itself sends an answer back to the Responses API without the `status` that its type requires.
    assert_valid([{"status": "completed", **m} if m.get("id") == "msg_2" else m for m in ours[-1]], request_type)
    with BlockingRethread() as rethread:
        search = rethread.thread("t").search
        assert len(rethread.wait(search("no record", failed=True)).hits) == 1
        assert rethread.wait(search("c2ln", exact=True)).hits == []


@pytest.mark.parametrize("run", [in_pydantic_ai, in_langchain])
async def test_a_compaction_in_openais_reply_begins_a_window_and_goes_back_unchanged(run):
    compaction, requests = {"type": "compaction", "id": "cmp_1", "encrypted_content": SIGNATURE}, []

    def respond(request):
        requests.append(json.loads(request.content)["input"])
        reply = responses_reply(len(requests))
        reply["output"][:0] = [compaction] if len(requests) == 1 else []
        return httpx2.Response(200, json={"id": f"r{len(requests)}", "model": "any", **reply})

    for prompt in ("Go.", "Again."):
        with BlockingRethread() as rethread:
            http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
            await run("responses", http, prompt, [], context_window=128_000, rethread=rethread)
    for request in requests[1:]:
        assert request[0] == compaction
        assert [json.dumps(request).count(text) for text in ("[Rethread hint]", "function_call_output")] == [1, 2]


async def compacting_in_pydantic_ai(endpoint, respond, name, prompt, **options):
    client = {"http_client": httpx2.AsyncClient(transport=httpx2.MockTransport(respond)), "max_retries": 0, **CLIENT}
    if isinstance(endpoint, Claude):
        provider = AnthropicProvider(anthropic_client=AsyncAnthropic(**client))
        model = AnthropicModel(name, provider=provider, profile={"supports_compaction_on_demand": True})
    else:
        model = OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=AsyncOpenAI(**client)))
    agent = Agent(model, system_prompt="Be brief.", instructions=f"Use {SECRET}", tools=[read_log])
    await agent.run(prompt, capabilities=[RethreadCapability("t", **options)], model_settings={"max_tokens": 99})


async def compacting_in_langchain(endpoint, respond, name, prompt, is_async=True, **options):
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=httpx2.MockTransport(respond))
    settings = {"model": name, "max_retries": 0, "http_async_client" if is_async else "http_client": http, **CLIENT}
    if isinstance(endpoint, Claude):
        model = ChatAnthropic(max_tokens=99, **settings)
    else:
        model = ChatOpenAI(use_previous_response_id=True, **settings)
    middleware = [RethreadMiddleware("t", **options)]
    agent = create_agent(model, [read_log], system_prompt=f"Be brief. Use {SECRET}", middleware=middleware)
    return await agent.ainvoke({"messages": [prompt]}) if is_async else agent.invoke({"messages": [prompt]})


@pytest.mark.parametrize(
    "run", [compacting_in_pydantic_ai, compacting_in_langchain, partial(compacting_in_langchain, is_async=False)]
)
@pytest.mark.parametrize("endpoint_type", [Claude, OpenAICompaction])
@pytest.mark.parametrize("is_down", [False, True])
async def test_the_runs_model_compacts_in_the_middle_of_a_run_and_only_it_gets_the_result(
    run, endpoint_type, is_down, caplog
):
    endpoint, requests = endpoint_type(), []
    endpoint.refusal = failure(500) if is_down else None

    def as_claude(request):
        requests.append(request)
        return [text("Done.") if endpoint.compactions else tool_use("read_log", {"number": len(requests)})]

    def as_openai(sent):
        if sent.url.path.endswith("compact"):
            return endpoint(sent)
        requests.append(json.loads(sent.content))
        call = {"type": "function_call", "name": "read_log", "call_id": f"c{len(requests)}"}
        output = {} if endpoint.compactions else {"output": [{**call, "arguments": '{"number":1}'}]}
        return httpx2.Response(
            200, json={"id": f"resp_{len(requests)}", "model": "any", **responses_reply(2), **output}
        )

    endpoint.respond, respond = as_claude, endpoint if endpoint_type is Claude else as_openai
    for prompt, name in ((f"Go with {SECRET}", "first"), ("Again.", "first"), ("Once more.", "second")):
        with BlockingRethread() as rethread:
            options = {"context_window": CONTEXT_WINDOW, "strategy": "remote", "rethread": rethread}
            await run(endpoint, respond, name, prompt, **options)
    sent = [json.dumps(request) for request in requests[-3:]]
    assert ["sealed+" in request for request in sent] == [not is_down, not is_down, False]
    assert all(part in request for request in sent for part in ("Be brief.", f"Use {SECRET}", "[Rethread hint]"))
    assert (json.dumps(endpoint.blocks[-1], sort_keys=True) in json.dumps(requests[-2], sort_keys=True)) != is_down
    assert [part in json.dumps(endpoint.compactions) for part in (SECRET, "log 1 line 7:")] == [False, True]
    assert not any("previous_response_id" in request for request in requests)
    assert ("did not compact" if is_down else "was compacted by first") in caplog.text
