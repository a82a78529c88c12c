import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from anthropic.types.beta import BetaMessageParam
from openai.types.responses import ResponseInputItemParam

from rethread.api import Provider, Rethread, RethreadError
from tests.adapters.scenario import assert_valid
from tests.api.library.test_messages import SECRET
from tests.api.sync.machines import joined_machines
from tests.providers import Claude, OpenAICompaction, client_of, failure, text, tool_use

SYSTEM = {"role": "system", "content": "Be brief."}
REQUEST = {"role": "user", "content": "Audit the logs."}


@pytest.fixture(params=[Claude, OpenAICompaction])
def endpoint(request):
    return request.param()


def step(endpoint, call_id, output):
    if isinstance(endpoint, Claude):
        return [
            {"role": "assistant", "content": [tool_use("read", {}, call_id)]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": output}]},
        ]
    return [
        {"type": "function_call", "call_id": call_id, "name": "read", "arguments": "{}"},
        {"type": "function_call_output", "call_id": call_id, "output": output},
    ]


@asynccontextmanager
async def restarted(endpoint, model="first", **options):
    async with Rethread.open() as rethread:
        provider = model and Provider(client_of(endpoint, **options), model)
        yield rethread.thread("t", context_window=20_000, provider=provider)


def checked(endpoint, messages):
    assert_valid(messages, BetaMessageParam if isinstance(endpoint, Claude) else ResponseInputItemParam)
    return json.dumps(messages)


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_item_comes_back_unchanged_after_a_restart_and_goes_into_the_next_compaction(endpoint, is_async):
    async with restarted(endpoint, is_async=is_async) as thread:
        await thread.append([SYSTEM, REQUEST, *step(endpoint, "a", "rollback token zx-48211")])
        first = await thread.compact("remote")
        assert (first.strategy, first.remark, first.messages[0]) == ("remote", "", SYSTEM)
        assert json.dumps(endpoint.blocks[0]) in json.dumps(first.messages[-2])
        assert first.messages[-1]["content"].startswith("[Rethread hint]")
        repeat = await thread.compact("remote")
        assert (repeat.messages, repeat.strategy, len(endpoint.compactions)) == (first.messages, "remote", 1)
    async with restarted(endpoint, is_async=is_async) as thread:
        assert await thread.messages() == first.messages
        await thread.append(step(endpoint, "b", "more"))
        second = checked(endpoint, (await thread.compact("remote")).messages)
        assert json.dumps(endpoint.blocks[0]) in json.dumps(endpoint.compactions[1])
        assert [json.dumps(block) in second for block in endpoint.blocks] == [False, True]
        for words, role in (("zx-48211", "tool"), (REQUEST["content"], "user")):
            assert [hit.copies for hit in (await thread.search(words, exact=True, role=role)).hits] == [1]
        assert not (await thread.search("sealed+", exact=True)).hits


async def test_no_secret_is_sent_to_be_compacted(endpoint):
    async with restarted(endpoint) as thread:
        thread.provider = Provider(client_of(endpoint), "first", **{field_of(endpoint): f"Use {SECRET}"})
        await thread.append([SYSTEM, REQUEST, *step(endpoint, "a", f"found {SECRET}")])
        assert (await thread.compact("remote")).strategy == "remote"
    assert SECRET not in json.dumps(endpoint.compactions)
    assert endpoint.compactions[0][field_of(endpoint)].endswith("Be brief.")


def field_of(endpoint):
    return "system" if isinstance(endpoint, Claude) else "instructions"


def reply_of(summary):
    block = {"type": "compaction", "content": summary}
    output = [{"role": "user", "content": summary}, {"type": "compaction", "encrypted_content": "e"}]
    return httpx2.Response(200, json={"content": [block], "output": output if summary else []})


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        (lambda: failure(500, "Down for test-key."), "Down for [key]"),
        (lambda: failure(401, "Bad key test-k***."), "refused the client's key"),
        (lambda: httpx2.Response(200, text="<html>"), "JSONDecodeError"),
        (lambda: reply_of(None), "no compaction"),
        (lambda: reply_of("word " * 20_000), "too long"),
        (lambda: reply_of(f"Use {SECRET}"), "holds a secret"),
    ],
)
async def test_a_failed_endpoint_leaves_a_local_summary_and_says_so(endpoint, refusal, reason):
    endpoint.refusal = refusal()
    async with restarted(endpoint) as thread:
        await thread.append([REQUEST, *step(endpoint, "a", "fine")])
        window = await thread.compact("remote")
    assert (window.strategy, reason in window.remark, "test-k" in window.remark) == ("summary", True, False)
    assert REQUEST["content"] in checked(endpoint, window.messages)


