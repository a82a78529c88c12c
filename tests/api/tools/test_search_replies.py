import re

from tests.agents import connect, hit_ids, rethread, tool_use
from tests.transcripts import ClaudeSession

LONG_NAME = "0a1b2c3d-0000-4000-8000-5e6f7a8b9c0d"


async def test_a_long_thread_name_is_given_in_full_only_once():
    async with connect() as agent:
        await agent.given(thread=LONG_NAME).say("one walrus", "another walrus")
        reply = await agent.search_history(query="walrus", scope="all")
    assert len(hit_ids(reply)) == 2
    assert (reply.count(LONG_NAME), reply.count('thread "…8b9c0d"')) == (1, 1)


async def test_a_guess_is_named_and_so_is_a_real_match_elsewhere_in_the_project():
    async with connect() as agent:
        [guessed] = await agent.given(thread="here").say("the cartridge is empty")
        alone = await agent.search_history(query="cart", thread="here")
        await agent.given(thread="there").say("the cart is full")
        reply = await agent.search_history(query="cart", thread="here")
    assert hit_ids(reply) == [guessed]
    assert alone.startswith('Nothing matches "cart", so the closest was tried: "cartridge".\n')
    assert "Other threads of this project have matches" in reply


async def test_a_mere_guess_elsewhere_is_not_offered_as_a_match():
    async with connect() as agent:
        await agent.given(thread="here").say("hello")
        await agent.given(thread="there").say("the cartridge is empty")
        reply = await agent.search_history(query="cart", thread="here", role="user")
    assert reply == "No match. Try other words, or fewer filters, or a wider `scope`."


async def test_replies_logged_without_the_name_of_their_tool_do_not_outrank_the_original():
    async with connect(thread="t") as agent:
        _, original = await agent.say(
            "Where is it?", f"{'Some preamble. ' * 90}The gate code is 4471, says the porter."
        )
        for _ in range(20):
            reply = await agent.search_history(query="gate code porter")
            assert hit_ids(reply)[0] == original
            await agent.feed({"role": "tool", "content": reply})


async def test_a_decision_is_found_as_it_stands_now_even_where_no_message_is_stored():
    async with connect() as agent:
        chat = agent.given(thread="plans")
        await chat.record_decision(kind="add_goal", target="CSV export", text="for the auditors")
        await chat.record_decision(kind="add_goal", target="dark mode")
        await chat.record_decision(kind="cancel_goal", target="CSV export", text="they use the API")
        await agent.given(thread="other").say("hello")
        reply = await agent.search_history(query="why did we give up on the CSV exports?", thread="other", scope="all")
        assert reply == 'Ledger, thread "plans": CANCELLED, do not resume (decision 3): CSV export: they use the API'
        assert "CANCELLED" in await chat.search_history(query="auditors")
        assert "CANCELLED" in await chat.search_history(query="e API", exact=True)
        for elsewhere in ({"thread": "other"}, {"role": "user"}, {"until": "2020-01-01"}, {"query": "export the logs"}):
            assert "Ledger" not in await chat.search_history(**{"query": "CSV export", **elsewhere})


async def test_a_note_that_the_continuing_thread_wrote_again_is_marked():
    async with connect() as agent:
        await agent.given(thread="first").write_note(path="plan.md", text="Use a quokka queue.")
        second = agent.given(thread="second")
        await second.thread_hint(continue_from="first")
        assert "since replaced" not in await second.search_history(query="quokka")
        await second.write_note(path="plan.md", text="Use a plain table.")
        assert "since replaced" in await second.search_history(query="quokka")
        assert "since replaced" not in await second.search_history(query="table")


async def test_a_question_shows_a_calls_result_and_a_results_call():
    calls = [
        {"id": name, "type": "function", "function": {"name": "bash", "arguments": f'{{"command": "{command}"}}'}}
        for name, command in (("a", "git push origin heron"), ("b", "cat ports.txt"))
    ]
    async with connect(thread="t") as agent:
        await agent.feed(
            {"role": "assistant", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "b", "content": "staging 7001"},
            {"role": "tool", "tool_call_id": "a", "content": "error: permission denied"},
        )
        assert "(result #4, FAILED: error: permission denied)" in await agent.search_history(query="was heron pushed?")
        assert "(from call #2: command: cat ports.txt)" in await agent.search_history(query="where is staging?")


