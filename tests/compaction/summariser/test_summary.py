import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.compaction.summariser.settings import SummariserSettings, SummaryFailed
from rethread.compaction.summariser.summary import MOST_BAD_REPLIES, MOST_OVERFLOWS
from rethread.compaction.tokens import estimate_tokens
from tests.compaction.summariser.summarising import ids_in, item, messages, summary_of
from tests.fake_endpoints import SERVERS, SUMMARY, Fault, Say, fake_endpoint

APIS = ["openai", "ollama", "anthropic"]


@pytest.mark.parametrize("api", APIS)
async def test_a_window_that_fits_takes_one_request(api):
    with fake_endpoint(api) as endpoint:
        summary = await summary_of(messages(3), endpoint.settings(), previous="Earlier.", ledger="No Redis.")
    assert summary == SUMMARY
    (prompt,) = endpoint.prompts
    assert ids_in(prompt) == [1, 2, 3]
    assert "<summary_so_far>\nEarlier.\n" in prompt and "<ledger>\nNo Redis.\n" in prompt
    assert "Newer statements beat older ones" in prompt


async def test_no_secret_that_the_store_kept_is_sent_even_where_the_text_is_cut():
    secret = "ghp_" + "Zq7Lm3Xv9" * 4
    items = [
        item(1, f"Use {secret}"),
        item(2, {"command": f"login {secret}"}, "assistant", "call", tool="shell"),
        item(3, f"{'.' * 1979} {secret}", "tool", "result"),
    ]
    with fake_endpoint() as endpoint:
        await summary_of(items, endpoint.settings(), previous=f"Got {secret}", ledger=f"Keep {secret}")
    (prompt,) = endpoint.prompts
    assert (prompt.count("[redacted"), "Zq7" in prompt) == (5, False)


async def test_nothing_configured_fails_at_once():
    with pytest.raises(SummaryFailed, match="no summariser is configured"):
        await summary_of(messages(1), SummariserSettings(api_key="secret"))


@pytest.mark.parametrize(("items", "max_tokens"), [([], 1000), (messages(1), 20)])
async def test_no_request_is_made_with_nothing_to_say_or_no_room_to_say_it(items, max_tokens):
    with fake_endpoint() as endpoint, pytest.raises(SummaryFailed):
        await summary_of(items, endpoint.settings(), max_tokens=max_tokens)
    assert not endpoint.requests


async def test_an_earlier_summary_alone_is_carried_on():
    with fake_endpoint() as endpoint:
        assert await summary_of([], endpoint.settings(), previous="Earlier.") == SUMMARY
    assert "Earlier." in endpoint.prompts[0]


async def test_each_part_updates_the_summary_of_those_before():
    with fake_endpoint(replies=[f"Summary {n}." for n in range(1, 9)]) as endpoint:
        summary = await summary_of(messages(30), endpoint.settings(context_window=4096), previous="Summary 0.")
    assert ids_in(*endpoint.prompts) == list(range(1, 31))
    assert summary == f"Summary {len(endpoint.prompts)}." != "Summary 1."
    assert all(f"Summary {n}." in prompt for n, prompt in enumerate(endpoint.prompts))


@pytest.mark.parametrize("server", SERVERS)
async def test_every_kind_of_overflow_ends_with_every_item_read_once(server):
    with fake_endpoint(server, window=4096) as endpoint:
        summary = await summary_of(messages(50), endpoint.settings(context_window=100_000, max_parts=30))
    assert summary == SUMMARY
    assert not endpoint.requests[0].read_whole
    assert ids_in(*endpoint.prompts) == list(range(1, 51))


@pytest.mark.parametrize("server", ["ollama-v1-cuts", "ollama-v1-cuts-half"])
@pytest.mark.parametrize("window", [4096, 5000])
async def test_a_silent_cut_is_noticed_even_when_the_reported_count_is_above_ours(server, window):
    with fake_endpoint(server, window=window, characters_per_token=1.5) as endpoint:
        assert await summary_of(messages(13), endpoint.settings(max_parts=30), max_tokens=200) == SUMMARY
    assert not endpoint.requests[0].read_whole
    assert ids_in(*endpoint.prompts) == list(range(1, 14))


async def test_a_thrifty_tokeniser_is_not_taken_for_a_silent_cut():
    with fake_endpoint(characters_per_token=10) as endpoint:
        assert await summary_of(messages(20), endpoint.settings()) == SUMMARY
    assert [request.is_probe for request in endpoint.requests] == [False, True]


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0}, {"prompt_tokens": 10}])
async def test_a_server_that_keeps_no_real_count_is_believed(usage):
    reply = Fault(200, {"choices": [{"message": {"content": SUMMARY}}], "usage": usage})
    with fake_endpoint(replies=[reply]) as endpoint:
        assert await summary_of(messages(20), endpoint.settings()) == SUMMARY
    assert len(endpoint.requests) == 1


