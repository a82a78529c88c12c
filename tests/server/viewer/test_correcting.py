import asyncio
import os
import re

import pytest
from playwright.async_api import expect

from tests.agents import connect, rethread
from tests.cli.people import converse, json_of, use_tool
from tests.hosting import hosted

from .browsing import click, click_on, in_one_loop, press, reload, settled, submit, visit

pytestmark = in_one_loop


@pytest.fixture
def now(page):
    """The hint or the opener, as the page shows it after a correction."""
    return page.locator(".outcome .hint")


async def said(page, words):
    await expect(page.get_by_role("status")).to_contain_text(words)


async def undo(page, words):
    await click(page, "Undo")
    await said(page, words)


@pytest.mark.parametrize("holder", ["this thread", "the project"])
async def test_a_rule_is_added_reworded_and_lifted_and_each_can_be_undone(page, now, holder):
    is_own, first, second = holder == "this thread", "Ask before dropping a table", "Never drop a table"
    await converse("cart", "Fix the cart.")
    await visit(page, "ledger?thread=cart")
    await submit(page, f"Add a rule to {holder}", Wording=first, **{"Short name": "tables"} if is_own else {})
    in_force = now.locator(".entry")
    await expect(now.locator(".entry.new")).to_contain_text(first)
    await undo(page, "Lifted")
    await expect(page.locator(".decision .badge")).to_have_text("lifted")
    await undo(page, "Set the rule" if is_own else "Put in force")
    await expect(page.locator(".decision .badge")).to_have_text("rule")

    name = "tables" if is_own else first
    await click_on(page.locator(".decision summary"))
    await submit(page, f"Reword {name}", Wording=second)
    await expect(in_force).to_contain_text([second])
    await click(page, "Undo")
    await expect(in_force).to_contain_text([first])

    await click(page, f"Lift {name}")
    await said(page, "Lifted")
    assert not re.search(r"constraint \(|from the user:", await use_tool("cart", "thread_hint"))
    await undo(page, "Set the rule" if is_own else "Put in force")
    assert re.search(rf"(constraint \(|from the user:\n).*{first}", await use_tool("cart", "thread_hint"))


async def test_undoing_a_decision_gives_a_goal_the_status_that_it_had(page, now):
    await converse("cart", "Add a page cache, but later.")
    for kind in ("add_goal", "defer_goal"):
        await use_tool("cart", "record_decision", kind=kind, target="page cache")
    await visit(page, "ledger?thread=cart&open=entry1")
    for action, label in (("Cancel", "CANCELLED"), ("Restore", "goal (")):
        await click(page, f"{action} page cache")
        await expect(now.locator(".entry")).to_contain_text(label)
        await undo(page, "Deferred")
        await expect(now.locator(".entry")).to_contain_text("deferred")


async def test_cancelling_a_rule_by_its_name_is_refused_and_other_work_is_not(page, now):
    await converse("cart", "Ask before dropping tables.")
    await use_tool("cart", "record_decision", kind="update_constraint", target="ask before dropping tables")
    await visit(page, "ledger?thread=cart")
    await submit(page, "Cancel other work, which is not listed", **{"Short name": "dropping tables"})
    await expect(page.get_by_role("dialog")).to_contain_text("is a rule, so nothing was cancelled")
    await page.get_by_label("Short name").fill("dark theme")
    await press(page, "Enter")
    await expect(now.locator(".entry")).to_contain_text(["ask before", "CANCELLED"])
    await expect(page.locator(".decision .title")).to_have_text(["ask before dropping tables", "dark theme"])
    await click(now, "decision 2", "link")
    await expect(page.locator(".target .events")).to_contain_text("Cancelled by you")
    await undo(page, "Took back the cancellation")
    await expect(page.locator(".decision .title")).to_have_text(["ask before dropping tables"])
    assert "dark theme" not in await use_tool("cart", "thread_hint")
    await undo(page, "Cancelled “dark theme”")


async def test_a_proposed_rule_is_accepted_or_declined_and_undoing_either_leaves_it_proposed(page, now):
    rule = "Never drop a table."
    await converse("cart", rule)
    async with connect(thread="cart") as agent:
        await agent.record_decision(kind="update_constraint", target="tables", text=rule, source=rule, scope="project")
    await visit(page, "ledger?thread=cart")
    await click_on(page.locator(".proposed summary"))
    for action, status in (("Decline", "lifted"), ("Accept", "rule")):
        await click(page, f"{action} {rule}")
        await expect(page.locator(".decision .badge")).to_have_text(status)
        await expect(now.locator(".entry")).to_have_count(int(action == "Accept"))
        await undo(page, "Went back to proposing")
        await expect(page.locator(".decision .badge")).to_have_text("proposed")
        await expect(now.locator(".entry")).to_have_count(0)


