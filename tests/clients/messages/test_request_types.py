"""Whatever an SDK lets a loop send can be appended, and what comes back is something that the SDK lets it send."""

import copy
import re

import ollama
import pytest
from anthropic.types import MessageParam
from anthropic.types.beta import BetaMessageParam
from google.genai.types import Content, ContentDict
from msgspec import convert
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam

from rethread.api import Rethread
from rethread.api.settings import Settings
from tests.clients.messages.request_types import OPAQUE, conforms, samples

LONG = "All work and no play. " * 30
TEXT_FIELDS = {"text", "content", "output", "stdout", "stderr", "result", "logs", "data"}
NOT_STORED = r"compaction|'(base64|file_data|input_audio|inline_data|images|image_generation_call)'|'data': b"


def text(name):
    return LONG if name in TEXT_FIELDS else "x"


def said(content, role="user"):
    return {"role": role, "content": content}


def chat_step(message):
    calls = [{"id": "x", "type": "function", "function": {"name": "x", "arguments": "{}"}}]
    return [{"role": "assistant", "tool_calls": calls}, message, {**said("done", "tool"), "tool_call_id": "x"}]


def responses_step(item):
    call = {"type": "function_call", "call_id": "x", "name": "x", "arguments": "{}"}
    return [call, item, {"type": "function_call_output", "call_id": "x", "output": "done"}]


def anthropic_step(message):
    call = {"type": "tool_use", "id": "x", "name": "x", "input": {}}
    return [said([call], "assistant"), message, said([{"type": "tool_result", "tool_use_id": "x", "content": "done"}])]


def gemini_step(content):
    call, response = {"name": "x", "args": {}}, {"name": "x", "response": {"output": "done"}}
    return [
        {"role": "model", "parts": [{"function_call": call}]},
        content,
        {"role": "user", "parts": [{"function_response": response}]},
    ]


def ollama_step(message):
    calls = [{"function": {"name": "x", "arguments": {}}}]
    return [{"role": "assistant", "tool_calls": calls}, message, {**said("done", "tool"), "tool_name": "x"}]


def gemini_samples():
    """A part holds one kind of data, though its type lists them all."""
    parts = [content["parts"][0] for content in samples(ContentDict, text)]
    alone = {repr(field): dict([field]) for part in parts for field in part.items()}
    return [{"role": role, "parts": [part]} for part in alone.values() for role in ("user", "model")]


def ollama_samples():
    values = {"images": [{"value": "AAAA"}], "tool_calls": ollama_step(None)[0]["tool_calls"]}
    fields = [{name: values.get(name, text(name))} for name in ollama.Message.model_fields if name != "role"]
    return [{"role": role, **field} for field in fields for role in ("user", "assistant", "tool")]


def is_ollama_message(message):
    return ollama.Message.model_validate(message).model_dump(exclude_unset=True).keys() == message.keys()


def by_type(annotation, step):
    return lambda: samples(annotation, text), lambda message: conforms(message, annotation), step


APIS = {
    "chat": by_type(ChatCompletionMessageParam, chat_step),
    "responses": by_type(ResponseInputItemParam, responses_step),
    "anthropic": by_type(MessageParam, anthropic_step),
    "anthropic-beta": by_type(BetaMessageParam, anthropic_step),
    "gemini": (gemini_samples, Content.model_validate, gemini_step),
    "ollama": (ollama_samples, is_ollama_message, ollama_step),
}


def settings(keep):
    return convert({"compaction": {"keep": keep, "tool_output_tokens": 100}}, Settings)


@pytest.mark.parametrize("api", APIS)
async def test_every_request_type_is_taken_and_all_that_comes_back_is_a_valid_request(api):
    make_samples, is_valid, step = APIS[api]
    cut = 0
    async with Rethread.open(settings=settings("tail")) as tail, Rethread.open(settings=settings("user")) as user:
        for number, sample in enumerate(make_samples()):
            assert is_valid(sample), sample
            given = step(sample)
            untouched = copy.deepcopy(given)
            appended = await tail.thread(f"t{number}").append(given)
            assert given == untouched
            assert all(map(is_valid, appended.messages)), appended.messages
            assert appended.messages == given or "characters cut" in repr(appended.messages)
            cut += appended.messages != given
            assert await tail.thread(f"t{number}").messages() == appended.messages or "compaction" in repr(sample)
            restarted = await user.thread(f"t{number}").messages()  # it has no originals
            assert all(map(is_valid, restarted)), (sample, restarted)
            assert restarted == appended.messages or re.search(NOT_STORED, repr(sample)), (sample, restarted)
            # Each sample meets both things to keep and both strategies, which are paired the other way next time.
            strategies = ("reset", "summary") if number % 2 else ("summary", "reset")
            for rethread, strategy in zip((tail, user), strategies, strict=True):
                # Without a new note, a second call would only describe the window that the first one opened.
                window = await rethread.thread(f"t{number}").compact(strategy, note=f"{strategy} {rethread is tail}")
                sent = window.conversation if api.startswith("anthropic") or api == "gemini" else window.messages
                assert all(map(is_valid, sent)), (sample, sent)
                assert sent[-1].get("role") not in ("assistant", "model")
            stored = {"id": appended.first_id, "to_id": appended.last_id}
            assert OPAQUE not in await tail.thread(f"t{number}").call_tool("read_history", stored), sample
    assert cut


@pytest.mark.parametrize(
    "item",
    [
        {"type": "shell_call_output", "call_id": "c", "output": "text where a list belongs"},
        {"type": "function_call", "call_id": "c", "name": "n", "arguments": "{}", "parsed_arguments": {}},
        {"type": "function_call", "call_id": "c", "name": "n"},
    ],
)
def test_the_check_refuses_a_wrong_an_unknown_or_a_missing_field(item):
    assert not conforms(item, ResponseInputItemParam)