async def test_cached_input_counts_as_read():
    with fake_endpoint("anthropic") as endpoint:
        await summary_of(messages(20), endpoint.settings())
    assert len(endpoint.requests) == 1


async def test_the_stub_from_a_prompt_that_barely_fits_is_not_kept():
    with fake_endpoint("llama.cpp") as endpoint:
        await summary_of(messages(20), endpoint.settings())
        endpoint.window = len(endpoint.prompts[0]) // 4 + 5
        endpoint.requests.clear()
        assert await summary_of(messages(20), endpoint.settings()) == SUMMARY
    assert len(endpoint.prompts) > 1 and ids_in(*endpoint.prompts) == list(range(1, 21))


async def test_a_million_tokens_lose_their_oldest_items_and_the_summary_says_which():
    with fake_endpoint("ollama", window=4096) as endpoint:
        summary = await summary_of(messages(8000), endpoint.settings())
    read = ids_in(*endpoint.prompts)
    assert len(endpoint.prompts) == 8 and read == list(range(read[0], 8001))
    assert f"{read[0] - 1:,} items from #1 to #{read[0] - 1}" in summary and summary.endswith(SUMMARY)


async def test_an_earlier_summary_too_long_for_the_model_is_clipped_and_the_summary_says_so():
    with fake_endpoint("ollama", window=4096) as endpoint:
        summary = await summary_of(messages(2), endpoint.settings(), previous="old " * 9000, ledger="x " * 9000)
    assert "part of the earlier summary" in summary and ids_in(*endpoint.prompts) == [1, 2]


async def test_a_server_that_always_overflows_gets_few_requests():
    with fake_endpoint(replies=[Fault(413)]) as endpoint, pytest.raises(SummaryFailed, match="window"):
        await summary_of(messages(2000), endpoint.settings())
    assert len(endpoint.requests) <= MOST_OVERFLOWS + 1


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Say(None), "empty"),
        (" \n", "empty"),
        ("<think>Hm, and", "empty"),
        (Say("Half a", cut=True), "cut short"),
        ("word " * 2000, "too long"),
        (Say("I will", stop="refusal"), "stopped before the end"),
    ],
    ids=["null", "blank", "thoughts", "cut", "long", "refused"],
)
async def test_a_bad_summary_is_never_returned(api, reply, reason):
    with fake_endpoint(api, [reply]) as endpoint, pytest.raises(SummaryFailed, match=reason):
        await summary_of(messages(2), endpoint.settings())
    assert len(endpoint.prompts) <= MOST_BAD_REPLIES + 1


async def test_a_model_that_ran_out_is_asked_for_less_and_given_more_room():
    with fake_endpoint(replies=[Say("", cut=True), SUMMARY]) as endpoint:
        assert await summary_of(messages(2), endpoint.settings()) == SUMMARY
    first, second = endpoint.requests
    words = [int(re.search(r"at most (\d+) words", prompt)[1]) for prompt in endpoint.prompts]
    assert second.limit > first.limit and words[1] < words[0]


async def test_a_failure_in_a_later_part_gives_no_summary_of_the_earlier_ones():
    with fake_endpoint(replies=[SUMMARY, Fault(500)]) as endpoint, pytest.raises(SummaryFailed, match="500"):
        await summary_of(messages(30), endpoint.settings(context_window=4096))


async def test_progress_only_rises_and_ends_complete():
    reports = []

    async def progress(done, total, message):
        reports.append((done, total, message))

    with fake_endpoint("vllm", window=4096) as endpoint:
        await summary_of(messages(40), endpoint.settings(), progress=progress)
    assert [done for done, _, _ in reports] == list(range(len(reports)))
    assert [done == total for done, total, _ in reports] == [False] * (len(reports) - 1) + [True]
    assert reports[0][2] == "Summarising 40 items from #1 to #40"


@settings(max_examples=30)
@given(
    server=st.sampled_from(list(SERVERS)),
    window=st.sampled_from([3000, 4096, 8192]),
    sizes=st.lists(st.integers(0, 3000), min_size=1, max_size=25),
    max_tokens=st.integers(100, 3000),
)
async def test_every_item_is_read_once_or_counted_as_left_out(server, window, sizes, max_tokens):
    items = [item(id, "word " * size) for id, size in enumerate(sizes, 1)]
    with fake_endpoint(server, window=window) as endpoint:
        summary = await summary_of(items, endpoint.settings(max_parts=4), max_tokens=max_tokens)
    read = ids_in(*endpoint.prompts)
    notice = re.search(r"(\d+) items from|item #", summary)
    assert read == sorted(set(read)) and read[-1] == len(items)
    assert len(read) + (int(notice[1] or 1) if notice else 0) == len(items)
    assert summary.endswith(SUMMARY) and estimate_tokens(summary) <= max_tokens