async def compact_unasked(endpoint, thread):
    """The compaction comes with a call, so the hint has to wait for the result."""
    call, result = step(endpoint, "b", "more")
    item = {"type": "compaction", "encrypted_content": "sealed+/0=="}
    if isinstance(endpoint, Claude):
        reply = [{**call, "content": [{**item, "content": "So far."}, *call["content"]]}]
    else:
        reply = [item, call]
    return [*(await thread.append(reply)).messages, *(await thread.append([result])).messages]


async def test_an_unasked_compaction_starts_a_window_and_the_hint_follows_its_step(endpoint):
    async with restarted(endpoint) as thread:
        await thread.append([SYSTEM, REQUEST, *step(endpoint, "a", "fine")])
        window = await compact_unasked(endpoint, thread)
        assert "window 2" in window[-1]["content"]
        window += (await thread.append(step(endpoint, "c", "last"))).messages
    async with restarted(endpoint) as thread:
        assert checked(endpoint, await thread.messages()) == json.dumps([SYSTEM, *window])
        assert "[Rethread hint]" not in json.dumps(await thread.rewind(3))


async def test_an_unasked_compaction_that_failed_starts_no_window():
    async with restarted(Claude()) as thread:
        history = [REQUEST, {"role": "assistant", "content": [{"type": "compaction", "content": None}, text("OK.")]}]
        await thread.append(history)
        assert await thread.messages() == history


@pytest.mark.parametrize("model", ["second", None])
@pytest.mark.parametrize("asked", [True, False])
async def test_another_model_gets_a_local_summary_and_never_the_item(endpoint, asked, model, caplog):
    async with restarted(endpoint) as thread:
        await thread.append([REQUEST, *step(endpoint, "a", "fine")])
        await (thread.compact("remote") if asked else compact_unasked(endpoint, thread))
    async with restarted(endpoint, model) as thread:
        window = checked(endpoint, await thread.messages())
        assert [part in window for part in ("sealed+", "[Rethread hint]", REQUEST["content"])] == [False, True, True]
        assert "compacted by first at 127.0.0.1" in caplog.text
        if model:
            await thread.append(step(endpoint, "c", "last"))
            assert (await thread.compact("remote")).strategy == "remote"
            assert "sealed+" not in json.dumps(endpoint.compactions[-1])


async def test_remote_compaction_needs_a_provider():
    async with restarted(Claude(), None) as thread:
        await thread.append([REQUEST])
        with pytest.raises(RethreadError, match=r"provider=Provider\(client, model\)"):
            await thread.compact("remote")
    with pytest.raises(RethreadError, match="takes a client"):
        Provider("gpt", "gpt")


async def test_a_compaction_reaches_a_synced_machine_and_forgetting_takes_it_from_both(endpoint, tmp_path):
    def is_on_disk(machine):
        return any(b"sealed+" in file.read_bytes() for file in machine.folder.glob("rethread.db*"))

    provider = Provider(client_of(endpoint), "first")
    async with joined_machines(tmp_path, 2) as (_, here, there):
        await there.say("So that the ids differ.", thread="other")
        ours, theirs = (Rethread(machine.service).thread("t", provider=provider) for machine in (here, there))
        await ours.append([SYSTEM, REQUEST, *step(endpoint, "a", "lives at 12 Elm Row")])
        window = (await ours.compact("remote")).messages
        for machine in (here, there):
            await machine.sync()
        assert (await theirs.messages())[:-1] == window[:-1]
        assert is_on_disk(there)
        await here.forget(items=((await ours.search("Elm Row", role="tool")).hits[0].id,))
        for machine, thread in ((here, ours), (there, theirs)):
            await machine.sync()
            assert "sealed+" not in checked(endpoint, await thread.messages())
            assert not is_on_disk(machine)
