import pytest

from rethread.compaction.summariser.protocols import address
from rethread.compaction.summariser.settings import SummariserSettings
from tests.compaction.summariser.summarising import messages, summary_of
from tests.fake_endpoints import fake_endpoint


@pytest.mark.parametrize(
    ("api", "paths", "route"),
    [
        ("openai", ["", "/", "/v1", "/v1/", "/v1/chat/completions"], "/v1/chat/completions"),
        ("openai", ["/beta/openai/?version=2"], "/beta/openai/chat/completions?version=2"),
        ("ollama", ["", "/api", "/v1", "/api/chat"], "/api/chat"),
        ("anthropic", ["", "/v1", "/v1/messages"], "/v1/messages"),
        ("anthropic", ["/anthropic"], "/anthropic/v1/messages"),
    ],
)
def test_each_way_to_write_a_url_reaches_the_route(api, paths, route):
    addresses = {address(SummariserSettings(api=api, url=f"https://host{path}")) for path in paths}
    assert addresses == {f"https://host{route}"}


async def request_to(server, **settings):
    with fake_endpoint(server) as endpoint:
        await summary_of(messages(1), endpoint.settings(**settings))
    return endpoint.requests[0]


async def test_openai_gets_a_bearer_key_and_a_system_message():
    request = await request_to("openai", api_key=" secret\n")
    assert request.headers["authorization"] == "Bearer secret"
    assert [message["role"] for message in request.body["messages"]] == ["system", "user"]


async def test_anthropic_gets_its_own_headers_and_a_system_field():
    request = await request_to("anthropic", api_key="secret")
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == ("secret", "2023-06-01")
    assert request.body["system"] and [message["role"] for message in request.body["messages"]] == ["user"]


async def test_ollama_is_told_not_to_cut_and_gets_only_a_window_that_the_user_chose():
    plain, sized = await request_to("ollama"), await request_to("ollama", context_window=16384)
    assert plain.body["truncate"] is plain.body["shift"] is plain.body["stream"] is False
    assert "num_ctx" not in plain.body["options"] and sized.body["options"]["num_ctx"] == 16384


async def test_a_provider_key_in_the_environment_is_not_sent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    assert "authorization" not in (await request_to("openai")).headers


@pytest.mark.parametrize(
    ("reply", "summary"),
    [
        ("\n<think>Hm.\nSo.</think>\n\nDone.", "Done."),
        ("Hm. So.\n</think>\nDone.", "Done."),
        ("<think></think>Fixed the </think> parser.", "Fixed the </think> parser."),
        ("Fixed the </think> parser.", "Fixed the </think> parser."),
        ("It handles\n<think>\n</think>\nnow.", "It handles\n<think>\n</think>\nnow."),
    ],
)
async def test_thoughts_are_dropped_but_a_summary_may_speak_of_them(reply, summary):
    with fake_endpoint(replies=[reply]) as endpoint:
        assert await summary_of(messages(1), endpoint.settings()) == summary
