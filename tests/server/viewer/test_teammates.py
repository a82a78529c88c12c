import pytest
from playwright.async_api import expect

from rethread.api.projects.notes import save_shared_edit
from rethread.api.projects.rules import add_rule
from tests.api.teams.conftest import team  # noqa: F401

from .browsing import click, click_on, in_one_loop, press, visit

pytestmark = in_one_loop

CORRECTIONS = "main button:is(:text('Rename'), :text('Forget'), :text('Edit'), :text('Delete'), :text('New note'))"


@pytest.fixture
async def bob(team, monkeypatch):  # noqa: F811
    await team.ada.call("write_note", "cart", path="plan.md", text="Ids first.")
    await save_shared_edit(team.ada.project(), "ports.md", None, "Staging is 8443.")
    await add_rule(team.ada.project(), "Never drop a table.")
    await team.ada.sync()
    await team.bob.write("till", team.bob.shop, "Fix the till.")
    await team.bob.sync()
    monkeypatch.setenv("RETHREAD_HOME", str(team.bob.folder))
    return team.bob


@pytest.mark.sqlite
async def test_what_a_teammate_shared_names_them_and_offers_no_correction(bob, page):
    await click_on(page.locator(".thread", has_text="shared by ada"))
    await expect(page.locator(".page-header")).to_contain_text("shared by ada")
    await expect(page.locator(".said .who")).to_have_text(["Teammate", "Assistant"])
    await expect(page.locator(".tabs a")).to_have_text(["Conversation", "Notes", "Recap", "Files", "Failures"])
    await expect(page.locator(".items .caveat")).to_have_count(0)
    await click(page, "User")
    await expect(page.locator(".said .who")).to_have_text(["Teammate"])
    await expect(page.locator(CORRECTIONS)).to_have_count(0)
    await press(page, "2")
    await expect(page.locator(".panel")).to_contain_text("Ids first.")
    await expect(page.locator(CORRECTIONS)).to_have_count(0)
    await visit(page, "search?q=staging")
    await click_on(page.locator(".hit", has_text="ada"))
    await expect(page.locator(".panel")).to_contain_text("Shared by ada.Staging is 8443.")
    await expect(page.locator(".panel button")).to_have_count(0)

    await visit(page, "ledger?thread=till")
    await expect(page.locator(CORRECTIONS)).to_have_count(2)
    await click_on(page.locator(".proposed summary", has_text="from ada"))
    await click(page, "Accept Never drop a table.")
    await expect(page.locator(".outcome .entry")).to_contain_text("Never drop a table.")
    await press(page, "u")
    await expect(page.locator(".decision .badge")).to_have_text(["proposed", "from ada"])