async def test_a_tab_that_is_out_of_date_is_refused_and_a_second_click_records_nothing(page):
    await converse("cart", "Add a page cache.")
    await use_tool("cart", "record_decision", kind="add_goal", target="page cache")
    await visit(page, "ledger?thread=cart&open=entry1")
    await page.route("**/api/ledger?*", lambda route: route.abort())
    for command in ("cancel", "restore"):
        rethread("decisions", command, "page cache", "-t", "cart")
    await click(page, "Cancel page cache")
    await said(page, "'page cache' is active by now")
    await page.unroute_all()
    await reload(page)
    await page.get_by_role("button", name="Cancel page cache").dblclick()
    await said(page, "Cancelled")
    await expect(page.locator(".events li")).to_contain_text(["Added", "Cancelled", "Restored", "Cancelled"])
    await expect(page.locator(".events li")).to_have_count(4)


async def test_after_a_correction_the_page_is_busy_until_it_shows_it(page):
    await converse("cart", "Add a page cache.")
    await use_tool("cart", "record_decision", kind="add_goal", target="page cache")
    await visit(page, "ledger?thread=cart&open=entry1")
    may_answer = asyncio.Event()

    async def hold(route):
        await may_answer.wait()
        await route.continue_()

    await page.route("**/api/ledger?*", hold)
    await page.get_by_role("button", name="Cancel page cache").click()
    await expect(page.locator(".outcome .entry")).to_contain_text("CANCELLED")
    await expect(page.locator("main[aria-busy] .decision.active")).to_have_count(1)
    may_answer.set()
    await settled(page)
    assert await page.locator(".decision.cancelled").count() == 1


async def test_a_message_is_taken_out_of_the_hint_and_put_back(page, now):
    await converse("cart", "Fix the cart.", "Done.", "Never mind the tests.")
    await visit(page, "hint?thread=cart")
    await click(page, "Take out #3")
    await expect(now.locator(".excerpt")).to_have_count(2)
    await expect(page.get_by_role("button", name="Put back #3")).to_be_visible()
    assert "Never mind" not in await use_tool("cart", "thread_hint")
    await undo(page, "Put #3 back")
    await expect(now).to_contain_text("Never mind the tests.")


@pytest.mark.parametrize("scope", ["thread", "project"])
async def test_a_note_is_written_edited_reverted_renamed_and_deleted_and_each_can_be_undone(page, now, scope):
    await converse("cart", "Fix the cart.")
    await visit(page, f"notes?{scope}={'cart' if scope == 'thread' else json_of('threads')[0]['project']}")
    text, title = page.locator(".panel .stored.code"), page.locator(".panel > header h2")
    await submit(page, "New note", Path="plan.md", Text="one")
    await expect(now).to_contain_text("plan.md")
    await undo(page, "Deleted plan.md")
    await undo(page, "Restored plan.md")
    await expect(text).to_have_text("one")

    await submit(page, "Edit plan.md", Text="one two")
    await expect(text).to_have_text("one two")
    await click(page, "Undo")
    await expect(text).to_have_text("one")

    await press(page, "[")
    await click(page, "Revert to this version")
    await expect(page.locator(".panel > header")).to_contain_text("version 6 of 6")
    await expect(text).to_have_text("one two")
    await click(page, "Undo")
    await expect(text).to_have_text("one")

    await submit(page, "Rename plan.md", Path="steps.md")
    await expect(title).to_have_text("steps.md")
    await expect(now).to_contain_text("steps.md")
    await undo(page, "Renamed steps.md to plan.md")
    await expect(title).to_have_text("plan.md")

    await click(page, "Delete")
    await said(page, "Deleted plan.md")
    await expect(now).not_to_contain_text("plan.md")
    await undo(page, "Restored plan.md")
    assert rethread("notes", "read", "plan.md").stdout == "one\n"


