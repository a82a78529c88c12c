import asyncio
import json
import sys
import threading

import pytest
import zstandard

from rethread.api import Rethread
from rethread.clients.reading.jsonl import MAX_LINE_BYTES
from rethread.storage.packing import MAX_ITEM_BYTES
from rethread.storage.redaction import redact
from tests.agents import connect, hit_ids, rethread
from tests.clients.imported import imported
from tests.faults.trials.limits import PAST, called, cap_resources, nested
from tests.faults.trials.processes import try_limits
from tests.transcripts import ClaudeSession, CodexRollout

KEY = "ghp_" + "aB3" * 12


def test_input_past_each_limit_is_refused_within_the_caps(tmp_path):
    assert [name for name, _ in try_limits(tmp_path, "past", PAST)] == list(PAST)


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_a_line_past_the_limit_is_counted_and_costs_no_other_within_the_caps(home):
    rollout = CodexRollout(home)
    rollout.user("Paint the hangar.")
    header, rest = rollout.path.read_bytes().split(b"\n", 1)
    with zstandard.open(packed := home / "rollout.jsonl.zst", "wb") as file:
        for part in (header + b"\n", *[b"a" * 1_000_000] * (MAX_LINE_BYTES // 1_000_000 + 50), b"\n" + rest):
            file.write(part)
    done = rethread("import", packed, preexec_fn=cap_resources)
    assert "Could not read 1 record" in done.stderr and "1 new item" in done.stdout


async def test_a_transcripts_item_past_the_limit_is_cut_but_not_through_a_secret(home):
    session = ClaudeSession(home)
    session.tool("Bash", {}, "." * (MAX_ITEM_BYTES - 22) + KEY + "." * 200_000)
    [text] = (await imported(session.path)).texts(kind="result")
    assert text.endswith("size limit]") and "[redacted" in text[-100:] and "ghp_" not in text[-100:]


@pytest.mark.parametrize("place", [0, 65_530, 200_000, 393_210, 500_000])
def test_a_secret_amid_endless_repetition_is_found(place):
    filler = "token " * 90_000
    assert redact(f"{filler[:place]} {KEY} {filler[place:]}")[1] == 1


def test_every_repetition_of_a_secret_is_found():
    assert redact(f"{'token ' * 20}{KEY}\n" * 3000)[1] == 3000


async def test_other_calls_are_answered_while_a_batch_is_being_redacted():
    entered, released = threading.Event(), threading.Event()

    class SlowText(str):
        def __getitem__(self, part):
            entered.set()
            assert released.wait(10)
            return str(self)[part]

    async with Rethread.open() as library:
        slow = asyncio.create_task(library.thread("a").append([{"role": "tool", "content": SlowText("long " * 9000)}]))
        await asyncio.to_thread(entered.wait, 10)
        assert "Saved" in await library.thread("b").call_tool("write_note", {"path": "a", "text": "b"})
        assert not slow.done()
        released.set()
        await slow


@pytest.mark.parametrize("depth", [99, 400, 900])
async def test_deeply_nested_arguments_in_a_transcript_are_kept_and_stop_nothing(home, depth):
    session = ClaudeSession(home)
    session.call("TodoWrite", {"todos": [], "word": "zeppelin", "nest": "?"})
    text = session.path.read_text(encoding="utf-8").replace('"?"', "[" * depth + "]" * depth)
    session.path.write_text(text, encoding="utf-8")
    session.user("Carry on.")
    stored = await imported(session.path)
    assert stored.texts("user") == ["Carry on."]
    assert len(stored.items) == 2 or (depth == 900 and stored.report.unreadable)
    async with connect(thread=session.name) as agent:
        assert "Carry on." in await agent.thread_hint()
        assert len(hit_ids(await agent.search_history(query="zeppelin"))) == len(stored.items) - 1


async def test_odd_values_in_a_calls_arguments_are_stored_and_found():
    odd = {"big": 10**40, "half": "zeppelin \ud83d", "\udc00": float("nan"), "nest": nested(150)}
    async with Rethread.open() as library:
        thread = library.thread("t")
        await thread.append(called(odd)[1]["messages"])
        assert hit_ids(await thread.call_tool("search_history", {"query": str(10**40), "exact": True})) == [1]
        reply = await thread.call_tool("search_history", json.dumps({"query": "zeppelin \ud83d", "tool": "\ud83d"}))
        assert reply.encode().startswith(b"No match")
        assert (await thread.call_tool("read_note", "[" * 100_000)).startswith("Error:")
