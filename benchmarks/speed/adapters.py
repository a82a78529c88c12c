"""What an adapter adds to a step of its framework, and how long `messages()` takes as a thread grows."""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from typing import Any

import anthropic
import httpx2
import pydantic_ai
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.models.function import FunctionModel

from rethread.adapters import anthropic as anthropic_adapter
from rethread.adapters.langchain import RethreadMiddleware
from rethread.adapters.langchain.runs import watcher
from rethread.adapters.openai_agents import RethreadSession, add_recovery_tools
from rethread.adapters.pydantic_ai import RethreadCapability
from rethread.api import BlockingRethread, Rethread, Settings

_STEPS = 30
_WINDOW_ITEMS = 100
_OUTPUT = "".join(f"line {number}: all is well\n" for number in range(50))

Run = Callable[[], Awaitable[object]]


def look_up(number: int) -> str:
    """Read one record."""
    return f"record {number}\n{_OUTPUT}"


def openai_agents_runs(rethread: BlockingRethread, folder: str, name: str) -> dict[str, Run]:
    """The bare framework comes first. Its own session shows what any store on disk costs."""

    def agent() -> Agent:
        calls = [[function_call("look_up", {"number": n}, call_id=f"c{n}")] for n in range(_STEPS - 1)]
        return Agent("a", model=ScriptedModel([*calls, [assistant_message("Done.")]]), tools=[function_tool(look_up)])

    def run(agent: Agent, config: RunConfig, session: SQLiteSession | RethreadSession | None = None) -> Run:
        return lambda: Runner.run(agent, "Go.", session=session, run_config=config, max_turns=_STEPS)

    config, session = RunConfig(tracing_disabled=True), RethreadSession(name, context_window=128_000, rethread=rethread)
    return {
        "bare": run(agent(), config),
        "its SQLiteSession": run(agent(), config, SQLiteSession(name, f"{folder}/sessions.db")),
        "Rethread's tools alone": run(add_recovery_tools(agent()), config),
        "Rethread": run(add_recovery_tools(agent()), session.run_config(config), session),
    }


def pydantic_ai_runs(rethread: BlockingRethread, folder: str, name: str) -> dict[str, Run]:
    def run(**added: Any) -> Run:
        calls = [pydantic_ai.ToolCallPart("look_up", {"number": n}) for n in range(_STEPS - 1)]
        parts = iter([*calls, pydantic_ai.TextPart("Done.")])

        async def respond(*_: object) -> pydantic_ai.ModelResponse:
            usage = pydantic_ai.RequestUsage(input_tokens=1000)  # or the scripted model would count the history
            return pydantic_ai.ModelResponse([next(parts)], usage=usage)

        agent = pydantic_ai.Agent(FunctionModel(respond), tools=[look_up], **added)
        return lambda: agent.run("Go.")

    capability = RethreadCapability(name, context_window=128_000, rethread=rethread)
    return {
        "bare": run(),
        "Rethread's tools alone": run(toolsets=[capability.get_toolset()]),
        "Rethread": run(capabilities=[capability]),
    }


class _ModelWithTools(GenericFakeChatModel):
    def bind_tools(self, *_: object, **__: object) -> "_ModelWithTools":
        return self


def langchain_runs(rethread: BlockingRethread, folder: str, name: str) -> dict[str, Run]:
    def run(*middleware: RethreadMiddleware) -> Run:
        calls = [{"name": "look_up", "args": {"number": n}, "id": f"c{n}"} for n in range(_STEPS - 1)]
        replies = iter([*(AIMessage("", tool_calls=[call]) for call in calls), "Done."])
        agent = create_agent(_ModelWithTools(messages=replies), [look_up], middleware=middleware)
        context = copy_context()
        if not middleware:  # the adapter's callback hears of every run, which is part of what it adds
            context.run(watcher.set, None)
        return lambda: asyncio.create_task(agent.ainvoke({"messages": ["Go."]}), context=context)

    return {"bare": run(), "Rethread": run(RethreadMiddleware(name, context_window=128_000, rethread=rethread))}


