import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from playwright.async_api import expect

from rethread.server.viewer.origin import new_origin
from tests.cli.people import converse

from .browsing import click, in_one_loop, reload, running_viewer, stop, visit

pytestmark = in_one_loop

ALL_IT_CAN_READ = "JSON.stringify([location.href, window.name, { ...localStorage }, { ...sessionStorage }])"


@contextmanager
def another_program(port):
    """It has the viewer's port, gives a page of its own, and answers any other request with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.command)
            is_call = self.path.startswith("/api/")
            self.send_response(server.status if is_call else 200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"1" if is_call else b"<h1>Another</h1>")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.heard, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


async def edit_a_note(page):
    await converse("cart", "Fix the cart.", notes=[("plan.md", "Old plan.")])
    await visit(page, "notes?thread=cart")
    bookmark, dialog = page.url, page.get_by_role("dialog")
    await click(page, "Edit plan.md")
    await dialog.get_by_label("Text").fill("New plan.")
    return bookmark, dialog


async def test_a_tab_with_what_was_typed_and_a_bookmark_lead_to_the_next_run(page, viewer):
    bookmark, dialog = await edit_a_note(page)
    stop(viewer)
    await expect(page.locator(".trouble")).to_contain_text("The viewer has stopped")
    await click(dialog, "Save")
    await expect(dialog.get_by_role("alert")).to_contain_text("The viewer has stopped")

    with running_viewer() as again:
        await expect(page.locator(".trouble")).to_contain_text("needs its token")
        opened = await page.context.new_page()  # as the command opens one
        await opened.goto(again.address)
        await expect(dialog.get_by_label("Text")).to_have_value("New plan.")
        await reload(page)
        await expect(dialog.get_by_label("Text")).to_have_value("New plan.")
        await click(dialog, "Save")
        await opened.goto(bookmark)
        await expect(opened.locator(".panel")).to_contain_text("New plan.")
        assert opened.url == bookmark.replace(viewer.base, again.base) != bookmark


async def test_a_program_that_takes_the_port_gets_neither_what_was_typed_nor_the_next_token(page, viewer):
    bookmark, dialog = await edit_a_note(page)
    stop(viewer)
    with another_program(viewer.port) as other:
        await click(dialog, "Save")
        await expect(dialog.get_by_role("alert")).to_contain_text("The viewer has stopped")
        assert set(other.heard) == {"GET"}
        other.status = 421  # as a restarted viewer answers
        await expect(page.locator("h1")).to_have_text("Another")
        assert "plan." not in unquote(await page.evaluate(ALL_IT_CAN_READ))

    with running_viewer() as again:
        opened = await page.context.new_page()
        await opened.goto(again.address)
        await expect(opened.locator(".thread")).to_be_visible()
        await opened.goto(bookmark)
        await expect(opened.locator(".panel")).to_contain_text("Old plan.")
        assert again.port == viewer.port
        assert again.token not in await page.evaluate(ALL_IT_CAN_READ)


async def test_a_page_without_the_token_shows_nothing_stored_until_it_is_given(browser, viewer):
    await converse("cart", "Fix the cart.")
    stranger = await browser.new_page()
    await stranger.goto(f"{viewer.base}#/recap?thread=cart")
    await expect(stranger.locator("main")).to_contain_text("needs its token")
    await stranger.goto(viewer.address)
    await expect(stranger.locator(".excerpts")).to_contain_text("Fix the cart.")
    await stranger.close()


async def test_a_port_that_another_program_has_over_ipv6_is_not_used(home):
    with new_origin(home, None) as (_, listeners):
        port = listeners[0].getsockname()[1]
    if len(listeners) == 1:
        pytest.skip("needs IPv6")
    with socket.create_server(("::1", port), family=socket.AF_INET6), new_origin(home, None) as (_, listeners):
        assert port not in {listener.getsockname()[1] for listener in listeners}


async def test_where_safari_finds_no_such_name_the_port_is_new_instead(home, monkeypatch):
    with new_origin(home, None) as (_, listeners):
        usual = listeners[0].getsockname()[1]
    monkeypatch.setattr("platform.mac_ver", lambda: ("15.6", ("", "", ""), "arm64"))
    with new_origin(home, None) as (name, [listener]):
        assert (name, listener.getsockname()[1] != usual) == ("127.0.0.1", True)
