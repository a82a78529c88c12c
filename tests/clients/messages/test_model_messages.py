import json
import random
import re

import httpx
import ollama
import pytest
from anthropic.types import Message
from google import genai
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ParsedResponseFunctionToolCall

from rethread.api import Rethread, RethreadError
from tests.agents import connect, parse_call, tool_use
from tests.api.tools.test_notes import body_of

LONG = "".join(f"{number:07}\n" for number in range(9000))
ASKED = {"role": "user", "content": "Look around."}


@pytest.fixture
async def thread(monkeypatch):
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP", "tail")
    async with Rethread.open() as rethread:
        yield rethread.thread("t")


async def history(thread):
    return re.sub(r", 2.*, window", ", window", await thread.call_tool("read_history", {"id": 1, "to_id": 99}))


async def restored(thread, shown):
    head, call, tail = re.fullmatch(r"(?s)(.*)\n\[….*cut: (.*) …\]\n(.*)", shown).groups()
    tool, arguments = parse_call(call)
    return head + body_of(await thread.call_tool(tool, {**arguments, "max_bytes": 40_000})) + tail


async def test_each_stream_of_a_shell_is_cut_in_place_and_its_marker_reads_it_back(thread):
    out, errors = LONG[:36_000], LONG[36_000:]
    ran = [
        {"stdout": "ok", "stderr": errors, "outcome": {"type": "exit", "exit_code": 2}},
        {"stdout": out, "stderr": "", "outcome": {"type": "timeout"}},
    ]
    [shown] = (await thread.append([{"type": "shell_call_output", "call_id": "c", "output": ran}])).messages
    first, second = shown["output"]
    assert (first["stdout"], first["outcome"], second["stderr"]) == ("ok", ran[0]["outcome"], "")
    assert [await restored(thread, text) for text in (first["stderr"], second["stdout"])] == [errors, out]


async def test_a_result_that_the_api_made_stays_whole_and_is_counted_whole(thread):
    page = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": LONG}}
    fetched = {"type": "web_fetch_result", "url": "https://example.com", "content": page}
    given = {
        "role": "assistant",
        "content": [{"type": "web_fetch_tool_result", "tool_use_id": "c", "content": fetched}],
    }
    assert (await thread.append([given])).messages == [given]
    assert (await thread.budget()).used == pytest.approx(len(LONG) / 4, abs=100)


async def test_a_cut_result_keeps_its_files_and_tool_references(thread):
    others = [
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}},
        {"type": "tool_reference", "tool_name": "grep"},
    ]
    blocks = [{"type": "document", "source": {"type": "content", "content": LONG}}, *others]
    given = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": blocks}]}
    cut, *kept = (await thread.append([given])).messages[0]["content"][0]["content"]
    assert (await restored(thread, cut["text"])).startswith(LONG)
    assert kept == others


async def test_no_output_is_replaced_by_that_of_another_call(thread):
    chance = random.Random(1)
    shapes = [
        lambda id_, text: {"type": "program_output", "id": "p", "call_id": id_, "result": text},
        lambda id_, text: {"type": "function_call_output", "call_id": id_, "output": text},
        lambda id_, text: {"type": "mcp_call", "id": id_, "name": "n", "arguments": "{}", "output": text},
        lambda id_, text: {"type": "new_kind_of_output", "call_id": id_, "output": {"log": text}},
        lambda id_, text: {"role": "tool", "content": text},
        lambda id_, text: {"role": "user", "parts": [{"function_response": {"name": "n", "response": {"log": text}}}]},
    ]
    given = [chance.choice(shapes)("c", f"<{n}>" + chance.choice(["", LONG]) + f"<{n}>") for n in range(40)]
    shown = list(map(json.dumps, (await thread.append(given)).messages))
    assert [set(re.findall(r"<(\d+)>", message)) for message in shown] == [{str(n)} for n in range(40)]
    assert sum("characters cut" in message for message in shown) > 5


