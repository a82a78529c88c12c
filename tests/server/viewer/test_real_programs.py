"""With Firefox and with a real client, each in a network of its own."""

import shutil
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.real_clients.drivers.claude_code import ClaudeCode
from tests.real_clients.drivers.sandbox import Sandbox, UnavailableError
from tests.real_clients.scenario import hint_in

from .browsing import click_on, compacted_thread, in_one_loop, needs, running_viewer

pytestmark = in_one_loop


@pytest.fixture
def enter():
    def enter(context):
        try:
            return stack.enter_context(context())
        except UnavailableError as reason:
            needs(None, reason)

    with ExitStack() as stack:
        yield enter


async def test_the_page_shows_the_very_hint_that_claude_code_gave_its_model(browser, enter, tmp_path, monkeypatch):
    client = enter(lambda: ClaudeCode.running(tmp_path / "client"))
    client.set_up()
    client.say("Look at the export.", "I have.")
    sent = hint_in(client.say_and_compact("Rename the invoice columns."))
    client.quit()
    monkeypatch.setenv("RETHREAD_HOME", str(client.sandbox.store))
    page = await browser.new_page()
    await page.goto(enter(running_viewer).address)
    await click_on(page.locator(".thread"))
    hint = page.get_by_role("region", name="Hint")
    await expect(hint.locator(".hint > div")).to_contain_text(sent.splitlines())
    await click_on(hint.locator(".excerpt", has_text="user: Rename").get_by_role("link"))
    await expect(page.locator(".target .text")).to_have_text("Rename the invoice columns.")
    await page.close()


async def test_firefox_reads_a_thread_and_corrects_it(enter, tmp_path, home):
    firefox = needs(
        find_spec("marionette_driver") and shutil.which("firefox-esr"), "what `source .ci/browser` installs"
    )
    await compacted_thread()
    script, store = Path(__file__).with_name("in_firefox.py"), {"RETHREAD_HOME": str(home / "store")}
    shown = enter(lambda: Sandbox(tmp_path / "firefox")).run(sys.executable, script, firefox, env=store, timeout=240)
    assert "given: #1\nadded: Add a redis cache, as in #77.\nsaid: Renamed the thread to “Caching”.\n" in shown
