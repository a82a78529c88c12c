import asyncio

import httpx2
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from openai import InternalServerError

from rethread.adapters.langchain import RethreadMiddleware
from tests.adapters.drivers import chat_api
from tests.adapters.scenario import CONTEXT_WINDOW, THREAD, ModelDownError, read_log

REQUEST_TYPE = chat_api.REQUEST_TYPE
WAYS = ("plain", "sync", "streamed", "parallel", "hand-off", "retried", "failed", "persisted", "persisted and failed")
HAND_OFF = "transfer_to_second"
CONFIG = {"configurable": {"thread_id": THREAD}}


def model_for(script):
    transport = chat_api.transport_for(script)
    http = {
        "http_client": httpx2.Client(transport=transport),
        "http_async_client": httpx2.AsyncClient(transport=transport),
    }
    return ChatOpenAI(model="any", api_key="none", base_url="http://localhost", max_retries=0, **http)


def transfer_to_second(runtime: ToolRuntime) -> Command:
    """Hand the conversation over."""
    messages = [*runtime.state["messages"], ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)]
    return Command(goto="second", update={"messages": messages}, graph=Command.PARENT)


def run(script, prompt, way, **options):
    def agent(*tools):
        middleware = [RethreadMiddleware(context_window=CONTEXT_WINDOW, **options)]
        middleware += [ModelRetryMiddleware(initial_delay=0)] if way == "retried" else []
        saver = script.saved.setdefault("checkpoints", InMemorySaver()) if "persisted" in way else None
        return create_agent(
            model_for(script), [read_log, *tools], system_prompt="Audit.", middleware=middleware, checkpointer=saver
        )

    graph, given = agent(transfer_to_second), {"messages": [prompt]}
    if way == "hand-off":
        team = StateGraph(MessagesState).add_node("first", graph).add_node("second", agent())
        graph = team.add_edge(START, "first").compile()

    async def streamed():
        events = [event async for event in graph.astream(given, CONFIG, stream_mode=["messages", "values"])]
        return events[-1][1]

    try:
        if way == "sync":
            return graph.invoke(given, CONFIG)["messages"][-1].text
        return asyncio.run(streamed() if way == "streamed" else graph.ainvoke(given, CONFIG))["messages"][-1].text
    except InternalServerError as error:
        raise ModelDownError from error
