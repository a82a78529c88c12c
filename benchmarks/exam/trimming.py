"""Rethread's window as an adapter gives it, and each framework's own trimming to as many tokens.

All start from the same messages: what was said, and each call with its result. Where a framework keeps a number of
messages, it gets the largest number that fits, which a real program could not know.
"""

import json
import subprocess
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from agents import Agent, SQLiteSession
from agents.extensions import ToolOutputTrimmer
from agents.run import CallModelData, ModelInputData
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage, trim_messages

from rethread.adapters.history import History
from rethread.adapters.langchain.messages import TRANSLATION
from rethread.api import BlockingRethread, Settings
from rethread.compaction.retention import pair_results
from rethread.compaction.tokens import estimate_tokens, images_as_words
from rethread.storage.items import Selection
from rethread.storage.records import LARGEST_ID

from .cuts import Cut
from .product import stored

CONTEXT_WINDOW = 16_000
_LONGEST_RESULT = 2000  # characters; one whole result could take all of so small a window, and leave a trimmer nothing
_MOST_KEPT = 512


async def collect(cuts: list[Cut], harness_python: Path | None) -> None:
    with ExitStack() as stack:
        command = [str(harness_python), "-I", str(Path(__file__).with_name("sliding_window.py"))]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        harness = harness_python and stack.enter_context(subprocess.Popen(command, **pipes))
        for cut in cuts:
            async with stored(cut) as thread:
                call = await thread._call()
                items = await call.store.items.select(call.lineage, Selection(rewound=False), limit=LARGEST_ID)
                messages = list(_messages(items))
                arms = {"adapter": await _in_rethread(messages)}
            tokens = estimate_tokens(arms["adapter"])
            arms["langchain-trim"] = _in_langchain(messages, tokens)
            arms["agents-sdk-trim"] = await _in_agents_sdk(messages, tokens)
            if harness:
                arms["pydantic-ai-trim"] = await _in_pydantic_ai(messages, tokens, harness)
            for arm, text in arms.items():
                cut.put_arm(arm, text)
            print(f"{cut.name:24}", *(f"{arm} {estimate_tokens(text):5}" for arm, text in arms.items()), sep="  ")


def _messages(items: Sequence[Any]) -> Iterator[AnyMessage]:
    results = pair_results(items)
    for item in items:
        if item.kind == "task":  # which a framework gives a subagent as the user's message
            yield HumanMessage(item.text)
        elif item.kind == "message" and item.role in ("user", "assistant") and item.text:
            text = images_as_words(item.text)  # only a caption is sent, and it must not count as an image
            yield HumanMessage(text) if item.role == "user" else AIMessage(text)
        elif result := results.get(item.id):
            arguments = item.arguments if isinstance(item.arguments, dict) else {"input": item.arguments}
            status = "error" if result.failed else "success"
            yield AIMessage("", tool_calls=[{"name": item.tool, "args": arguments, "id": f"c{item.id}"}])
            yield ToolMessage(_shortened(result.text), tool_call_id=f"c{item.id}", status=status)


def _shortened(text: str) -> str:
    half = _LONGEST_RESULT // 2
    return text if len(text) <= _LONGEST_RESULT else f"{text[:half]} […] {text[-half:]}"


def _call(tool: str, arguments: Any) -> str:
    return f"[call] {tool} {json.dumps(arguments, ensure_ascii=False)}"


def _text(messages: Sequence[BaseMessage]) -> str:
    lines = []
    for message in messages:
        calls = [_call(call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
        speaker = {"human": "user", "ai": "assistant", "tool": "result"}[message.type]
        lines += calls or [f"[{speaker}] {message.text}"]
    return "\n".join(lines)


async def _in_rethread(messages: list[AnyMessage]) -> str:
    with BlockingRethread("adapter", settings=Settings()) as rethread:
        history = History(TRANSLATION, "conversation", CONTEXT_WINDOW, {"rethread": rethread})
        conversation = history.conversation
        await conversation.run(history.advance(messages, beside=list))
        if len(conversation.window) == len(messages):  # it is short enough to fit, but the exam is of a new window
            await conversation.run(conversation.compact())
        return _text(TRANSLATION.from_dicts(conversation.window))


def _in_langchain(messages: list[AnyMessage], tokens: int) -> str:
    """With `start_on="human"`, as its manual has it, a long turn would leave nothing."""

    def count(some: list[BaseMessage]) -> int:
        return estimate_tokens(_text(some))

    return _text(
        trim_messages(messages[-_MOST_KEPT:], max_tokens=tokens, token_counter=count, start_on=("human", "ai"))
    )


async def _in_agents_sdk(messages: list[AnyMessage], tokens: int) -> str:
    """The session's limit, and then the trimmer for older tool outputs."""

    def item(message: AnyMessage) -> Any:
        if isinstance(message, ToolMessage):
            return {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}
        for call in getattr(message, "tool_calls", ()):
            arguments = json.dumps(call["args"])
            return {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": arguments}
        return {"role": "user" if message.type == "human" else "assistant", "content": message.text}

    def line(item: Any) -> str:
        if "arguments" in item:
            return _call(item["name"], json.loads(item["arguments"]))
        return f"[result] {item['output']}" if "output" in item else f"[{item['role']}] {item['content']}"

    async def kept(count: int) -> str:
        data = CallModelData(ModelInputData(await session.get_items(count), None), Agent("any"), None)
        return "\n".join(map(line, ToolOutputTrimmer()(data).input))

    with closing(SQLiteSession("any")) as session:
        await session.add_items(list(map(item, messages)))
        return await _most_that_fits(kept, tokens)


async def _in_pydantic_ai(messages: list[AnyMessage], tokens: int, harness: Any) -> str:
    """Its sliding window, which also keeps the user's first message."""

    def written(message: AnyMessage, before: AnyMessage) -> dict[str, Any]:
        part = {"part_kind": "text" if message.type == "ai" else "user-prompt", "content": message.text}
        if isinstance(message, ToolMessage):
            part |= {"part_kind": "tool-return", "tool_call_id": message.tool_call_id}
            part["tool_name"] = before.tool_calls[0]["name"]
        for call in getattr(message, "tool_calls", ()):
            part = {"part_kind": "tool-call", "tool_name": call["name"], "args": call["args"]}
            part["tool_call_id"] = call["id"]
        return {"kind": "response" if message.type == "ai" else "request", "parts": [part]}

    def line(part: dict[str, Any]) -> str:
        if part["part_kind"] == "tool-call":
            return _call(part["tool_name"], part["args"])
        speaker = {"text": "assistant", "tool-return": "result"}.get(part["part_kind"], "user")
        return f"[{speaker}] {part['content']}"

    async def kept(count: int) -> str:
        harness.stdin.write(b"%d\n" % count)
        harness.stdin.flush()
        return "\n".join(line(part) for message in json.loads(harness.stdout.readline()) for part in message["parts"])

    harness.stdin.write(json.dumps(list(map(written, messages, [messages[0], *messages]))).encode() + b"\n")
    return await _most_that_fits(kept, tokens)


async def _most_that_fits(kept: Callable[[int], Awaitable[str]], tokens: int) -> str:
    """One message is kept even if it is too long."""
    fewest, most = 1, _MOST_KEPT
    while fewest < most:
        middle = (fewest + most + 1) // 2
        fewest, most = (middle, most) if estimate_tokens(await kept(middle)) <= tokens else (fewest, middle - 1)
    return await kept(fewest)
