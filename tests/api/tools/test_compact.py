import asyncio
import json
import random
import re

import pytest

from rethread.api import Rethread, RethreadError
from rethread.compaction.tokens import estimate_tokens
from tests.agents import connect, hit_ids, parse_call, tool_use
from tests.fake_endpoints import Fault, fake_endpoint
from tests.vocabulary import install_vocabulary


def user(text):
    return {"role": "user", "content": text}


async def window_of(agent):
    return int(re.search(r"window (\d+)", await agent.thread_hint())[1])


async def test_one_reminder_and_one_last_call_come_in_each_window():
    async with connect(thread="t") as agent:
        for _ in range(2):
            replies = [
                await agent.append_history(messages=[user("x")], used_tokens=used, context_window=100_000)
                for used in (83_855, 83_856, 89_999, 90_000, 99_000)
            ]
            assert ["[Rethread]" in reply for reply in replies] == [False, True, False, True, False]
            assert "6,144 tokens are left" in replies[1]
            assert "call compact" in replies[3]
            await agent.compact(strategy="reset")


@pytest.mark.parametrize(("scope", "limit"), [("total", "90,000"), ("body_after_prefix", "93,000")])
async def test_the_scope_decides_whether_the_prefix_counts(monkeypatch, scope, limit):
    monkeypatch.setenv("RETHREAD_BUDGET_SCOPE", scope)
    async with connect(thread="t") as agent:
        await agent.feed({"role": "system", "content": "s" * 4 * 2996}, user("x"), context_window=100_000)
        assert f"compaction at {limit}" in await agent.context_status()


async def test_used_is_the_reported_total_plus_a_count_of_what_followed(home):
    async with connect(thread="t") as agent:
        await agent.feed(user("x"), used_tokens=1000)
        await agent.feed(user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]))
        status = await agent.context_status()
        assert "2,848 tokens used" in status
        assert "bytes / 4" in status
    install_vocabulary(home / "store")
    async with connect(thread="u") as agent:
        await agent.say("hello world", "<|endoftext|>" + " " * 1_100_000)
        assert "tiktoken" in await agent.context_status()


async def test_auto_resets_on_a_fresh_checkpoint_and_summarises_on_a_stale_one():
    async with connect(thread="t") as agent:
        await agent.say("work " * 900)
        await agent.write_note(path="checkpoint.md", text="fresh")
        await agent.say("work " * 200)
        assert "[Rethread summary]" not in await agent.compact()
        await agent.write_note(path="checkpoint.md", text="early")
        await agent.say("work " * 900)
        assert "[Rethread recap]" in await agent.compact()


async def test_repeating_compact_opens_no_second_window_even_at_once():
    async with connect(thread="t") as agent:
        await agent.say("Do the thing.")
        first, second = await asyncio.gather(*(agent.compact(strategy="summary", note="n") for _ in range(2)))
        assert first == second == await agent.compact(strategy="summary", note="n")
        assert await window_of(agent) == 2
        await agent.say("More.")
        await agent.compact()
        assert await window_of(agent) == 3


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"summary": "long " * 9000, "note": "n"}, "Shorten it"),
        ({"summary": " "}, "is empty"),
        ({"summary": "s", "strategy": "reset"}, "cannot go with"),
        ({"strategy": "reset", "note": "x" * 1_000_001}, "at most 1,000,000"),
    ],
)
async def test_a_refused_compaction_changes_nothing(arguments, advice):
    async with connect(thread="t") as agent:
        await agent.feed(user("Go."), context_window=8000)
        before = await agent.thread_hint()
        assert advice in await agent.refused("compact", **arguments)
        assert await agent.thread_hint() == before


async def test_a_summary_keeps_the_newest_user_messages_and_stands_below_the_ledger(monkeypatch):
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP_TOKENS", "500")
    async with connect(thread="t") as agent:
        await agent.feed({"role": "system", "content": "You are a careful agent, v2."})
        await agent.say("too old", "a", "HEAD" + "x" * 9000 + "TAIL", "b", "Add the exporter.")
        await agent.feed(
            {"role": "system", "content": "You are a careful agent, v2."}, {"role": "developer", "content": "Use tabs."}
        )
        await agent.record_decision(kind="cancel_goal", target="exporter")
        await agent.compact(summary="An earlier summary.")
        await agent.say("newest")
        system, developer, hint, cut, cancelled, newest, summary = json.loads(
            await agent.compact(summary="Pending: the exporter", format="messages")
        )
    assert (system["content"], developer["role"]) == ("You are a careful agent, v2.", "developer")
    assert "CANCELLED" in hint["content"]
    assert re.fullmatch(r"HEADx+\n\[.*read_history\(id=4, offset=\d+.*\]\nx+TAIL", cut["content"])
    assert cancelled["content"].startswith("Add the exporter.\n['exporter' was CANCELLED")
    assert newest == user("newest")
    assert "Pending: the exporter ['exporter' was CANCELLED" in summary["content"]


