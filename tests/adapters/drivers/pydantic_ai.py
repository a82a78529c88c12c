import asyncio

import httpx2
from openai import AsyncOpenAI
from pydantic_ai import Agent, ModelHTTPError, ModelMessagesTypeAdapter, ToolOutput
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from rethread.adapters.pydantic_ai import RethreadCapability
from tests.adapters.drivers import chat_api
from tests.adapters.scenario import CONTEXT_WINDOW, THREAD, ModelDownError, read_log

REQUEST_TYPE = chat_api.REQUEST_TYPE
WAYS = ("plain", "sync", "streamed", "parallel", "hand-off", "retried", "failed", "persisted", "persisted and failed")
HAND_OFF = "transfer_to_second"


def model_for(script):
    http = httpx2.AsyncClient(transport=chat_api.transport_for(script))
    client = AsyncOpenAI(api_key="none", base_url="http://localhost", http_client=http, max_retries=0)
    return OpenAIChatModel("any", provider=OpenAIProvider(openai_client=client))


def run(script, prompt, way, **options):
    capabilities = [RethreadCapability(THREAD, context_window=CONTEXT_WINDOW, **options)]
    capabilities += [ModelFallback(model_for(script))] if way == "retried" else []
    shared = {"system_prompt": "Audit the logs.", "tools": [read_log], "capabilities": capabilities}
    second = Agent(model_for(script), **shared)

    async def transfer_to_second() -> None:
        """An output function, which ends the first agent's run."""

    outputs = [str, ToolOutput(transfer_to_second, name=HAND_OFF)]
    agent = Agent(model_for(script), output_type=outputs if way == "hand-off" else str, **shared)
    history = ModelMessagesTypeAdapter.validate_json(script.saved.get("history", "[]"))

    async def answer():
        if way == "streamed":
            async with agent.run_stream(prompt) as stream:
                return await stream.get_output()
        result = await agent.run(prompt, message_history=history)
        if "persisted" in way:
            script.saved["history"] = result.all_messages_json()
        return result.output or (await second.run(message_history=result.all_messages())).output

    try:
        return agent.run_sync(prompt).output if way == "sync" else asyncio.run(answer())
    except ModelHTTPError as error:
        raise ModelDownError from error
    finally:
        if way == "sync":
            asyncio.get_event_loop().close()  # which the framework leaves open
            asyncio.set_event_loop(None)
