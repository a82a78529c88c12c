import re

import pytest
import pytest_asyncio
from playwright.async_api import expect

from .browsing import running_viewer


@pytest.fixture
def viewer(home):
    with running_viewer() as viewer:
        yield viewer


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, viewer):
    """A signed-in page. The test fails if it throws, breaks its policy, or asks any other server for anything."""
    is_viewers = re.compile(rf"http://rethread-\w+\.localhost:{viewer.port}/").match
    context = await browser.new_context(base_url=viewer.base)
    page, faults = await context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    page.on("request", lambda request: is_viewers(request.url) or faults.append(request.url))
    await page.goto(viewer.address)
    await expect(page.locator("h1")).to_have_text("Threads")
    yield page
    await context.close()
    assert not faults