async def test_text_keeps_to_the_cap_and_points_to_the_rest_without_ending_another_window():
    async with connect(thread="t") as agent:
        await agent.say(*(f"turn {number} " + "word " * 300 for number in range(40)))
        text = await agent.compact(strategy="summary")
        assert len(text.encode()) <= 10_000
        tool, arguments = parse_call(re.search(r"left out. See: (.*)\]", text)[1])
        assert len(json.loads(await agent.compact(format="messages"))) == 22
        await agent.feed({"role": "assistant", "content": "I will fetch the rest."})
        assert "turn 0 " in await agent.call(tool, **arguments)
        assert await window_of(agent) == 2


def exchange(api, chance, number):
    calls = [
        (f"c{number}_{n}", {"n": "a" * chance.choice([1, 900])}, "out " * chance.choice([1, 300, 20_000]))
        for n in range(chance.randrange(1, 4))
    ]
    answered = calls[: chance.choice([len(calls), len(calls), 1])]
    if api == "anthropic":
        uses = [{"type": "tool_use", "id": id_, "name": "sh", "input": given} for id_, given, _ in calls]
        results = [{"type": "tool_result", "tool_use_id": id_, "content": out} for id_, _, out in answered]
        return [{"role": "assistant", "content": [{"type": "text", "text": "Running."}, *uses]}, user(results)]
    pairs = [tool_use(id_, "sh", given, out) for id_, given, out in calls]
    asked = {"role": "assistant", "content": "Running.", "tool_calls": [pair[0]["tool_calls"][0] for pair in pairs]}
    return [asked, *(pair[1] for pair in pairs[: len(answered)])]