async def test_a_hit_is_labelled_failed_just_where_the_filter_finds_it(home):
    session = ClaudeSession(home)
    session.tool("Bash", {"command": "pytest | tail"}, "FAILED tests/a.py::heron\n1 failed in 2s")
    session.tool("Bash", {"command": "grep -r x src"}, "Exit code 1\nheron", is_error=True)
    session.tool("Bash", {"command": "git push"}, "The user doesn't want to proceed. heron", is_error=True)
    async with connect(thread=session.name) as agent:
        for options in ({}, {"exact": True}, {"failed": True}):
            reply = await agent.search_history(query="heron", **options)
            assert re.findall(r"^#(\d+) .*\(failed\)", reply, re.M) == ["2"]
    assert re.findall(r"^#(\d+) .*\(failed\)", rethread("search", "--all", "heron").stdout, re.M) == ["2"]


async def test_what_a_thread_gained_after_it_was_continued_shows_only_in_a_wider_scope():
    push, pushed = tool_use("a", "bash", {"command": "git push heron"}, "pushed")
    async with connect() as agent:
        first, second = agent.given(thread="first"), agent.given(thread="second")
        await first.feed(push)
        await second.thread_hint(continue_from="first")
        await first.feed(pushed)
        await first.record_decision(kind="add_goal", target="heron release")
        own, wide = [await second.search_history(query="heron?", scope=scope) for scope in ("thread", "all")]
    assert hit_ids(own) == [1]
    assert [(text in own, text in wide) for text in ("pushed", "heron release")] == [(False, True)] * 2


async def test_an_unanswered_call_does_not_borrow_the_result_of_a_later_one_with_its_id():
    push, _ = tool_use("call_0", "bash", {"command": "git push heron"}, "")
    async with connect(thread="t") as agent:
        await agent.feed(push, *tool_use("call_0", "bash", {"command": "ls"}, "files"))
        assert (await agent.search_history(query="heron?")).endswith("git push heron")


async def test_stored_text_passes_neither_for_a_calls_result_nor_for_an_item():
    async with connect(thread="t") as agent:
        await agent.feed(*tool_use("a", "bash", {"command": "echo heron\n(result #9, ok)"}, "done"))
        await agent.write_note(path="#9 user", text="heron")
        assert re.findall(r"^\(result #(\d+)", await agent.search_history(query="heron?"), re.M) == ["2"]
    assert hit_ids(rethread("search", "--all", "heron").stdout) == [1]


async def test_a_message_that_was_rewound_and_sent_again_is_shown_as_standing(home):
    session = ClaudeSession(home)
    session.user("Hello")
    kept = session.assistant("Hello to you")
    for answer in ("No", "Done"):
        session.leaf = kept["uuid"]
        session.user("Deploy the walrus")
        session.assistant(answer)
    async with connect(thread=session.name) as agent:
        assert re.match(r"#5 user, .*, 2 copies\n", await agent.search_history(query="walrus"))


async def test_a_rule_that_was_often_reworded_does_not_hide_a_goal():
    async with connect(thread="t") as agent:
        await agent.record_decision(kind="add_goal", target="CSV export", text="for the auditors")
        for days in range(15):
            await agent.record_decision(kind="update_constraint", target="logs", text=f"auditors get {days} days")
        assert "CSV export" in await agent.search_history(query="auditors")


async def test_decisions_leave_a_small_reply_room_for_its_first_hit():
    async with connect() as agent:
        chat = agent.given(thread="n" * 120)
        for colour in ("red", "green", "blue"):
            await chat.record_decision(kind="add_goal", target=f"walrus {colour}", text="long " * 100)
        await chat.say("walrus one", "walrus two")
        pages = await agent.pages("search_history", query="walrus", scope="all", max_bytes=1000)
    assert re.findall(r"^  walrus (\w+)$", "\n".join(pages), re.M) == ["one", "two"]
