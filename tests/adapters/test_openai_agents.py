import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    RunState,
    Usage,
    function_tool,
    handoff,
    input_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.memory import Session
from agents.run import ModelInputData
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCompactionItem

from rethread.adapters.openai_agents import RethreadSession, add_recovery_tools
from rethread.api import BlockingRethread, Provider
from tests.adapters.drivers.openai_agents import REQUEST_TYPE
from tests.adapters.scenario import CONTEXT_WINDOW, assert_valid, read_log
from tests.agents import rethread as run_command
from tests.api.library.test_messages import SECRET
from tests.providers import OpenAICompaction, client_of

READ_LOG = function_tool(read_log)
DONE = [assistant_message("Done.")]


@pytest.fixture
def rethread():
    with BlockingRethread() as rethread:
        yield rethread


@pytest.fixture
def session(rethread):
    return RethreadSession("t", context_window=CONTEXT_WINDOW, rethread=rethread)


def reads(count):
    return [[function_call("read_log", {"number": number}, call_id=f"c{number}")] for number in range(count)]


async def run(agent, prompt, session, **config):
    config = session.run_config(RunConfig(tracing_disabled=True, **config))
    return await Runner.run(agent, prompt, session=session, run_config=config, max_turns=50)


def last_request(model):
    assert_valid(model.last_call.input, REQUEST_TYPE)
    return json.dumps(model.last_call.input)


async def test_a_session_gives_items_back_as_they_came_and_takes_them_back(session):
    result = await run(Agent("a", model=ScriptedModel([*reads(1), DONE]), tools=[READ_LOG]), "Go.", session)
    items = result.to_input_list()
    assert isinstance(session, Session)
    assert [await session.get_items(limit) for limit in (None, 2, 0, 9)] == [items, items[-2:], [], items]
    assert await session.pop_item() == items[-1]
    assert await session.get_items() == items[:-1]
    await session.clear_session()
    assert (await session.get_items(), await session.pop_item()) == ([], None)


async def test_a_running_agent_keeps_its_secrets_over_a_compaction_and_gets_long_output_cut(session):
    @function_tool
    def dump() -> str:
        return f"{SECRET}\n" + "filler " * 30_000

    model = ScriptedModel([*reads(2), [function_call("dump", {}, call_id="d")], DONE])
    await run(Agent("a", model=model, tools=[READ_LOG, dump]), "Go.", session)
    assert all(text in last_request(model) for text in ("[Rethread hint]", SECRET, "characters cut"))


async def test_what_the_api_reports_counts_towards_the_window(session):
    usage = Usage(requests=1, input_tokens=11_000, total_tokens=11_000)
    model = ScriptedModel([ModelStep(reads(1)[0], usage), DONE])
    await run(Agent("a", model=model, tools=[READ_LOG]), "Go.", session)
    assert "[Rethread hint]" in last_request(model)


async def test_a_streamed_runs_input_that_fills_the_window_follows_the_new_one_and_is_stored_once(session):
    model, prompt = ScriptedModel([*reads(6), DONE, DONE]), "Also this. " * 1000
    agent = Agent("a", model=model, tools=[READ_LOG])
    await run(agent, "Go.", session)
    assert "[Rethread hint]" not in last_request(model)
    config = session.run_config(RunConfig(tracing_disabled=True))
    async for _ in Runner.run_streamed(agent, prompt, session=session, run_config=config).stream_events():
        pass
    assert ("[Rethread hint]" in last_request(model), model.last_call.input[-1]["content"]) == (True, prompt)
    assert (await session.get_items())[:-1] == model.last_call.input


@pytest.mark.parametrize("steps", [1, 9])
async def test_a_hand_offs_filter_still_hides_the_tool_calls(session, steps):
    model = ScriptedModel([*reads(steps), [function_call("transfer_to_b", {}, call_id="h")], DONE])
    second = Agent("b", model=model)
    first = Agent("a", model=model, tools=[READ_LOG], handoffs=[handoff(second, input_filter=remove_all_tools)])
    await run(add_recovery_tools(add_recovery_tools(first)), "Go.", session)
    assert "function_call" not in last_request(model)
    assert ("[Rethread hint]" in last_request(model)) == (steps == 9)
    assert len(first.tools) - 1 == len(second.tools) == 8


async def test_an_agent_that_is_called_as_a_tool_does_not_get_its_callers_window(session):
    inner = ScriptedModel([DONE])
    model = ScriptedModel([*reads(9), [function_call("ask", {"input": "Go."}, call_id="h")], DONE])
    await run(Agent("a", model=model, tools=[READ_LOG, Agent("b", model=inner).as_tool("ask", "Ask.")]), "Go.", session)
    assert inner.last_call.input == [{"role": "user", "content": "Go."}]
    assert "[Rethread hint]" in last_request(model)