def assert_each_call_is_followed_by_its_result(messages):
    waiting = []
    for message in messages:
        blocks = message["content"] if isinstance(message["content"], list) else []
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        answers += [message["tool_call_id"]] if message["role"] == "tool" else []
        assert answers == waiting[: len(answers)]
        assert answers or not waiting
        waiting = waiting[len(answers) :]
        waiting += [call["id"] for call in message.get("tool_calls", [])]
        waiting += [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert waiting == []


@pytest.mark.parametrize("api", ["openai", "anthropic"])
@pytest.mark.parametrize("keep", ["tail", "user"])
async def test_the_new_window_always_fits_and_never_parts_a_call_from_its_result(monkeypatch, api, keep):
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP", keep)
    chance, calls_kept = random.Random(api), 0
    async with Rethread.open() as rethread:
        for size in (1000, 2500, 8000, 30_000, 200_000):
            thread = rethread.thread(f"t{size}", context_window=size)
            for number in range(12):
                said = [user("请继续 " * chance.choice([1, 3000]))] * (number == 0 or chance.random() < 0.4)
                await thread.append(said + exchange(api, chance, number))
                if number % 3 == 2:
                    window = await thread.compact("summary")
                    assert_each_call_is_followed_by_its_result(window.messages)
                    assert estimate_tokens(json.dumps(window.messages, ensure_ascii=False)) < 0.9 * size
                    assert (await thread.budget()).stage == "room"
                    calls_kept += "Running." in json.dumps(window.messages[2:]) and keep == "tail"
    assert calls_kept > 8 or keep == "user"


async def test_tail_keeps_whole_exchanges_after_the_summary(monkeypatch):
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP", "tail")
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP_TOKENS", "300")
    last = [user("Second."), *tool_use("c", "sh", {"cmd": "ls"}, "a.txt")]
    async with Rethread.open() as rethread:
        thread = rethread.thread("t")
        await thread.append([user("First. " * 300), {"role": "assistant", "content": "Done."}, *last])
        _, summary, *kept = (await thread.compact(summary="So far.")).messages
    assert "So far." in summary["content"]
    assert kept == last


async def test_a_system_prompt_that_leaves_no_room_is_refused():
    async with Rethread.open() as rethread:
        thread = rethread.thread("t", context_window=1000)
        await thread.append([{"role": "system", "content": "rule " * 900}, user("Go.")])
        with pytest.raises(RethreadError, match="no room"):
            await thread.compact("reset")


def use_endpoint(monkeypatch, endpoint):
    settings = endpoint.settings()
    for key in ("api", "url", "model", "backoff"):
        monkeypatch.setenv(f"RETHREAD_SUMMARISER_{key.upper()}", str(getattr(settings, key)))


async def test_after_a_reset_the_endpoint_is_told_what_the_last_summary_does_not_know(monkeypatch):
    with fake_endpoint("openai", replies=["Second summary."]) as endpoint:
        use_endpoint(monkeypatch, endpoint)
        async with connect(thread="t") as agent:
            for ending in ({"summary": "Pending: the migration."}, {"note": "The migration is done."}, {}):
                await agent.say("Go on.", "I will.")
                await agent.compact(**ending)
    assert re.search("(?s)Pending: the migration.*not shown.*The migration is done", str(endpoint.prompts[0]))


async def test_a_window_that_is_made_larger_has_its_warnings_again():
    async with connect(thread="t") as agent:
        for size in (10_000, 200_000):
            full = {"messages": [user("Go on.")], "context_window": size, "used_tokens": size * 91 // 100}
            assert "about to end" in await agent.append_history(**full)


async def test_the_endpoint_gets_this_window_and_the_last_summary_and_progress_is_reported(monkeypatch):
    steps = []

    async def on_progress(done, total, message):
        steps.append(message)

    with fake_endpoint("openai", replies=["First summary.", "Second summary."]) as endpoint:
        use_endpoint(monkeypatch, endpoint)
        async with connect(thread="t") as agent:
            await agent.say("about aardvarks")
            await agent.client.call_tool("compact", {"thread": "t"}, progress_callback=on_progress)
            await agent.say("about bison")
            assert "Second summary." in await agent.compact()
            assert len(hit_ids(await agent.search_history(query="First summary.", exact=True))) == 1
    second = str(endpoint.prompts[1])
    assert ("bison" in second, "First summary." in second, "aardvarks" in second) == (True, True, False)
    assert steps


@pytest.mark.parametrize("reply", [Fault(500), ""])
async def test_an_endpoint_that_is_down_or_says_nothing_gives_the_recap_and_says_so(monkeypatch, reply):
    with fake_endpoint("openai", replies=[reply] * 9) as endpoint:
        use_endpoint(monkeypatch, endpoint)
        async with connect(thread="t") as agent:
            await agent.say("about aardvarks")
            text = await agent.compact()
    assert "The summariser failed" in text
    assert "[Rethread recap]" in text


async def test_a_new_summary_is_kept_though_nothing_happened_since_the_last_compaction():
    async with connect(thread="t") as agent:
        await agent.say("Find the port.")
        await agent.compact(strategy="reset")
        for _ in range(2):
            assert "It is 8817." in await agent.compact(summary="It is 8817.")
        assert await window_of(agent) == 3


@pytest.mark.parametrize(("tool", "window"), [("read_history", 3), ("compact", 2)])
async def test_a_window_that_recovery_reads_have_filled_can_be_ended(tool, window):
    async with connect(thread="t") as agent:
        await agent.say("Find the port.")
        await agent.compact(strategy="reset")
        await agent.feed(*tool_use("c", tool, {}, "word " * 4000))
        await agent.compact(strategy="reset")
        assert await window_of(agent) == window


async def test_the_next_window_loses_no_instruction_but_one_that_was_restated():
    def system(text):
        return {"role": "system", "content": text}

    manual = "Answer briefly, and check each claim against the code. " * 12
    rules = [system("Never touch the billing API."), system("A message with [Rethread hint] is your memory.")]
    latest = [system("Never touch the orders API."), system(f"{manual}It is Tuesday."), system(f"{manual}In French.")]
    async with connect(thread="t") as agent:
        await agent.feed(system(f"{manual}It is Monday."), *rules, user("Go."), *latest, user("Go on."))
        assert json.loads(await agent.compact(strategy="reset", format="messages"))[:-1] == [*rules, *latest]


async def test_a_continuation_keeps_calls_in_the_shape_in_which_its_parent_was_fed(monkeypatch):
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP", "tail")
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "ls", "input": {}}]}
    result = user([{"type": "tool_result", "tool_use_id": "c", "content": "src"}])
    async with connect(thread="t") as agent:
        await agent.given(thread="old").feed(user("Look around."), call, result)
        await agent.thread_hint(continue_from="old")
        assert json.loads(await agent.compact(summary="Looked.", format="messages"))[-2:] == [call, result]


async def test_a_digest_never_outranks_what_it_quotes():
    async with connect(thread="t") as agent:
        [request] = await agent.say("The zeppelin is late. " + "Here is some more of the story. " * 300)
        await agent.compact(strategy="summary")
        assert hit_ids(await agent.search_history(query="zeppelin"))[0] == request


async def test_a_blank_note_leaves_a_chats_checkpoint_as_it_was():
    async with connect("claude-ai") as agent:
        chat = agent.given(thread=re.search(r'thread="(.*?)"', await agent.compact(note="Oslo on the 4th"))[1])
        assert "Nothing was saved" in await chat.compact(note=" ")
        assert "Oslo on the 4th" in await chat.thread_hint()
