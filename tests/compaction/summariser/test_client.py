import anyio
import pytest

from rethread.compaction.summariser.settings import SummaryFailed
from tests.compaction.summariser.summarising import messages, summary_of
from tests.fake_endpoints import SUMMARY, Drop, Fault, Hang, fake_endpoint

KEY = "sk-a-secret-key"


async def failure(endpoint, **settings):
    with pytest.raises(SummaryFailed) as failed:
        await summary_of(messages(1), endpoint.settings(api_key=KEY, **settings))
    return str(failed.value)


@pytest.mark.parametrize("fault", [Fault(429), Fault(500), Fault(503), Fault(529), Drop()])
async def test_a_passing_fault_is_retried(fault):
    with fake_endpoint(replies=[fault, fault, SUMMARY]) as endpoint:
        assert await summary_of(messages(1), endpoint.settings()) == SUMMARY


async def test_retries_end():
    with fake_endpoint(replies=[Fault(503, {"error": {"message": "Loading model"}})]) as endpoint:
        assert '503 ("Loading model")' in await failure(endpoint, retries=2)
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize("wait", ["3600", "30", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_a_retry_after_beyond_the_time_left_fails_at_once(wait):
    with fake_endpoint(replies=[Fault(429, headers={"Retry-After": wait}), SUMMARY]) as endpoint:
        assert "429" in await failure(endpoint, timeout=20)


@pytest.mark.parametrize("wait", ["0.01", "-5", "nan", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"])
async def test_a_short_or_senseless_retry_after_is_survived(wait):
    with fake_endpoint(replies=[Fault(429, headers={"Retry-After": wait}), SUMMARY]) as endpoint:
        assert await summary_of(messages(1), endpoint.settings()) == SUMMARY


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (Fault(401, f"Bad key {KEY[:9]}***"), "401; check summariser.api_key"),
        (Fault(404, {"error": "no such model"}), '404 ("no such model"); check summariser.url'),
        (Fault(400, "x" * 190 + KEY), "[key]"),
        (Fault(400, "\x1b[2J\nnew line"), '("[2J new line")'),
        (Fault(200, "<html>"), "no openai reply"),
        (Fault(200, {"choices": []}), "no openai reply"),
        (Fault(200, {"choices": [{"message": {"content": 5}}]}), "no openai reply"),
        (Fault(200, {"error": {"message": "No credit"}}), "No credit"),
        (Fault(200, b"\xff"), "no openai reply"),
    ],
)
async def test_a_lasting_fault_is_explained_at_once_without_the_key(fault, reason):
    with fake_endpoint(replies=[fault]) as endpoint:
        message = await failure(endpoint)
    assert reason in message and KEY[:6] not in message
    assert len(endpoint.requests) == 1


async def test_an_endpoint_that_is_down_is_named_without_its_password():
    with fake_endpoint() as endpoint:
        host = endpoint.url.removeprefix("http://")
    message = await failure(endpoint, url=f"http://me:{KEY}@{host}/v1?key={KEY}", retries=0)
    assert f"could not reach {host}" in message and KEY not in message


async def test_a_silent_endpoint_meets_the_time_limit():
    with fake_endpoint(replies=[Hang()]) as endpoint:
        assert "summariser.timeout" in await failure(endpoint, timeout=0.2)


async def test_cancelling_stops_the_wait():
    with fake_endpoint(replies=[Hang()]) as endpoint, anyio.move_on_after(0.1) as scope:
        await summary_of(messages(1), endpoint.settings())
    assert scope.cancelled_caught


async def test_a_redirect_takes_the_key_nowhere():
    with fake_endpoint("anthropic") as elsewhere:
        moved = Fault(307, headers={"Location": f"{elsewhere.url}/v1/messages"})
        with fake_endpoint("anthropic", [moved]) as endpoint:
            assert "redirect" in await failure(endpoint)
    assert not elsewhere.requests


async def test_plain_http_never_passes_through_a_proxy(monkeypatch):
    with fake_endpoint() as proxy, fake_endpoint() as endpoint:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert await summary_of(messages(1), endpoint.settings(api_key=KEY)) == SUMMARY
    assert not proxy.requests


async def test_a_reasoning_model_gets_the_limit_by_the_name_it_asks_for():
    refusal = Fault(400, {"error": {"message": "'max_tokens' is unsupported; use 'max_completion_tokens'."}})
    with fake_endpoint(replies=[lambda sent: refusal if "max_tokens" in sent.body else SUMMARY]) as endpoint:
        assert await summary_of(messages(30), endpoint.settings(context_window=4096)) == SUMMARY
    first, *later = endpoint.requests
    assert "max_tokens" in first.body and all("max_completion_tokens" in sent.body for sent in later)


async def test_a_limit_above_what_the_model_writes_is_lowered():
    refusal = Fault(400, {"error": {"message": "max_tokens is too large"}})
    with fake_endpoint(replies=[lambda sent: refusal if sent.limit > 4096 else SUMMARY]) as endpoint:
        assert await summary_of(messages(1), endpoint.settings(), max_tokens=8000) == SUMMARY
