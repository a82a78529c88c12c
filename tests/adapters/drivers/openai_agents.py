import asyncio
from itertools import count

from agents import Agent, ModelRetrySettings, ModelSettings, RunConfig, Runner, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseInputItemParam, ResponseReasoningItem

from rethread.adapters.openai_agents import RethreadSession, add_recovery_tools
from tests.adapters.scenario import CONTEXT_WINDOW, THREAD, read_log

REQUEST_TYPE = ResponseInputItemParam
WAYS = ("plain", "sync", "streamed", "parallel", "hand-off", "retried", "failed")
HAND_OFF = "transfer_to_second"

_numbers = count()


def model_for(script):
    def respond(call):
        reply, number = script.answer(call.input, [tool.name for tool in call.tools]), next(_numbers)
        thought = ResponseReasoningItem(id=f"rs_{number}", type="reasoning", summary=[], encrypted_content=f"e{number}")
        if isinstance(reply, str):
            return [thought, assistant_message(reply, item_id=f"msg_{number}")]
        return [thought, *(function_call(one.tool, one.arguments, call_id=one.id) for one in reply)]

    return ScriptedModel([ModelStep.respond(respond)] * 100)


def run(script, prompt, way, **options):
    model, tools = model_for(script), [function_tool(read_log)]
    second = Agent("second", model=model, tools=tools)
    agent = add_recovery_tools(Agent("first", model=model, tools=tools, handoffs=[second]))
    retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=lambda _: way == "retried")
    session = RethreadSession(THREAD, context_window=CONTEXT_WINDOW, **options)
    config = session.run_config(RunConfig(tracing_disabled=True, model_settings=ModelSettings(retry=retry)))
    arguments = {"session": session, "run_config": config, "max_turns": 100}

    async def streamed():
        result = Runner.run_streamed(agent, prompt, **arguments)
        async for _ in result.stream_events():
            pass
        return result

    if way != "sync":
        return asyncio.run(streamed() if way == "streamed" else Runner.run(agent, prompt, **arguments)).final_output
    try:
        return Runner.run_sync(agent, prompt, **arguments).final_output
    finally:
        asyncio.get_event_loop().close()  # which the SDK leaves open
        asyncio.set_event_loop(None)