async def test_a_program_and_its_output_are_stored(thread):
    program = {"type": "program", "id": "p", "call_id": "c", "code": "sum(rows)", "fingerprint": "f"}
    await thread.append([program, {"type": "program_output", "id": "o", "call_id": "c", "result": "8817"}])
    assert (await history(thread)).splitlines()[:4] == [
        "#1 assistant call program, window 1",
        "code: sum(rows)",
        "#2 tool result program, window 1",
        "8817",
    ]


@pytest.mark.parametrize(
    ("compaction", "stored"),
    [
        ({"type": "compaction", "encrypted_content": "sealed"}, "#2 system context, window 2"),
        (
            {"role": "assistant", "content": [{"type": "compaction", "content": "So far.", "signature": "sealed"}]},
            "#2 system summary, window 2\nSo far.",
        ),
    ],
)
async def test_an_apis_own_compaction_begins_a_window_and_goes_back_unchanged(thread, compaction, stored):
    for _ in range(2):
        appended = await thread.append([{"role": "user", "content": "word " * 9000}, compaction], key="k")
        assert appended.messages[1] == compaction
    assert stored in await history(thread)
    assert "sealed" not in await history(thread)
    assert 0 < (await thread.budget()).used < 1100  # the compaction and one hint
    assert "Window 2:" in await thread.call_tool("context_status")


async def test_a_failed_compaction_begins_no_window(thread):
    await thread.append([ASKED, {"role": "assistant", "content": [{"type": "compaction", "content": None}]}])
    assert "Window 1:" in await thread.call_tool("context_status")


async def test_a_message_that_names_its_speaker_in_type_is_refused_and_not_taken_for_context(thread):
    with pytest.raises(RethreadError, match="lacks 'role'"):
        await thread.append([{"type": "human", "content": "Stop."}])


async def test_sdk_objects_come_back_as_their_sdk_sends_them(thread):
    call = {"type": "function_call", "call_id": "c", "name": "n", "arguments": "{}", "async": True}
    refusal = {"role": "assistant", "content": None, "refusal": "I cannot."}
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Hello."}]}
    usage = {"input_tokens": 1, "output_tokens": 1}
    objects = [
        ParsedResponseFunctionToolCall.model_validate({**call, "parsed_arguments": {}}),
        ChatCompletionMessage(**refusal),
        Message.construct(**reply, id="m", type="message", model="claude", usage=usage, stop_reason="end_turn"),
    ]
    assert (await thread.append(objects)).messages == [call, refusal, reply]
    assert "I cannot." in await history(thread)


CALL, RESULT = tool_use("c", "ls", {"path": "."}, "a.txt")
USE = {"type": "tool_use", "id": "c", "name": "ls", "input": {"path": "."}}
USED = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.txt"}]}
SIGNED = {**CALL["tool_calls"][0], "extra_content": {"google": {"thought_signature": "sealed"}}}
REDACTED = {"type": "redacted_thinking", "data": "sealed"}


@pytest.mark.parametrize(
    "steps",
    [
        [{**CALL, "tool_calls": [SIGNED]}, RESULT, CALL, RESULT],
        [{"role": "assistant", "content": [REDACTED, USE]}, USED, {"role": "assistant", "content": [USE]}, USED],
    ],
)
async def test_signed_calls_are_kept_as_given_in_the_library_and_as_text_over_mcp(thread, steps):
    for message in (ASKED, *steps):
        await thread.append([message])
    assert (await thread.compact(summary="So far.")).messages[2:] == [ASKED, *steps]
    async with connect(thread="t") as agent:
        _, asked, *records, summary = json.loads(await agent.compact(format="messages"))
    assert asked == ASKED
    assert [{**record, "content": re.sub(r"#\d", "#", record["content"])} for record in records] == 2 * [
        {"role": "assistant", "content": '[Record of call #: ls({"path":"."}). The tool returned:]\na.txt'}
    ]
    assert "So far." in summary["content"]
    assert "sealed" not in await history(thread)


