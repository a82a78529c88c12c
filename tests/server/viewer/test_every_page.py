import os
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.cli.people import json_of

from .browsing import click, compacted_thread, in_one_loop, needs, press, visit

pytestmark = in_one_loop

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
VIOLATIONS = """async () => (await axe.run({ preload: false })).violations
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`))"""


def every_page():
    project = quote(json_of("threads")[0]["project"])
    return [
        *("", "search?q=cache", f"project?project={project}", "timeline?thread=cart&window=1&open=2,4"),
        *(f"{name}?thread=cart" for name in ("timeline", "hint", "recap", "failures")),
        *("notes?thread=cart&view=changes", "ledger?thread=cart&open=entry1", "files?thread=cart&file=cart.py"),
        *("notes?thread=cart&form=edit", "timeline?thread=cart&window=1&form=forget-1"),
    ]


async def test_stored_markup_stays_text(page):
    await compacted_thread(f"{MARKUP} cache")
    for address in every_page():
        await visit(page, address)
        await expect(page.locator("main .card").first).to_be_attached()
        await expect(page.locator("main")).to_contain_text("img src=x onerror")
        await expect(page.locator("main img, main script")).to_have_count(0)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
async def test_each_passes_the_accessibility_check_and_fits_the_screen(page, scheme, width):
    axe = Path(needs(os.environ.get("TEST_AXE"), "axe-core, which `source .ci/browser` installs"))
    await compacted_thread("Add a redis cache " + "x" * 300)
    await page.emulate_media(color_scheme=scheme)
    await page.set_viewport_size({"width": width, "height": 700})
    await page.evaluate(axe.read_text(encoding="utf-8"))
    found = {}
    for address in every_page():
        await visit(page, address)
        found[address] = await page.evaluate(VIOLATIONS)
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
    await visit(page, "ledger?thread=cart&open=entry1")
    await click(page, "Cancel Add a redis cache")
    await expect(page.locator(".outcome .new").first).to_be_visible()
    found["after a correction"] = await page.evaluate(VIOLATIONS)
    assert {address: faults for address, faults in found.items() if faults} == {}
    background = await page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.search(r"\d+", background)[0]) < 128) == (scheme == "dark")


async def test_the_keyboard_alone_reads_a_thread_and_corrects_it(page):
    await compacted_thread()
    await expect(page.locator(".thread")).to_be_visible()
    await press(page, "j", "Enter")
    await expect(page.get_by_role("heading", name="Window 2", exact=True)).to_be_visible()
    await press(page, "[", "j", "j", "j", "k", "Enter")
    await expect(page.locator(".work .block").first).to_have_text("command: Add a redis cache, as in #77.")
    await press(page, "3")
    await expect(page.locator(".panel")).to_contain_text("step two")
    await press(page, "j", "j", "Enter")
    await expect(page.locator("del, ins")).to_have_text(["step one", "step two"])
    await press(page, "4", "j", "Enter")
    await expect(page.locator(".events")).to_contain_text("Added")
    await expect(page.locator(".decision.active")).to_have_count(1)
    await page.get_by_role("button", name="Cancel Add a redis cache").wait_for()
    await press(page, "Tab", "Tab", "Enter")
    await expect(page.locator(".decision.cancelled")).to_have_count(1)
    await press(page, "u")
    await expect(page.locator(".decision.active")).to_have_count(1)
    await press(page, "Escape", "?")
    await expect(page.get_by_role("dialog")).to_be_visible()
    await press(page, "Escape", "g")
    await expect(page.locator("h1")).to_have_text("Threads")
