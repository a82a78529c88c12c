import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.replay import scratch_service
from benchmarks.revival import hint_after
from rethread.api import Rethread
from rethread.compaction.text import byte_length, shorten_around
from tests.agents import connect

RULES = ["Never touch the public API.", "Ask me before you push.", "Scrap the coupon feature.", "以后都用中文回复。"]
PROSE = "The report covers orders from the northern warehouse and groups them by week. "


def chatter(count):
    """Each has a doubtful cue."""
    return [f"Remove the unused import in module number {number}." for number in range(count)]


@pytest.mark.parametrize("crowded", [False, True])
async def test_clear_pins_outlast_three_windows_of_chatter(crowded):
    async with scratch_service() as service:
        hint = await hint_after(Rethread(service).thread("t"), RULES, chatter(150), crowded=crowded)
    assert [rule for rule in RULES if rule not in hint] == []


async def test_an_old_doubtful_pin_stays_while_bytes_remain():
    async with connect(thread="t") as agent:
        for text in ["Start on the shop.", "I prefer small commits.", *chatter(20)]:
            await agent.say(text)
        assert "I prefer small commits." in await agent.thread_hint()


async def test_every_pin_is_shown_or_counted():
    async with connect(thread="t") as agent:
        await agent.feed(*({"role": "user", "content": text} for text in chatter(200)))
        hint = await agent.thread_hint()
    counted = int(re.search(r'\+(\d+) more: list_history\(role="user"\)', hint)[1])
    assert hint.count("Remove the unused import") + counted == 200


@pytest.mark.parametrize("later", [[], ["Now look at how the totals are rounded on receipts."]])
async def test_a_rule_in_the_middle_of_a_long_message_is_shown_once(later):
    async with connect(thread="t") as agent:
        await agent.say("Start on the shop.", "Done.", f"{PROSE * 30}Never touch the public API. {PROSE * 30}", "OK.")
        await agent.write_note(path="checkpoint.md", text=PROSE * 100)
        for text in later:
            await agent.say(text)
        for most in (4000, 1500):
            assert (await agent.thread_hint(max_bytes=most)).count("Never touch the public API.") == 1


async def test_a_short_pinned_request_is_shown_once_and_a_repeated_rule_too():
    async with connect(thread="t") as agent:
        await agent.say("Start.", "OK.", RULES[0], "OK.", RULES[0], "OK.", PROSE, "OK.", RULES[1])
        hint = await agent.thread_hint()
    assert (hint.count(RULES[0]), hint.count(RULES[1])) == (1, 1)


async def test_a_bare_reversal_points_at_the_request_before_it():
    async with connect(thread="t") as agent:
        _, _, request, _, _ = await agent.say("Start.", "OK.", "Add a wish list.", "OK.", "Scrap that.")
        await agent.say(PROSE)
        assert f'(about #{request}?) "Scrap that."' in await agent.thread_hint()


async def test_a_doubtful_reversal_flags_only_the_request_that_it_plainly_names():
    async with connect(thread="t") as agent:
        banner, _, totals, _ = await agent.say("Add a cookie consent banner.", "OK.", "Fix the totals.", "OK.")
        await agent.say("Remove the unused import.", "OK.", "Get rid of the cookie consent banner.")
        assert "reversed" in await agent.read_history(id=banner)
        assert "reversed" not in await agent.read_history(id=totals) + await agent.thread_hint()


async def test_an_event_that_cites_a_pin_takes_its_place():
    async with connect(thread="t") as agent:
        _, _, rule, _, _ = await agent.say("Start.", "OK.", RULES[0], "OK.", PROSE)
        await agent.record_decision(kind="update_constraint", target="stable interface", source=f"#{rule}")
        assert RULES[0] not in await agent.thread_hint()


async def test_a_secret_in_a_pinned_message_reaches_neither_the_hint_nor_the_store(home):
    secret = "ghp_" + "k3Jq9ZxP2mWv7LsT4bYc8RdN1fHg6AeU5oXi"
    async with connect(thread="t") as agent:
        await agent.say("Start.", "OK.", f"Always use the token {secret} for releases.", "OK.", PROSE)
        hint = await agent.thread_hint()
    assert "Always use the token" in hint
    assert secret not in hint
    assert not any(secret.encode() in path.read_bytes() for path in (home / "store").glob("rethread.db*"))


@given(st.text(max_size=200), st.text(min_size=1, max_size=30), st.text(max_size=200), st.integers(0, 500))
def test_a_shortened_text_fits_and_keeps_its_cue_if_that_fits(before, cue, after, limit):
    shortened = shorten_around(before + cue + after, limit, [cue], tail_share=0.3)
    assert byte_length(shortened) <= limit
    assert cue in shortened or limit < byte_length(cue) + 6
