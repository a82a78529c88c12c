import re

from playwright.async_api import expect

from rethread.api import Rethread

from .browsing import click, click_on, go_back, in_one_loop, press, reload, settled, visit

pytestmark = in_one_loop

# The row in the middle of the screen, and how far down it starts.
IN_VIEW = """() => {
    const row = [...document.querySelectorAll("[data-place]")].find((row) => row.getBoundingClientRect().bottom > 400);
    return [Number(row.dataset.place), Math.round(row.getBoundingClientRect().top / 4)];
}"""


async def two_windows(length):
    async with Rethread.open() as store:
        thread = store.thread("cart")
        await thread.append([{"role": "user", "content": "The first window."}])
        await thread.compact("reset", note="So far.")
        await thread.append([{"role": "user", "content": f"step {number}"} for number in range(length)])


async def scroll(page, pixels):
    await page.evaluate("(pixels) => scrollBy(0, pixels)", pixels)
    await settled(page)
    await settled(page)


async def test_a_place_deep_in_a_window_outlasts_a_reload_the_bracket_keys_and_back(page):
    await two_windows(600)
    await visit(page, "timeline?thread=cart&window=2&show=user")
    for _ in range(5):
        await scroll(page, 3000)
    await page.wait_for_function("() => Number(new URLSearchParams(location.hash).get('top')) > 0")
    place = await page.evaluate(IN_VIEW)
    await expect(page).to_have_url(re.compile(f"at=({'|'.join(str(place[0] - back) for back in range(12))})&"))
    assert place[0] > 250

    await reload(page)
    assert await page.evaluate(IN_VIEW) == place
    await press(page, "[")
    await expect(page.locator(".items .text")).to_have_text(["The first window."])
    await press(page, "]")
    assert await page.evaluate(IN_VIEW) == place
    await press(page, "2")
    await go_back(page)
    assert await page.evaluate(IN_VIEW) == place
    await expect(page.get_by_role("button", name="User", pressed=True)).to_be_visible()


async def test_a_hit_keeps_its_search_and_back_returns_to_that_hit_with_the_filters(page):
    await two_windows(60)
    await visit(page, "search?q=step&role=user&recent=true")
    await click(page, "Show more")
    hit = page.locator(".hit").nth(33)
    await hit.scroll_into_view_if_needed()
    top = (await hit.bounding_box())["y"]
    await click_on(hit)
    await expect(page.locator(".target .text")).to_have_text("step 26")
    await reload(page)
    await expect(page.locator(".target")).to_be_in_viewport()
    await press(page, "[", "]")
    await expect(page.locator(".target")).to_be_in_viewport()
    await expect(page.get_by_role("searchbox")).to_have_value("step")
    for _ in range(3):
        await go_back(page)
    await expect(hit).to_be_focused()
    assert abs((await hit.bounding_box())["y"] - top) < 2
    await expect(page.get_by_label("Role")).to_have_value("User")
    await expect(page.get_by_label("Newest first")).to_be_checked()


async def test_scrolling_through_a_long_window_loses_no_row_and_holds_only_some(page):
    await two_windows(700)
    await visit(page, "timeline?thread=cart&window=2&show=user")
    for pixels, last in ((3000, 699), (-3000, 0)):
        seen = set()
        for _ in range(40):
            numbers = [int(text.split()[1]) for text in await page.locator(".items .text").all_inner_texts()]
            assert numbers == list(range(numbers[0], numbers[-1] + 1))
            assert len(numbers) <= 320
            seen.update(numbers)
            if last in seen:
                break
            await scroll(page, pixels)
        assert len(seen) == 700