def anthropic_runs(rethread: BlockingRethread, folder: str, name: str) -> dict[str, Run]:
    def run(tool_runner: Callable[..., Any]) -> Run:
        calls = [{"type": "tool_use", "id": f"c{n}", "name": "look_up", "input": {"number": n}} for n in range(_STEPS)]
        blocks = enumerate([*calls[:-1], {"type": "text", "text": "Done."}], 1)

        def respond(_: httpx2.Request) -> httpx2.Response:
            step, block = next(blocks)
            reply = {"id": f"m{step}", "type": "message", "role": "assistant", "content": [block]}
            reply |= {"stop_reason": "tool_use" if step < _STEPS else "end_turn", "usage": {"input_tokens": 1000}}
            return httpx2.Response(200, json=reply)

        http = httpx2.Client(transport=httpx2.MockTransport(respond))
        client = anthropic.Anthropic(api_key="none", base_url="http://127.0.0.1", http_client=http)
        tools, messages = [anthropic.beta_tool(look_up)], [{"role": "user", "content": "Go."}]
        runner = tool_runner(client, model="any", max_tokens=1000, tools=tools, messages=messages)
        return lambda: asyncio.to_thread(runner.until_done)

    session = anthropic_adapter.RethreadSession(name, context_window=128_000, rethread=rethread)
    declared = rethread.thread(name).tools("anthropic")
    return {
        "bare": run(lambda client, **rest: client.beta.messages.tool_runner(**rest)),
        "Rethread's tools alone": run(
            lambda client, tools, **rest: client.beta.messages.tool_runner(tools=tools + declared, **rest)
        ),
        "Rethread": run(session.tool_runner),
    }


FRAMEWORKS = {
    "OpenAI Agents SDK": openai_agents_runs,
    "Pydantic AI": pydantic_ai_runs,
    "LangChain": langchain_runs,
    "Anthropic's SDK": anthropic_runs,
}


async def timed(run: Run) -> tuple[float, float]:
    """Milliseconds on the clock and of the processor."""
    clock, processor = time.perf_counter(), time.process_time()
    await run()
    return 1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - processor)


async def steps(repeats: int) -> None:
    print("| Framework | With | A step | Added | Processor time added |\n|---|---|---|---|---|")
    for framework, runs in FRAMEWORKS.items():
        times: dict[str, list[tuple[float, float]]] = {}
        with tempfile.TemporaryDirectory() as folder, BlockingRethread(folder, settings=Settings()) as rethread:
            for repeat in range(repeats + 1):
                for label, run in runs(rethread, folder, f"run-{repeat}").items():
                    times.setdefault(label, []).append(await timed(run))
        medians = {  # the first run of each loads modules
            label: [statistics.median(column) / _STEPS for column in zip(*rows[1:], strict=True)]
            for label, rows in times.items()
        }
        bare, bare_processor = medians["bare"]
        for label, (clock, processor) in medians.items():
            added = f"{clock - bare:.2f} ms ({clock / bare - 1:.0%})"
            print(f"| {framework} | {label} | {clock:.2f} ms | {added} | {processor - bare_processor:.2f} ms |")


async def windows(sizes: list[int]) -> None:
    """Every window but the last is ended by an API's own compaction, which is quick to store."""
    print(f"\n| Items in the thread | `messages()` for a window of {_WINDOW_ITEMS} |\n|---|---|")
    window = [
        message
        for n in range(_WINDOW_ITEMS // 2)
        for message in (
            {"type": "function_call", "call_id": f"c{n}", "name": "look_up", "arguments": f'{{"number":{n}}}'},
            {"type": "function_call_output", "call_id": f"c{n}", "output": look_up(n)},
        )
    ]
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            async with Rethread.open(folder, settings=Settings()) as rethread:
                thread = rethread.thread("long")
                await thread.append([{"role": "user", "content": "Go."}])
                for _ in range(size // _WINDOW_ITEMS - 1):
                    await thread.append([{"type": "compaction", "encrypted_content": "sealed"}, *window])
                await thread.compact("reset")
                await thread.append(window)
            async with Rethread.open(folder, settings=Settings()) as rethread:
                thread = rethread.thread("long")
                assert (await thread.messages())[1:] == window
                median = statistics.median([(await timed(thread.messages))[0] for _ in range(50)])
        print(f"| {size:,} | {median:.2f} ms |")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--items", type=int, nargs="*", default=[100, 100_000])
    options = parser.parse_args()
    await steps(options.repeats)
    await windows(options.items)


if __name__ == "__main__":
    asyncio.run(main())
