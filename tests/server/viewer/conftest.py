import re

import pytest
import pytest_asyncio

from .browsing import running_viewer, settled


@pytest.fixture
def viewer(home):
    with running_viewer() as viewer:
        yield viewer


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def window(browser):
    """Opening one is slow, and tests can share it because each run of the viewer has an origin of its own."""
    context = await browser.new_context()
    yield await context.new_page()
    await context.close()


@pytest_asyncio.fixture(loop_scope="session")
async def page(window, viewer):
    """A signed-in page. The test fails if it throws, breaks its policy, or asks any other server for anything."""
    is_viewers, faults = re.compile(rf"http://rethread-\w+\.localhost:{viewer.port}/").match, []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Failed to load resource" in message.text or faults.append(message.text),
        "request": lambda request: is_viewers(request.url) or faults.append(request.url),
    }
    for event, listener in listeners.items():
        window.on(event, listener)
    await window.emulate_media(color_scheme="light")
    await window.set_viewport_size({"width": 1280, "height": 720})
    await window.goto(viewer.address)
    await settled(window)
    yield window
    for event, listener in listeners.items():
        window.remove_listener(event, listener)
    for other in window.context.pages[1:]:
        await other.close()
    await window.unroute_all()
    await window.goto("about:blank")
    assert not faults
