import base64
import random
import re

import pytest

from rethread.storage.packing import MAX_ITEM_BYTES
from tests.agents import connect, hit_ids, parse_call, tool_use
from tests.api.tools.test_notes import ALPHABETS, body_of

PICTURE = base64.b64encode(bytes(range(256)) * 40).decode()


@pytest.mark.parametrize("seed", range(12))
async def test_paging_an_item_returns_every_character_once(seed):
    chance = random.Random(seed)
    text = "".join(chance.choices(ALPHABETS[seed % len(ALPHABETS)], k=chance.randrange(1, 9000)))
    cap, limit = chance.randrange(1000, 3000), chance.choice([None, 700])
    async with connect(thread="t") as agent:
        [item] = await agent.say(text)
        pages = await agent.pages("read_history", id=item, max_bytes=cap, limit=limit)
    assert "".join(map(body_of, pages)) == text
    assert max(len(page.encode()) for page in pages) <= cap


async def test_a_20_megabyte_item_is_kept_whole_and_one_past_the_limit_is_refused():
    text = "filler line\n" * 1_700_000 + "the very end"
    async with connect(thread="t") as agent:
        [item] = await agent.feed({"role": "tool", "content": text})
        assert body_of(await agent.read_history(id=item, offset=len(text) - 12)) == "the very end"
        assert 39_000 < len(await agent.read_history(id=item, max_bytes=10**6)) <= 40_000
        too_long = [{"role": "user", "content": "x" * (MAX_ITEM_BYTES + 1)}]
        assert "Split it" in await agent.refused("append_history", messages=too_long)


async def test_a_range_stays_in_its_thread_and_its_marker_reads_what_was_cut():
    long = "".join(f"{number:06}|" for number in range(5000))
    async with connect(thread="t") as agent:
        first, _ = await agent.say("question", long)
        await agent.given(thread="other").say("intruder")
        [last] = await agent.say("thanks")
        reply = await agent.read_history(id=first, to_id=last)
        assert "intruder" not in reply
        assert len(hit_ids(reply)) == 3
        head, call, tail = re.search(r"\n(000000.*)\n\[….*cut: (.*) …\]\n(.*)", reply).groups()
        tool, arguments = parse_call(call)
        assert head + body_of(await agent.call(tool, **arguments, max_bytes=40_000)) + tail == long


async def test_a_long_range_and_a_long_listing_continue_without_gaps():
    async with connect(thread="t") as agent:
        ids = await agent.say(*(f"message {number} " * (number % 90 + 1) for number in range(450)))
        pages = await agent.pages("read_history", id=ids[0], to_id=ids[-1] + 5)
        assert hit_ids("\n".join(pages)) == ids
        assert max(map(len, pages)) <= 10_000
        assert hit_ids("\n".join(await agent.pages("list_history", window=1, limit=200))) == ids
        newest_first = await agent.pages("list_history", role="user", recent_first=True)
        assert hit_ids("\n".join(newest_first)) == ids[::2][::-1]
        assert hit_ids(await agent.read_history(id=ids[1], around=2)) == ids[:4]


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("read_history", {"id": 99}, "search_history"),
        ("read_history", {"id": 2, "to_id": 1}, "Swap"),
        ("read_history", {"id": 1, "offset": 99}, "smaller"),
        ("read_history", {"id": 1, "to_id": 2, "around": 1}, "one of"),
        ("list_history", {"thread": "nobody"}, 'thread="t"'),
        ("search_history", {"query": "a", "thread": "nobody"}, 'thread="t"'),
        ("list_history", {"window": 5}, "windows 1 to 1"),
        ("list_history", {"window": 1, "cursor": "zz"}, "cursor"),
        ("search_history", {"query": "a", "since": "today", "until": "2020-01-01"}, "Swap"),
    ],
)
async def test_a_bad_read_says_what_to_do(tool, arguments, advice):
    async with connect(thread="t") as agent:
        await agent.say("a", "b")
        assert advice in await agent.refused(tool, **arguments)