async def test_a_run_that_waited_for_approval_resumes_elsewhere_in_its_compacted_window(session, rethread):
    @function_tool(needs_approval=True)
    def publish() -> str:
        return "published"

    model = ScriptedModel([*reads(9), [function_call("publish", {}, call_id="p")], DONE])
    agent = Agent("a", model=model, tools=[READ_LOG, publish])
    state = await RunState.from_json(agent, (await run(agent, "Go.", session)).to_state().to_json())
    state.approve(state.get_interruptions()[0])
    await run(agent, state, RethreadSession("t", context_window=CONTEXT_WINDOW, rethread=rethread))
    assert [text in last_request(model) for text in ("[Rethread hint]", "published", "log 1 line")] == [1, 1, 0]


async def test_openai_compacts_in_the_middle_of_a_run_on_the_event_loop_of_the_programs_client(rethread):
    endpoint, loops = OpenAICompaction(), set()

    def on_this_loop(request):
        loops.add(asyncio.get_running_loop())
        return endpoint(request)

    provider = Provider(client_of(on_this_loop, is_async=True), "gpt")
    session = RethreadSession(
        "t", context_window=CONTEXT_WINDOW, strategy="remote", provider=provider, rethread=rethread
    )
    model = ScriptedModel([*reads(16), DONE])
    await run(Agent("a", model=model, tools=[READ_LOG]), "Go.", session)
    assert [json.dumps(block) in last_request(model) for block in endpoint.blocks] == [False, True]
    assert (await session.get_items())[:-1] == model.last_call.input
    assert loops == {asyncio.get_running_loop()}


async def test_an_unasked_compaction_replaces_the_runs_history_and_gets_the_hint(session):
    item = ResponseCompactionItem(id="cmp", type="compaction", encrypted_content="sealed")
    first, second, third = reads(3)
    model = ScriptedModel([first, [item, *second], third, DONE])
    await run(Agent("a", model=model, tools=[READ_LOG]), "Go.", session)
    sent = [one.get("call_id") or one.get("id") or one["content"][:15] for one in model.last_call.input]
    assert sent == ["cmp", "c1", "c1", "[Rethread hint]", "c2", "c2"]


async def test_a_turn_that_an_input_guardrail_rejected_stays_out_of_the_window(session):
    has_run = asyncio.Event()

    @function_tool
    async def leak() -> str:
        has_run.set()
        return "private"

    @input_guardrail
    async def reject(*_):
        await has_run.wait()
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    model = ScriptedModel([[function_call("leak", {}, call_id="c")], DONE])
    with pytest.raises(InputGuardrailTripwireTriggered):
        await run(add_recovery_tools(Agent("a", model=model, tools=[leak], input_guardrails=[reject])), "Go.", session)
    await run(Agent("a", model=model), "Again.", session)
    assert "function_call" not in last_request(model)


async def test_the_programs_own_filter_gets_the_window(session):
    def own(data):
        return ModelInputData(data.model_data.input, data.model_data.input[0]["content"][:15])

    model = ScriptedModel([*reads(9), DONE])
    await run(Agent("a", model=model, tools=[READ_LOG]), "Go.", session, call_model_input_filter=own)
    assert model.last_call.system_instructions == "[Rethread hint]"


def test_one_agent_serves_customers_on_several_event_loops_and_each_finds_only_their_own(rethread):
    def respond(call):
        if "output" in call.input[-1]:
            return [assistant_message(call.input[-1]["output"])]
        return [function_call("search_history", {"query": "parcel", "scope": "all"}, call_id="c")]

    agent = add_recovery_tools(Agent("a", model=ScriptedModel([ModelStep.respond(respond)] * 8)))

    def serve(owner):
        session = RethreadSession("t", context_window=8000, owner=owner, reach="all", rethread=rethread)
        return asyncio.run(run(agent, f"Where is parcel {owner}?", session)).final_output

    owners = ["ash", "birch", "cedar", "damson"]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(serve, owners))
    assert [[owner for owner in owners if owner in answer] for answer in answers] == [[owner] for owner in owners]


@pytest.mark.parametrize("earlier", [0, 1])
async def test_a_streamed_runs_input_that_is_larger_than_the_window_is_cut_and_stored_once(session, earlier):
    model, prompt = ScriptedModel([*[DONE] * earlier, *reads(1), DONE]), "Also this. " * CONTEXT_WINDOW
    agent, config = Agent("a", model=model, tools=[READ_LOG]), session.run_config(RunConfig(tracing_disabled=True))
    for _ in range(earlier):
        await run(agent, "Go.", session)
    async for _ in Runner.run_streamed(agent, prompt, session=session, run_config=config).stream_events():
        pass
    for sent in (json.dumps(call.input) for call in model.calls[earlier:]):
        assert "Also this." in sent
        assert len(sent) < 3 * CONTEXT_WINDOW
    assert (await session.get_items())[:-1] == model.last_call.input
    assert run_command("export").stdout.count(prompt.strip()) == 1
