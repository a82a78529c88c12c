import re

import pytest
from playwright.async_api import expect

from rethread.api import Rethread
from tests.agents import rethread, tool_use
from tests.cli.people import converse, use_tool
from tests.transcripts import ClaudeSession, CodexRollout

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
THREAD_PAGES = [f"{name}?thread=cart" for name in ("timeline", "hint", "notes", "ledger")]
# The lowest contrast of any text with the colours behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    function luminance(colours) {
        for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    }
    const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
    const hasText = (e) => e.checkVisibility() && [...e.childNodes].some((node) => node.nodeValue?.trim());
    return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map((e) => {
        const ratio = luminance(behind(e)) / luminance([getComputedStyle(e).color]);
        return Math.max(ratio, 1 / ratio);
    }));
}"""


async def visit(page, address):
    await page.evaluate("document.querySelector('main').replaceChildren()")
    await page.goto(f"#/{address}")
    await expect(page.locator("main > *").first).to_be_visible()


async def press(page, *keys):
    for key in keys:
        await page.keyboard.press(key)


async def compacted_thread(request="Add a redis cache, as in #77."):
    async with Rethread.open() as store:
        thread = store.thread("cart", context_window=20_000)
        await thread.append([{"role": "user", "content": request}], used_tokens=2000)
        await thread.call_tool("record_decision", {"kind": "add_goal", "target": request[:17], "source": "#1"})
        await thread.append(tool_use("a", "shell", {"command": request}, f"{request} done"), used_tokens=18_000)
        await thread.call_tool("write_note", {"path": "checkpoint.md", "text": f"{request}\nstep one\n"})
        await thread.compact("summary", note=f"{request}\nstep two\n", summary=f"Asked: {request}")
        await thread.append([{"role": "assistant", "content": "Carrying on."}], used_tokens=3000)


async def test_an_empty_store_says_how_to_fill_it_and_the_token_leaves_the_address(page, viewer):
    await expect(page.locator(".empty")).to_contain_text("rethread import")
    assert viewer.token not in page.url


async def test_a_page_without_the_token_shows_nothing_stored(browser, viewer):
    await converse("cart", "Fix the cart.")
    stranger = await browser.new_page()
    await stranger.goto(viewer.base)
    await expect(stranger.locator("main")).to_contain_text("needs its token")
    await stranger.close()


async def test_threads_are_grouped_by_project_and_filtered_by_client(page, home):
    ClaudeSession(home, cwd="/srv/shop").user("Fix the cart.")
    CodexRollout(home, cwd="/srv/blog").user("Fix the feed.")
    rethread("import")
    await page.reload()
    await expect(page.locator(".project h2")).to_have_text([re.compile("^blog"), re.compile("^shop")])
    await page.get_by_label("Client").select_option("codex")
    await expect(page.locator(".thread .title")).to_have_text(["Fix the feed."])
    await page.get_by_role("searchbox").fill("fix")
    await expect(page.locator(".snippet")).to_have_text(["Fix the feed."])


async def test_search_answers_as_one_types_and_a_hit_opens_at_its_match(page):
    await converse(
        "cart", "Where is the 😀 snapshot?", "😀 filler\n" * 40_000 + "took snapshot s-17\n" + "more\n" * 30_000
    )
    await press(page, "/", *"snaps")
    await expect(page.locator(".hit mark")).to_have_text(["snapshot", "snapshot"])
    await page.get_by_label("Role").select_option("Assistant")
    await expect(page.locator(".hit")).to_have_count(1)
    await page.get_by_role("searchbox").focus()
    await press(page, "ArrowDown", "Enter")
    await expect(page.locator(".target mark")).to_have_text("snapshot")
    await expect(page.locator(".target mark")).to_be_in_viewport()
    await page.get_by_role("button", name="Next part").click()
    await expect(page.locator(".parts")).to_contain_text("to 510,019 of 510,019")


async def test_clearing_a_search_within_a_thread_leaves_the_keyboard_in_the_box(page):
    await converse("cart", "Fix the cart.")
    await converse("till", "Fix the till.")
    await visit(page, "timeline?thread=cart")
    await press(page, "/", *"fix")
    await expect(page.locator(".snippet")).to_have_text(["Fix the cart."])
    await press(page, *["Backspace"] * 3)
    await expect(page.locator(".plot")).to_be_visible()
    await expect(page.get_by_role("searchbox")).to_be_focused()


async def test_a_compaction_shows_the_hint_with_its_ids_as_links_and_the_summary(page):
    await compacted_thread()
    await visit(page, "timeline?thread=cart")
    await expect(page.locator(".window .label")).to_have_text(["Window 118k tokens", "Window 23k tokens"])
    await expect(page.locator(".window.compacted")).to_have_id("window-2")
    await expect(page.get_by_role("region", name="Summary")).to_contain_text("Asked: Add a redis cache")
    hint = page.get_by_role("region", name="Hint")
    await expect(hint).to_contain_text("#77")
    await expect(hint.get_by_role("link", name="#77")).to_have_count(0)
    await hint.get_by_role("link", name="#1", exact=True).first.click()
    await expect(page.locator(".target .text")).to_have_text("Add a redis cache, as in #77.")
    await page.go_back()
    await expect(hint).to_be_visible()


async def test_a_long_window_comes_a_page_at_a_time_with_no_item_lost_or_repeated(page):
    await converse("cart", *(f"message {number}" for number in range(1, 151)))
    await visit(page, "item?id=80")
    items = page.locator(".items .text")
    await expect(items).to_have_count(60)
    for side, count in (("earlier", 120), ("earlier", 135), ("later", 150)):
        await page.get_by_role("button", name=f"Show {side} items").press("Enter")
        await expect(items).to_have_count(count)
    await expect(items).to_have_text([f"message {number}" for number in range(1, 151)])
    await expect(page.locator(".more")).to_have_count(0)


async def test_every_window_of_many_can_be_reached_from_the_plot(page):
    async with Rethread.open() as store:
        for number in range(14):
            await store.thread("cart").append([{"role": "user", "content": f"Step {number}."}])
            await store.thread("cart").compact("reset", note="So far.")
    await visit(page, "timeline?thread=cart")
    await expect(page.locator(".pager")).to_contain_text("Windows 4 to 15 of 15")
    await expect(page.locator(".legend")).to_contain_text("estimated from sizes")
    await page.get_by_role("link", name="First").click()
    await expect(page.locator(".items .text")).to_have_text(["Step 0."])


async def test_the_keyboard_alone_reaches_windows_items_and_a_notes_differences(page):
    await compacted_thread()
    await page.reload()
    await expect(page.locator(".thread")).to_be_visible()
    await press(page, "j", "Enter")
    await expect(page.get_by_role("heading", name="Window 2")).to_be_visible()
    await press(page, "[")
    await expect(page.get_by_role("heading", name="Window 1")).to_be_visible()
    await press(page, "j", "j", "j", "k", "Enter")
    await expect(page.locator(".work [open] .text")).to_have_text("command: Add a redis cache, as in #77.")
    await press(page, "3")
    await expect(page.locator(".panel")).to_contain_text("step two")
    await press(page, "j", "j", "Enter")
    await expect(page.locator("del, ins")).to_have_text(["step one", "step two"])
    await press(page, "[")
    await expect(page.locator(".panel")).to_contain_text("version 1 of 2")
    await press(page, "?")
    await expect(page.get_by_role("dialog")).to_be_visible()
    await press(page, "Escape", "g")
    await expect(page.locator("h1")).to_have_text("Threads")


async def test_cancelling_and_restoring_a_goal_count_as_the_users_word(page):
    await compacted_thread()
    await visit(page, "ledger?thread=cart")
    await press(page, "j", "Enter")
    await expect(page.get_by_role("region", name="Ended")).to_contain_text("Cancelled by you")
    assert re.search(r"CANCELLED.*entered by the user.*redis cache", await use_tool("cart", "thread_hint"))
    await press(page, "Enter")
    await expect(page.get_by_role("region", name="In force")).to_contain_text("Restored by you")
    assert "CANCELLED" not in await use_tool("cart", "thread_hint")
    await page.get_by_label("Cancel work that is not listed").fill("dark theme")
    await press(page, "Enter")
    await expect(page.get_by_role("region", name="Ended")).to_contain_text("dark theme")


async def test_the_ledger_of_a_continued_thread_leads_to_the_one_that_the_agent_reads(page):
    await compacted_thread()
    async with Rethread.open() as store:
        await store.thread("sequel", reach="all").call_tool("thread_hint", {"continue_from": "cart"})
    await visit(page, "ledger?thread=cart")
    await page.locator("p.caveat").get_by_role("link").click()
    await expect(page).to_have_url(re.compile("ledger.thread=sequel"))


async def test_stored_markup_stays_text_on_every_page(page):
    await compacted_thread(MARKUP)
    for address in ("?limit=5", "search?q=onerror", *THREAD_PAGES, "item?id=3", "notes?thread=cart&view=changes"):
        await visit(page, address)
        await expect(page.locator("main")).to_contain_text(MARKUP)
        await expect(page.locator("main img, main script")).to_have_count(0)


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_every_page_is_legible_and_fits_a_phone(page, scheme):
    await compacted_thread("Add a redis cache " + "x" * 300)
    await use_tool("cart", "record_decision", kind="cancel_goal", target="Add a redis cache")
    await page.emulate_media(color_scheme=scheme)
    await page.set_viewport_size({"width": 360, "height": 700})
    for address in ("?limit=5", "search?q=redis", *THREAD_PAGES, "item?id=3", "notes?thread=cart&view=changes"):
        await visit(page, address)
        assert await page.evaluate(LOWEST_CONTRAST) >= 4.5, address
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
    background = await page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.search(r"\d+", background)[0]) < 128) == (scheme == "dark")


async def test_a_stopped_viewer_is_reported_on_the_page(page, viewer):
    viewer.process.kill()
    viewer.process.wait()
    await visit(page, "search?q=cart")
    await expect(page.locator("main")).to_contain_text("The viewer has stopped")
