import httpx2
import pytest
from starlette.responses import PlainTextResponse

from rethread.server.guard import Guard

TOKEN = ("Authorization", "Bearer right")


async def get(*headers, path="/"):
    async def greet(scope, receive, send):
        await PlainTextResponse(scope.get("user", "nobody"))(scope, receive, send)

    async def authenticate(token):
        return {"right": "ada"}.get(token)

    guard = Guard(greet, authenticate, hosts=["notes.example"], open_paths={"/health"})
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(guard), base_url="http://127.0.0.1:7000") as client:
        return await client.get(path, headers=list(headers))


@pytest.mark.parametrize("host", ["127.0.0.1:7000", "LOCALHOST", "[::1]:7000", "notes.example", "notes.example:8443"])
async def test_a_known_host_and_its_own_pages_reach_the_app_as_the_tokens_user(host):
    assert (await get(TOKEN, ("Host", host))).text == "ada"
    assert (await get(TOKEN, ("Host", host), ("Origin", f"https://{host}"))).text == "ada"


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example", "x@localhost", "localhost/x", "localhost:x", "[::1", ""]
)
async def test_any_other_host_is_refused_even_with_a_token_or_on_an_open_path(host):
    assert (await get(TOKEN, ("Host", host))).status_code == 421
    assert (await get(("Host", host), path="/health")).status_code == 421


@pytest.mark.parametrize("origin", ["https://other.example", "http://127.0.0.1:7001", "null", ""])
async def test_a_page_from_another_origin_is_refused(origin):
    assert (await get(TOKEN, ("Origin", origin))).status_code == 403


@pytest.mark.parametrize("value", ["", "right", "Basic right", "Bearer", "Bearer wrong"])
async def test_a_missing_or_wrong_token_is_refused(value):
    response = await get(("Authorization", value))
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


async def test_only_an_open_path_needs_no_token():
    assert (await get(path="/health")).text == "nobody"
    assert (await get(path="/health/more")).status_code == 401
