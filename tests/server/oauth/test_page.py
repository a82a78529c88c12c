"""The consent page, in a real browser."""

import pytest
from mcp import Client
from mcp.client.oauth import AuthorizationFailedError, BrowserAuth
from playwright.async_api import expect

from tests.agents import Agent, rethread
from tests.signing_in import hosted_at_its_public_url

pytestmark = pytest.mark.asyncio(loop_scope="session")

NAME = '<b id="x">Notes</b> & $title <script>alert(1)</script>'


async def test_a_person_sees_who_asks_retries_a_wrong_token_by_keyboard_and_is_sent_back(browser):
    token, page = rethread("token", "create").stdout.split()[0], await browser.new_page()

    async def sign_in(start):
        response = await page.goto(start)
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        await expect(page.get_by_role("definition")).to_contain_text([NAME, "this computer", "http://127.0.0.1:"])
        assert await page.locator("#x, script").count() == 0
        field = page.get_by_label("Your Rethread token")
        await field.fill(token[:-1])
        await field.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("wrong or revoked")
        await expect(field).to_have_value("")
        await field.fill(f" {token} ")
        await field.press("Enter")

    with hosted_at_its_public_url() as server:
        async with Client(server.url, auth=BrowserAuth(NAME, open_url=sign_in)) as client:
            await Agent(client).write_note(path="a", text="kept", thread="t")


async def test_a_person_can_say_no_without_a_token_and_the_page_cannot_be_framed(browser):
    page = await browser.new_page()

    async def deny(start):
        await page.goto(start)
        address = page.url
        await page.goto(server.url.replace("/mcp", "/health"))
        async with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            await page.set_content(f'<iframe src="{address}"></iframe>')
        assert await page.frames[1].locator("form").count() == 0
        await page.goto(address)
        await page.get_by_role("button", name="Deny").click()

    with (
        hosted_at_its_public_url() as server,
        pytest.RaisesGroup(
            pytest.RaisesExc(AuthorizationFailedError, match="denied"), allow_unwrapped=True, flatten_subgroups=True
        ),
    ):
        async with Client(server.url, auth=BrowserAuth("Notes app", open_url=deny)):
            pass