SAME_EXCHANGE = {
    "openai": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "look"},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
            ],
        },
        *tool_use("c1", "grep", {"pattern": 'say "hi"\nnow'}, "found it"),
    ],
    "responses": [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "look"},
                {"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}"},
            ],
        },
        {"type": "function_call", "call_id": "c1", "name": "grep", "arguments": '{"pattern": "say \\"hi\\"\\nnow"}'},
        {"type": "function_call_output", "call_id": "c1", "output": "found it"},
    ],
    "anthropic": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "look"},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}},
            ],
        },
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "grep", "input": {"pattern": 'say "hi"\nnow'}}],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "found it"}]}
            ],
        },
    ],
}


@pytest.mark.parametrize("api", SAME_EXCHANGE)
async def test_each_apis_messages_give_the_same_items(api):
    async with connect(thread="t") as agent:
        for message in SAME_EXCHANGE[api]:
            await agent.feed(message)
        reply = await agent.read_history(id=1, to_id=9)
    assert re.sub(r", 2.*, window 1", "", reply).splitlines() == [
        "#1 user",
        "look",
        "[image: image/png, 11 KB]",
        "#2 assistant call grep",
        'pattern: say "hi"',
        "now",
        "#3 tool result grep",
        "found it",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        {"content": "x"},
        {"role": "wizard", "content": "x"},
        {"role": "user"},
        {"role": "user", "content": None},
        {"role": "user", "content": 5},
        {"role": "user", "content": [5]},
        {"role": "assistant", "tool_calls": [{"id": "c"}]},
        {"role": "assistant", "tool_calls": "ls"},
        {"role": "assistant", "content": [{"type": "tool_use"}]},
        "hello",
    ],
)
async def test_one_malformed_message_is_named_and_none_of_its_batch_is_stored(bad):
    async with connect(thread="t") as agent:
        await agent.say("first")
        refusal = await agent.refused("append_history", messages=[{"role": "user", "content": "good"}, bad])
        assert "[1]" in refusal
        assert await agent.say("next") == [2]


async def test_a_repeated_key_gives_the_same_ids_and_never_drops_other_messages():
    message = {"role": "user", "content": "once"}
    async with connect(thread="t") as agent:
        ids = await agent.feed(message, message, key="turn-1")
        assert await agent.feed(message, message, key="turn-1") == ids
        assert "its own key" in await agent.refused("append_history", messages=[message], key="turn-1")
        assert await agent.given(thread="other").feed(message, key="turn-1") == [3]


async def test_our_own_replies_never_outrank_the_original():
    async with connect(thread="t") as agent:
        *_, original = await agent.feed(*tool_use("c", "cat", {}, "noise " * 300 + "the vault code is pelican"))
        for number in range(20):
            reply = await agent.search_history(query="vault code pelican")
            assert hit_ids(reply)[0] == original
            await agent.feed(
                *tool_use(f"s{number}", "mcp__notes__search_history", {"query": "vault code pelican"}, reply)
            )
        assert hit_ids(await agent.search_history(query="pelican", exact=True, recent_first=True))[0] == original


async def test_a_search_that_finds_nothing_here_says_that_the_project_has_matches():
    async with connect() as agent:
        await agent.given(thread="old").say("the marmot cluster")
        await agent.given(thread="new").say("hello")
        assert 'scope="project"' in await agent.search_history(query="marmot", thread="new")
        assert 'thread "old"' in await agent.search_history(query="marmot", thread="new", scope="project")


@pytest.mark.parametrize(
    ("tool", "is_ours"),
    [
        ("read_note", True),
        ("mcp__notes__read_note", True),
        ("mcp__plugin_rethread_rethread__read_note", True),
        ("rethread_read_note", True),
        ("mcp__chrome__search_history", False),
        ("mcp__wiki__read_note", False),
        ("mcp__apple-notes__read_note", False),
        ("mcp__db__compact", False),
    ],
)
async def test_another_servers_tool_of_the_same_name_is_not_taken_for_ours(tool, is_ours):
    async with connect(thread="t") as agent:
        await agent.feed(*tool_use("c", tool, {}, "the wombat schedule"))
        assert hit_ids(await agent.search_history(query="wombat")) == ([] if is_ours else [2])


