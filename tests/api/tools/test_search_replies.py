from tests.agents import connect, hit_ids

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
