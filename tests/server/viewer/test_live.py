from playwright.async_api import expect

from tests.agents import connect, rethread
from tests.transcripts import ClaudeSession

from .browsing import in_one_loop, press, settled, visit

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
