from playwright.async_api import expect

from tests.agents import connect, rethread
from tests.cli.people import converse
from tests.transcripts import ClaudeSession

from .browsing import click, in_one_loop, press, running_viewer, settled, stop, visit

pytestmark = in_one_loop


async def test_what_a_real_server_writes_shows_in_the_list_a_search_and_the_thread(page):
    async with connect(stdio=True, thread="cart") as agent:
        await agent.say("Fix the cart.")
        await expect(page.locator(".thread .title")).to_have_text(["Fix the cart."])
        await visit(page, "search?q=till")
        await agent.say("And the till.")
        await expect(page.locator(".snippet")).to_have_text(["And the till."])
        await visit(page, "timeline?thread=cart")
        await agent.say("Then stop.")
        await expect(page.locator(".items .text")).to_have_text(["Fix the cart.", "And the till.", "Then stop."])


async def test_following_stays_at_the_end_through_a_compaction_until_the_reader_scrolls_up(page, home):
    session = ClaudeSession(home)

    def work(name):
        for number in range(40):
            session.assistant(f"{name} {number}")
        return page.locator(".items").get_by_text(f"{name} 39", exact=True)

    work("first")
    rethread("import")
    await visit(page, f"timeline?thread={session.name}")
    await press(page, "f")
    await expect(work("second")).to_be_in_viewport()
    session.compact()
    last = work("third")
    await expect(last).to_be_in_viewport()
    await expect(page.locator(".toolbar h2")).to_have_text("Window 2")
    await page.evaluate("scrollBy(0, -300)")
    await expect(page.get_by_role("button", name="Follow", pressed=False)).to_be_visible()
    await settled(page)
    place = await last.bounding_box()
    await expect(work("fourth")).to_be_attached()
    assert await last.bounding_box() == place


async def test_a_tab_outlasts_a_restart_with_what_was_typed_but_the_old_token_does_not(page, viewer):
    await converse("cart", "Fix the cart.", notes=[("plan.md", "Old plan.")])
    await visit(page, "notes?thread=cart")
    bookmark = page.url
    await click(page, "Edit plan.md")
    dialog = page.get_by_role("dialog")
    await dialog.get_by_label("Text").fill("New plan.")
    stop(viewer)
    await expect(page.locator(".trouble")).to_contain_text("The viewer has stopped")
    await click(dialog, "Save")
    await expect(dialog.get_by_role("alert")).to_contain_text("The viewer has stopped")

    with running_viewer() as again:
        assert again.base == viewer.base
        await expect(page.locator(".trouble")).to_contain_text("needs its token")
        opened = await page.context.new_page()  # as the command opens one
        await opened.goto(again.address)
        await expect(page.locator(".trouble")).to_be_empty()
        await page.reload()
        await expect(dialog.get_by_label("Text")).to_have_value("New plan.")
        await click(dialog, "Save")
        await opened.goto(bookmark)
        await expect(opened.locator(".panel")).to_contain_text("New plan.")


async def test_a_page_without_the_token_shows_nothing_stored_until_it_is_given(browser, viewer):
    await converse("cart", "Fix the cart.")
    stranger = await browser.new_page()
    await stranger.goto(f"{viewer.base}#/recap?thread=cart")
    await expect(stranger.locator("main")).to_contain_text("needs its token")
    await stranger.goto(viewer.address)
    await expect(stranger.locator(".excerpts")).to_contain_text("Fix the cart.")
    await stranger.close()