async def test_an_edit_keeps_what_the_agent_appended_and_is_refused_after_a_rewrite(page):
    await converse("cart", "Fix the cart.", notes=[("plan.md", "one\n")])
    await visit(page, "notes?thread=cart")
    dialog = page.get_by_role("dialog")
    for append in (True, False):
        await click(page, "Edit plan.md")
        await dialog.get_by_label("Text").fill(f"mine {append}\n")
        await use_tool("cart", "write_note", path="plan.md", text="theirs\n", append=append)
        await click(dialog, "Save")
        await expect(page.locator(".panel .stored.code")).to_have_text("mine True theirs" if append else "theirs")
    await expect(dialog).to_contain_text("was rewritten while you edited it")
    await expect(dialog.get_by_label("Text")).to_have_value("mine False\n")


async def test_renaming_a_thread_can_be_undone_although_another_has_its_old_title(page):
    for name in ("cart", "till"):
        await converse(name, "Review this.")
    await visit(page, "timeline?thread=cart")
    await submit(page, "Rename this thread", Title="The cart")
    await expect(page.locator("h1")).to_have_text("The cart")
    await undo(page, "Review this.")
    await expect(page.locator("h1")).to_have_text("Review this.")


async def test_forgetting_an_item_or_a_thread_shows_the_commands_preview_first(page, now):
    await converse("cart", "Fix the cart.", "Which?", "The door code is walrus.")
    await converse("till", "Fix the till.")
    await visit(page, "timeline?thread=cart")
    for button, arguments in (("Forget #3", ["3"]), ("Forget this thread", ["--thread", "cart"])):
        await click(page, button)
        await expect(page.locator(".preview")).to_have_text(rethread("forget", "--dry-run", *arguments).stdout)
        await click(page, "Forget for good")
        await expect(page.get_by_role("dialog")).to_have_count(0)
        await said(page, "Forgotten")
        await expect(page.locator("body")).not_to_contain_text("walrus")
        await expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    await expect(page.locator(".thread .title")).to_have_text(["Fix the till."])


async def test_a_change_never_goes_to_a_thread_whose_name_only_starts_the_same(page):
    await converse("cart", "Fix the cart.")
    await converse("cart-2", "Fix the till.")
    await visit(page, "ledger?thread=cart")
    await page.route("**/api/outline?*", lambda route: route.abort())
    rethread("forget", "--thread", "cart", "--yes")
    await submit(page, "Cancel other work, which is not listed", **{"Short name": "dark theme"})
    await expect(page.get_by_role("dialog")).to_contain_text("No thread is named 'cart'")
    assert "CANCELLED" not in await use_tool("cart-2", "thread_hint")
    for command in (("forget", "--yes"), ("notes", "edit", "plan.md")):
        assert "No thread is named 'cart'" in rethread(*command, "--thread", "cart", check=False).stderr


async def test_a_projects_page_shows_its_rules_notes_opener_and_sync_state(page):
    await converse("cart", "Fix the cart.", "It is fixed.")
    async with connect(thread="cart") as agent:
        await agent.write_note(path="ports.md", text="Staging is 8443.", scope="project")
    rethread("rules", "add", "Run migrations on a copy first")
    await click_on(page.locator(".group h2 a"))
    await expect(page.get_by_role("region", name="Project rules")).to_contain_text("on a copy first")
    await expect(page.get_by_role("region", name="Sync")).to_contain_text("joined no server")
    opener = page.get_by_role("region", name="Opener")
    await expect(opener.locator(".hint > div")).to_have_text(rethread("opener").stdout.splitlines())
    await click(opener, "ports.md", "link")
    await expect(page.locator(".panel")).to_contain_text("Staging is 8443.")
    await visit(page, "search?q=staging")
    await click_on(page.locator(".hit"))
    await expect(page.locator(".panel")).to_contain_text("Staging is 8443.")


async def test_a_projects_page_says_how_far_this_machine_has_synced(page, tmp_path):
    await converse("cart", "Fix the cart.")
    await click_on(page.locator(".group h2 a"))
    of_server = os.environ | {"RETHREAD_HOME": str(tmp_path / "server")}
    token = rethread("token", "create", "--owner", "ada", env=of_server).stdout.split()[0]
    with hosted(env=of_server) as server:
        rethread("sync", server.url, "--yes", env=os.environ | {"RETHREAD_TOKEN": token})
        await reload(page)
        state = page.get_by_role("region", name="Sync")
        await expect(state).to_contain_text(re.compile(r"Last in step with http://127\.0\.0\.1.*sent: nothing"))
        assert token not in await page.content()