@pytest.mark.parametrize("letter", ["n", "<", "😀"])
@pytest.mark.parametrize("max_bytes", [1000, 1700])
async def test_long_names_paths_and_queries_never_take_a_reply_past_its_cap(letter, max_bytes):
    name = letter * (200 // len(letter.encode()))
    query = " ".join(f"term{number}" for number in range(110))
    async with connect(thread=name, max_bytes=max_bytes) as agent:
        parent = agent.given(thread=f"p{name[1:]}")
        first, *_, last = await parent.say(*(f"{query} {number}" * 3 for number in range(6)))
        await parent.write_note(path=name, text=query * 5)
        await parent.record_decision(kind="cancel_goal", target=query[:119])
        for tool, arguments in [
            ("search_history", {"query": query}),
            ("read_note", {"path": name}),
            ("thread_hint", {"continue_from": f"p{name[1:]}"}),
            ("search_history", {"query": query}),
            ("search_history", {"query": query, "exact": True}),
            ("search_history", {"query": query.replace("term", "turm") + " term1"}),
            ("read_note", {"path": name}),
            ("read_history", {"id": first}),
            ("read_history", {"id": first, "to_id": last}),
            ("list_history", {}),
            ("list_history", {"role": "user"}),
            ("compact", {"note": query}),
        ]:
            reply = await agent.call(tool, **arguments)
            assert len(reply.encode()) <= max_bytes
            if enough := re.search(r"Repeat the call with max_bytes=(\d+)", reply):
                await getattr(agent, tool)(**arguments, max_bytes=int(enough[1]))


async def test_a_query_too_long_to_repeat_still_pages_through_every_hit():
    query = " ".join(f"term{number}" for number in range(110))
    async with connect(thread="t", max_bytes=1000) as agent:
        ids = await agent.say(*(f"{query} {number}" for number in range(6)))
        pages = [await agent.search_history(query=query)]
        while rest := re.search(r"Continue: (.*), adding this call's query\]", pages[-1]):
            pages.append(await agent.search_history(query=query, **parse_call(rest[1])[1]))
        assert sorted(hit_ids("\n".join(pages))) == ids


async def test_our_replies_are_known_by_their_form_whatever_the_server_is_called():
    async with connect(thread="t") as agent:
        [original] = await agent.say("the wombat ledger")
        for reply in (await agent.read_history(id=original), await agent.list_history(role="user")):
            await agent.feed(*tool_use("c", "mcp__memory__read_history", {}, reply))
        assert hit_ids(await agent.search_history(query="wombat")) == [original]


@pytest.mark.parametrize(
    "message",
    [
        {"type": "mcp_call", "id": "m", "name": "look", "arguments": '{"q": 1}', "output": "walrus"},
        {"type": "code_interpreter_call", "id": "c", "code": "print(1)", "outputs": [{"logs": "walrus"}]},
        {"type": "file_search_call", "id": "f", "queries": ["q"], "results": [{"text": "walrus"}]},
        {"type": "apply_patch_call", "call_id": "p", "operation": {"diff": "+walrus"}},
        {"role": "tool", "content": {"type": "ticket", "text": "Printer jam", "id": "walrus"}},
        {"role": "tool", "content": [{"type": "file", "name": "walrus.py", "sha": "9fceb02", "url": "/a"}]},
        {"role": "tool", "content": {"type": "document", "title": "walrus"}},
    ],
)
async def test_data_is_kept_wherever_a_message_holds_it(message):
    async with connect(thread="t") as agent:
        [item] = await agent.feed(message)
        assert "walrus" in await agent.read_history(id=item)