@pytest.mark.parametrize("calls", [{}, {"tool_calls": CALL["tool_calls"]}])
async def test_the_summary_follows_a_tail_that_ends_on_the_assistants_words(thread, calls):
    await thread.append([ASKED, {"role": "assistant", "content": "Here.", **calls}])
    _, *kept, summary = (await thread.compact(summary="So far.")).messages
    assert kept == [ASKED, {"role": "assistant", "content": "Here."}]
    assert summary["role"] == "user"


def ollama_calls(*names):
    calls = [{"function": {"name": name, "arguments": {"n": number}}} for number, name in enumerate(names)]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def ollama_result(name, content):
    return {"role": "tool", "content": content, "tool_name": name}


async def test_ollamas_calls_are_paired_by_name_and_order(thread):
    calls = ollama_calls("cat", "ls", "cat")
    results = [ollama_result("ls", "listing"), ollama_result("cat", "first"), ollama_result("cat", "second")]
    await thread.append([ASKED, ollama_calls("cat"), ASKED])  # a call that was never answered
    step = (await thread.append([ollama.Message(**calls, thinking="Hm."), *results])).messages
    assert (await thread.compact(summary="So far.")).messages[2:] == [ASKED, ASKED, *step]
    assert "assistant thinking, window 1\nHm." in await history(thread)


async def test_a_result_that_could_answer_either_of_two_calls_is_put_under_neither(thread):
    await thread.append([ASKED, ollama_calls("cat", "cat"), ollama_result("cat", "whose?")])
    assert (await thread.compact(summary="So far.")).messages[2:] == [ASKED]


async def test_a_gemini_loop_sends_its_signature_back_and_goes_on_after_compacting(thread):
    parts = [
        {"text": "Hm.", "thought": True},
        {"functionCall": {"id": "c", "name": "ls", "args": {}}, "thoughtSignature": "c2VhbGVk"},
    ]
    sent = []

    def model(request):
        sent.append(json.loads(request.content))
        return httpx.Response(200, json={"candidates": [{"content": {"role": "model", "parts": parts}}]})

    with httpx.Client(transport=httpx.MockTransport(model)) as http:
        client = genai.Client(api_key="none", http_options={"httpx_client": http, "base_url": "http://localhost"})

        def ask(contents):
            config = {"tools": thread.tools("gemini"), "automatic_function_calling": {"disable": True}}
            return client.models.generate_content(model="m", contents=contents, config=config).candidates[0].content

        window = (await thread.append([genai.types.UserContent("Look around.")])).messages
        output = genai.types.Part.from_function_response(name="ls", response={"output": LONG})
        window += (await thread.append([ask(window), {"role": "user", "parts": [output]}])).messages
        ask(window)
        ask((await thread.compact(summary="So far.")).conversation)
    _, before, after = (request["contents"] for request in sent)
    assert before[1]["parts"] == parts
    assert await restored(thread, before[2]["parts"][0]["functionResponse"]["response"]["output"]) == LONG
    assert after[2:4] == before[:2]
    assert await restored(thread, after[4]["parts"][0]["functionResponse"]["response"]["output"]) == LONG
    assert "search_history" in json.dumps(sent[0]["tools"])
    assert "#2 assistant thinking, window 1\nHm." in await history(thread)


async def test_an_object_that_its_sdk_could_not_send_is_refused(thread):
    with pytest.raises(RethreadError, match=r"gone\.png.*Nothing was saved"):
        await thread.append([ollama.Message(role="user", images=[ollama.Image(value="gone.png")])])


async def test_rules_that_differ_in_a_number_both_hold_and_a_counter_is_kept_once():
    first = ["Never open port 22.", "Be brief.", "Never open port 23."]
    async with Rethread.open() as library:
        thread = library.thread("t")
        for texts in (first, ["Never open port 25."], *([f"This is step {step}."] for step in range(8))):
            await thread.append(
                [*({"role": "system", "content": text} for text in texts), {"role": "user", "content": "Go."}]
            )
        window = await thread.compact("reset")
    assert window.system.split("\n\n") == [*first, "Never open port 25.", "This is step 7."]
