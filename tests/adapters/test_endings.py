"""However a run ends, the next one must know what it did, though the program kept nothing and the store was closed."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import aclosing, closing, suppress
from pathlib import Path

import pydantic_ai
import pytest
from agents import (
    Agent,
    AgentHooks,
    GuardrailFunctionOutput,
    MaxTurnsExceeded,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    UserError,
    function_tool,
)
from anthropic import beta_async_tool
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, before_model
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from rethread.adapters import anthropic, openai_agents
from rethread.adapters.conversation import Conversation
from rethread.adapters.langchain import RethreadMiddleware
from rethread.adapters.pydantic_ai import RethreadCapability
from rethread.api import BlockingRethread, Thread
from tests.adapters.drivers import DRIVERS
from tests.adapters.scenario import CONTEXT_WINDOW, THREAD, Call, Script, read_log
from tests.providers import client_of

READ = "log 1 line 0:"
NO_RESULT = "may or may not have taken effect"
ASIDE = {"role": "user", "content": "By the way."}
CONFIG = {"configurable": {"thread_id": THREAD}}


class ToolBrokeError(Exception):
    pass


def script_of(name, *replies):
    def model():
        yield
        for reply in replies:
            yield reply if isinstance(reply, str) else [Call("read_log", {"number": number}) for number in reply]

    return Script(model(), DRIVERS[name].REQUEST_TYPE)


def next_request(name):
    with BlockingRethread() as rethread:
        DRIVERS[name].run(script := script_of(name, "Yes."), "Go on.", "plain", rethread=rethread)
    return script.requests[0]


def langchain_agent(script, tool, rethread, *middleware, **settings):
    ours = RethreadMiddleware(context_window=CONTEXT_WINDOW, rethread=rethread)
    return create_agent(DRIVERS["langchain"].model_for(script), [tool], middleware=[ours, *middleware], **settings)


def anthropic_runner(script, tool, rethread, *, is_async=True, **parameters):
    session = anthropic.RethreadSession(THREAD, context_window=CONTEXT_WINDOW, rethread=rethread)
    client = client_of(DRIVERS["anthropic"].model_for(script), is_async=is_async)
    messages = [{"role": "user", "content": "Go."}]
    return session.tool_runner(client, model="claude", max_tokens=99, tools=[tool], messages=messages, **parameters)


async def run(name, script, tool, rethread, steps=9, session=None):
    options = {"context_window": CONTEXT_WINDOW, "rethread": rethread}
    if name == "langchain":
        config = {**CONFIG, "recursion_limit": 2 * steps}
        await langchain_agent(script, tool, rethread).ainvoke({"messages": ["Go."]}, config)
    elif name == "anthropic":
        await anthropic_runner(script, beta_async_tool(tool), rethread, max_iterations=steps).until_done()
    elif name == "pydantic_ai":
        agent = pydantic_ai.Agent(DRIVERS[name].model_for(script), tools=[tool])
        limits = pydantic_ai.UsageLimits(request_limit=steps)
        await agent.run("Go.", capabilities=[RethreadCapability(THREAD, **options)], usage_limits=limits)
    else:
        tools = [function_tool(tool, failure_error_function=None)]
        agent = openai_agents.add_recovery_tools(Agent("a", model=DRIVERS[name].model_for(script), tools=tools))
        session = session or openai_agents.RethreadSession(THREAD, **options)
        config = session.run_config(RunConfig(tracing_disabled=True))
        await Runner.run(agent, "Go.", session=session, run_config=config, max_turns=steps)


def reading_until(mishap):
    """Log 2 meets with the mishap, once log 1 has been read and the framework has taken note."""
    has_read = asyncio.Event()

    async def tool(number: int) -> str:
        """Read one of the logs."""
        if number == 2:
            await has_read.wait()
            for _ in range(200):
                await asyncio.sleep(0)
            await mishap()
        has_read.set()
        return read_log(number)

    tool.__name__ = "read_log"
    return tool


@pytest.mark.parametrize("name", DRIVERS)
def test_the_last_step_before_a_limit_is_kept(name):
    limits = (GraphRecursionError, MaxTurnsExceeded, pydantic_ai.UsageLimitExceeded)
    with BlockingRethread() as rethread, suppress(*limits):
        asyncio.run(run(name, script_of(name, [1]), reading_until(None), rethread, steps=1))
    assert next_request(name).count(READ) == 1


@pytest.mark.parametrize("name", ["openai_agents", "pydantic_ai", "langchain"])
def test_a_tool_that_ends_the_run_does_not_take_the_others_results_with_it(name):
    async def fail():
        raise ToolBrokeError

    with BlockingRethread() as rethread, pytest.raises((ToolBrokeError, UserError)):
        asyncio.run(run(name, script_of(name, [1, 2]), reading_until(fail), rethread))
    assert next_request(name).count(READ) == 1


@pytest.mark.parametrize("name", DRIVERS)
def test_a_run_that_is_cancelled_in_a_tool_keeps_the_results_so_far_and_says_which_call_has_none(name):
    async def cancelled(rethread):
        async def cancel():
            task.cancel()
            await asyncio.Event().wait()

        await (task := asyncio.create_task(run(name, script_of(name, [1, 2]), reading_until(cancel), rethread)))

    with BlockingRethread() as rethread, pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled(rethread))
    request = next_request(name)
    assert [request.count(text) for text in (READ, NO_RESULT)] == [1, 1]


@pytest.mark.parametrize("name", DRIVERS)
def test_a_run_that_is_cancelled_while_its_step_is_being_stored_keeps_it(name, monkeypatch):
    append, is_cancelled = Thread.append, threading.Event()

    async def cancelled(rethread):
        def cancel():  # in one callback, since the run's ending may block the loop until the step is stored
            task.cancel()
            is_cancelled.set()

        async def slow_append(thread, messages, **options):
            if READ in json.dumps(messages, default=str) and not is_cancelled.is_set():
                task.get_loop().call_soon_threadsafe(cancel)
                await asyncio.to_thread(is_cancelled.wait)
            return await append(thread, messages, **options)

        monkeypatch.setattr(Thread, "append", slow_append)
        await (task := asyncio.create_task(run(name, script_of(name, [1], "Done."), reading_until(None), rethread)))

    with BlockingRethread() as rethread, pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled(rethread))
    assert next_request(name).count(READ) == 1


async def test_a_run_that_is_cancelled_just_before_a_compaction_does_not_wait_for_one():
    may_go_on = threading.Event()

    async def step():
        await asyncio.to_thread(may_go_on.wait)
        await conversation.add([ASIDE])
        await conversation.compact()

    with BlockingRethread() as rethread:
        conversation = Conversation(THREAD, CONTEXT_WINDOW, {"rethread": rethread})
        task = asyncio.create_task(conversation.run(step()))
        await asyncio.sleep(0)
        task.cancel()
        asyncio.get_running_loop().call_soon(may_go_on.set)  # after the task has heard
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await conversation.run(conversation.load()) == [ASIDE]
        assert await conversation.run(conversation.compact()) != [ASIDE]


@pytest.mark.parametrize("has_checkpointer", [False, True])
@pytest.mark.parametrize(("limit", "kept"), [(1, [0, 1, 0]), (2, [1, 0, 0]), (3, [1, 0, 1])])
def test_langchain_keeps_what_came_before_any_recursion_limit_and_can_resume(limit, kept, has_checkpointer):
    script, saver = script_of("langchain", [1], "Done."), InMemorySaver() if has_checkpointer else None
    with BlockingRethread() as rethread:
        agent = langchain_agent(script, read_log, rethread, checkpointer=saver)
        with pytest.raises(GraphRecursionError):
            agent.invoke({"messages": ["Go."]}, {**CONFIG, "recursion_limit": limit})
        if has_checkpointer:
            agent.invoke(None, CONFIG)
    request = next_request("langchain")
    assert [request.count(text) for text in (READ, NO_RESULT, "Done.")] == ([1, 0, 1] if has_checkpointer else kept)


@pytest.mark.parametrize("ending", ["left", "closed", "paused", "failed"])
def test_langchain_keeps_a_step_when_its_graph_stops_between_two_nodes(ending):
    @before_model
    def guard(state, _):
        if ending == "failed" and state["messages"][-1].type == "tool":
            raise ToolBrokeError

    async def close(events):
        async with aclosing(events):
            async for event in events:
                if "tools" in event:
                    break

    with BlockingRethread() as rethread, suppress(ToolBrokeError):
        pause = ["tools"] if ending == "paused" else None
        agent = langchain_agent(script_of("langchain", [1], "Done."), read_log, rethread, guard, interrupt_after=pause)
        if ending == "closed":
            asyncio.run(close(agent.astream({"messages": ["Go."]}, CONFIG)))
        else:
            for event in agent.stream({"messages": ["Go."]}, CONFIG):
                if ending == "left" and "tools" in event:
                    break
    assert next_request("langchain").count(READ) == 1


@pytest.mark.parametrize("is_resumed", [False, True])
def test_langchain_keeps_the_results_beside_an_interrupt_and_then_the_one_that_it_held_up(is_resumed):
    async def ask():
        interrupt("May I?")

    async def interrupted(agent):
        await agent.ainvoke({"messages": ["Go."]}, CONFIG)
        await agent.ainvoke(Command(resume=True) if is_resumed else {"messages": ["No."]}, CONFIG)

    script = script_of("langchain", [2, 1], "Done.")
    with BlockingRethread() as rethread:
        asyncio.run(interrupted(langchain_agent(script, reading_until(ask), rethread, checkpointer=InMemorySaver())))
    request = next_request("langchain")
    assert [request.count(text) for text in (READ, "log 2 line 0:", NO_RESULT)] == [1, is_resumed, not is_resumed]


@pytest.mark.parametrize("ending", ["streamed", "timed out"])
def test_the_agents_sdk_keeps_a_turn_that_was_stopped_and_still_calls_the_agents_own_hooks(ending):
    heard = []

    class Own(AgentHooks):
        async def on_start(self, *_):
            heard.append("start")

        async def on_tool_end(self, *_):
            heard.append("result")

    async def stopped(session):
        async def stop():
            result.cancel() if ending == "streamed" else timeout.reschedule(0)
            await asyncio.Event().wait()

        model = DRIVERS["openai_agents"].model_for(script_of("openai_agents", [1, 2], "Done."))
        agent = Agent("a", model=model, tools=[function_tool(reading_until(stop))], hooks=Own())
        arguments = {"session": session, "run_config": session.run_config(RunConfig(tracing_disabled=True))}
        openai_agents.add_recovery_tools(agent)
        if ending == "streamed":
            async for _ in (result := Runner.run_streamed(agent, "Go.", **arguments)).stream_events():
                pass
        else:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as timeout:
                    await Runner.run(agent, "Go.", **arguments)
            await Runner.run(agent, "Again.", **arguments)
            assert READ in json.dumps(model.last_call.input)

    with BlockingRethread() as rethread:
        asyncio.run(stopped(openai_agents.RethreadSession(THREAD, context_window=CONTEXT_WINDOW, rethread=rethread)))
    request = next_request("openai_agents")
    assert ([request.count(text) for text in (READ, NO_RESULT)], heard[:2]) == ([1, 1], ["start", "result"])


@pytest.mark.parametrize("pause", ["stream left", "subgraph"])
def test_langchain_keeps_a_call_as_it_was_edited_while_it_waited_for_approval(pause):
    @after_model
    def approval(state, _):
        reply = state["messages"][-1]
        calls = [{**call, "args": interrupt(call)} for call in reply.tool_calls]
        return {"messages": [reply.model_copy(update={"tool_calls": calls})]}

    script = script_of("langchain", [777], "Done.")
    with BlockingRethread() as rethread:
        graph = langchain_agent(script, read_log, rethread, approval, checkpointer=InMemorySaver())
        if pause == "subgraph":
            team = StateGraph(MessagesState).add_node("first", langchain_agent(script, read_log, rethread, approval))
            graph = team.add_edge(START, "first").compile(InMemorySaver())
        with closing(graph.stream({"messages": ["Go."]}, CONFIG)) as events:
            assert any("__interrupt__" in event for event in events)
        graph.invoke(Command(resume={"number": 1}), CONFIG)
    [call] = [call for message in json.loads(next_request("langchain")) for call in message.get("tool_calls", ())]
    assert json.loads(call["function"]["arguments"]) == {"number": 1}


@pytest.mark.parametrize("then", ["new session", "cleared", "added to"])
def test_the_agents_sdk_stores_a_turn_that_timed_out_before_whatever_its_task_does_next(then):
    async def go_on(rethread):
        async def stop():
            timeout.reschedule(0)
            await asyncio.Event().wait()

        def new_session():
            return openai_agents.RethreadSession(THREAD, context_window=CONTEXT_WINDOW, rethread=rethread)

        script, session = script_of("openai_agents", [1, 2], "Done."), new_session()
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                await run("openai_agents", script, reading_until(stop), rethread, session=session)
        if then == "new session":
            session = new_session()
        else:
            await (session.clear_session() if then == "cleared" else session.add_items([ASIDE]))
        await run("openai_agents", script, read_log, rethread, session=session)
        return script.requests[-1]

    with BlockingRethread() as rethread:
        at_once = asyncio.run(go_on(rethread))
    for request in (at_once, next_request("openai_agents")):
        assert request.partition(ASIDE["content"])[0].count(READ) == request.count(READ) == (then != "cleared")


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_agents_sdk_keeps_no_result_that_an_output_guardrail_refused(is_streamed):
    async def refused(session):
        model = DRIVERS["openai_agents"].model_for(script_of("openai_agents", [1]))
        guardrail = OutputGuardrail(lambda *_: GuardrailFunctionOutput(None, tripwire_triggered=True), name="logs")
        settings = {"tool_use_behavior": "stop_on_first_tool", "output_guardrails": [guardrail]}
        agent = openai_agents.add_recovery_tools(Agent("a", model=model, tools=[function_tool(read_log)], **settings))
        arguments = {"session": session, "run_config": session.run_config(RunConfig(tracing_disabled=True))}
        if is_streamed:
            async for _ in Runner.run_streamed(agent, "Go.", **arguments).stream_events():
                pass
        else:
            await Runner.run(agent, "Go.", **arguments)

    with BlockingRethread() as rethread, pytest.raises(OutputGuardrailTripwireTriggered):
        asyncio.run(refused(openai_agents.RethreadSession(THREAD, context_window=CONTEXT_WINDOW, rethread=rethread)))
    request = next_request("openai_agents")
    assert [request.count(text) for text in (READ, NO_RESULT)] == [0, 1]


def test_langchain_keeps_the_step_that_hands_over_to_a_graph_without_the_adapter():
    def model():
        yield
        yield [Call("transfer_to_second", {})]

    driver = DRIVERS["langchain"]
    with BlockingRethread() as rethread:
        ours = RethreadMiddleware(context_window=CONTEXT_WINDOW, rethread=rethread)
        first = create_agent(
            driver.model_for(Script(model(), driver.REQUEST_TYPE)),
            [read_log, driver.transfer_to_second],
            middleware=[ours],
        )
        team = StateGraph(MessagesState).add_node("first", first).add_node("second", lambda _: None)
        team.add_edge(START, "first").compile().invoke({"messages": ["Go."]}, CONFIG)
    assert next_request("langchain").count("Handed over.") == 1


def test_a_step_that_was_stored_late_and_without_its_result_spoils_no_later_request():
    with BlockingRethread() as rethread:
        agent = langchain_agent(script_of("langchain", [1], "Done.", "Done."), read_log, rethread)
        next(events := agent.stream({"messages": ["Go."]}, CONFIG))

        @before_model
        def close_meanwhile(state, _):
            if state["messages"][-1].type == "tool":
                events.close()

        later = langchain_agent(script_of("langchain", [3], "Done."), read_log, rethread, close_meanwhile)
        later.invoke({"messages": ["Again."]}, CONFIG)
    assert next_request("langchain").count(NO_RESULT) == 1


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("has_run_tools", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_program_that_leaves_anthropics_loop_keeps_its_step(is_async, has_run_tools, is_resumed):
    async def leave(runner):
        async for _ in runner:
            if has_run_tools:
                await runner.generate_tool_call_response()
            break
        if is_resumed:
            await runner.until_done()

    driver = DRIVERS["anthropic"]
    with BlockingRethread() as rethread:
        tool = driver.async_read_log if is_async else driver.beta_tool(read_log)
        runner = anthropic_runner(script_of("anthropic", [1], "Done."), tool, rethread, is_async=is_async)
        if is_async:
            asyncio.run(leave(runner))
        else:
            for _ in runner:
                if has_run_tools:
                    runner.generate_tool_call_response()
                break
            if is_resumed:
                runner.until_done()
    has_result, request = has_run_tools or is_resumed, next_request("anthropic")
    assert [request.count(text) for text in (READ, NO_RESULT, "Done.")] == [has_result, not has_result, is_resumed]


@pytest.mark.parametrize(("nodes", "kept"), [(3, [0, 1]), (4, [1, 0])])
def test_a_program_that_leaves_pydantic_ais_graph_keeps_its_step(nodes, kept):
    async def leave(capability):
        agent = pydantic_ai.Agent(DRIVERS["pydantic_ai"].model_for(script_of("pydantic_ai", [1])), tools=[read_log])
        async with agent.iter("Go.", capabilities=[capability]) as graph:
            for _ in range(nodes):
                await anext(graph)

    with BlockingRethread() as rethread:
        asyncio.run(leave(RethreadCapability(THREAD, context_window=CONTEXT_WINDOW, rethread=rethread)))
    request = next_request("pydantic_ai")
    assert [request.count(text) for text in (READ, NO_RESULT)] == kept


def test_langchain_gets_no_callback_before_there_is_a_middleware_which_may_be_made_in_a_running_graph():
    program = "from tests.adapters.test_endings import make_first_middleware_in_a_graph as main; main()"
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)
    assert next_request("langchain").count(READ) == 1


def make_first_middleware_in_a_graph():
    def node(state, config):
        assert config["callbacks"].handlers == []
        agent = langchain_agent(script_of("langchain", [1]), read_log, None)
        with pytest.raises(GraphRecursionError):
            agent.invoke(state, {**config, "recursion_limit": 2})

    StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile().invoke({"messages": ["Go."]}, CONFIG)
