"""Running the viewer, and using its page as a person does.

Each step here waits until the page is at rest. After Playwright's own, a test may still be looking at the page before.
"""

import os
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import pytest

from rethread.api import Rethread
from tests.agents import tool_use
from tests.launcher import start

# One browser serves all the tests.
in_one_loop = pytest.mark.asyncio(loop_scope="session")

# In the page, since `expect` leaves ever longer pauses between its looks.
SETTLED = """async () => {
    const deadline = performance.now() + 20_000;
    do await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    while (!document.querySelector("main:not([aria-busy])") && performance.now() < deadline);
    if (performance.now() >= deadline) throw new Error("The page is still busy.");
}"""


def needs(found, advice):
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {advice}")


@contextmanager
def running_viewer():
    """The real command, with the address that it printed."""
    with start("ui", "--no-open") as process:
        try:
            address = process.stdout.readline().strip()
            base, _, token = address.partition("#token=")
            port = urlsplit(base).port
            direct = f"http://127.0.0.1:{port}/"  # only a browser is sure to know the name
            yield SimpleNamespace(address=address, base=base, direct=direct, port=port, token=token, process=process)
        finally:
            process.kill()
            print(process.stderr.read())  # shown if the test failed


def stop(viewer):
    viewer.process.kill()
    viewer.process.wait()


async def settled(page):
    """Once the page has drawn all that it asked for."""
    await page.evaluate(SETTLED)


async def visit(page, address):
    await page.goto(urljoin(page.url, f"#/{address}"))
    await settled(page)


async def reload(page):
    await page.reload()
    await settled(page)


async def go_back(page):
    await page.go_back()
    await settled(page)


async def press(page, *keys):
    for key in keys:
        await page.keyboard.press(key)
        await settled(page)


async def click_on(element):
    await element.click()
    await settled(element.page)


async def click(within, name, role="button"):
    await click_on(within.get_by_role(role, name=name, exact=True))


async def submit(page, opener, **fields):
    """Open a dialog by its button, type in the fields with these labels, and send it."""
    await click(page, opener)
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        await dialog.get_by_label(label).fill(text)
    await click_on(dialog.locator(".primary"))


async def compacted_thread(request="Add a redis cache, as in #77.", name="cart"):
    async with Rethread.open() as store:
        thread = store.thread(name, context_window=20_000)
        said = await thread.append([{"role": "user", "content": request}], used_tokens=2000)
        await thread.call_tool("record_decision", {"kind": "add_goal", "target": request[:17], "source": said.first_id})
        work = [
            *tool_use("a", "shell", {"command": request}, f"Exit code: 1\n{request} failed"),
            *tool_use("b", "edit", {"path": "cart.py", "old": "no cache", "new": request}, "Edited."),
        ]
        await thread.append(work, used_tokens=18_000)
        await thread.call_tool("write_note", {"path": "checkpoint.md", "text": f"{request}\nstep one\n"})
        await thread.compact("summary", note=f"{request}\nstep two\n", summary=f"Asked: {request}")
        await thread.append([{"role": "assistant", "content": "Carrying on."}], used_tokens=3000)
