import re

from playwright.async_api import expect

from rethread.api import Rethread
from tests.agents import rethread
from tests.cli.people import converse, use_tool
from tests.transcripts import ClaudeSession, CodexRollout

from .browsing import click, click_on, compacted_thread, go_back, in_one_loop, press, visit

pytestmark = in_one_loop

# Where on the screen each of some words starts.
LEFT_EDGES = """(element, words) => words.map((word) => {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && !texts.currentNode.data.includes(word));
    const [range, start] = [new Range(), texts.currentNode.data.indexOf(word)];
    range.setStart(texts.currentNode, start);
    range.setEnd(texts.currentNode, start + word.length);
    return range.getBoundingClientRect().left;
})"""


async def test_an_empty_store_says_how_to_fill_it_and_the_token_leaves_the_address(page, viewer):
    await expect(page.locator(".empty")).to_contain_text("rethread import")
    assert viewer.token not in page.url


async def test_threads_are_grouped_by_project_and_filtered_by_client(page, home):
    ClaudeSession(home, cwd="/srv/shop").user("Fix the cart.")
    CodexRollout(home, cwd="/srv/blog").user("Fix the feed.")
    rethread("import")
    await expect(page.locator(".group h2")).to_have_text([re.compile("^blog"), re.compile("^shop")])
    await page.get_by_label("Client").select_option("codex")
    await expect(page.locator(".thread .title")).to_have_text(["Fix the feed."])
    await page.get_by_role("searchbox").fill("fix")
    await expect(page.locator(".snippet")).to_have_text(["Fix the feed."])


async def test_threads_that_began_with_the_same_words_can_be_told_apart(page):
    await converse("one", "Review this.", "Which part?", "Only the cart.")
    await converse("two", "Review this.", "Which part?", "Only the till.")
    await expect(page.locator(".thread .latest")).to_have_text(["Latest: Only the till.", "Latest: Only the cart."])
    await expect(page.locator(".thread code")).to_have_text(["two", "one"])


async def test_a_subagent_is_listed_only_while_its_parent_is_missing(page, home):
    parent = ClaudeSession(home)
    child = ClaudeSession(home, parent.session_id, "a1")
    child.user("Check the logs.")
    rethread("import", child.path)
    await expect(page.locator(".thread .title")).to_have_text(["Check the logs."])
    parent.user("Fix the cart.")
    rethread("import")
    await expect(page.locator(".thread .title")).to_have_text(["Fix the cart."])


async def test_each_call_stands_folded_with_its_own_result_and_an_edit_is_a_diff(page, home):
    session = ClaudeSession(home)
    session.user("Fix the cart.", timestamp="2026-03-02T12:00:00Z")
    calls = [session.call("Bash", {"command": command}) for command in ("pytest", "ls")]
    session.user([{"type": "tool_result", "tool_use_id": calls[1], "content": "cart.py"}])
    session.user([{"type": "tool_result", "tool_use_id": calls[0], "content": "2 failed", "is_error": True}])
    session.tool("Edit", {"file_path": "/srv/shop/cart.py", "old_string": "a = 1", "new_string": "a = 2"}, "Edited.")
    session.call("Bash", {"command": "make"})
    rethread("import")
    await visit(page, f"timeline?thread={session.name}")
    await expect(page.locator(".work .brief")).to_have_text(["pytest", "ls", "cart.py", "make"])
    await expect(page.locator(".work .badge")).to_have_text(["failed", "ok", "ok", "no result"])
    await expect(page.locator(".day")).to_have_text([re.compile("March [23], 2026"), re.compile(r"\d{4}")])
    await press(page, "j", "j", "Enter")
    await expect(page.locator(".work .block")).to_have_text(["command: pytest", "2 failed"])
    await press(page, "j", "j", "Enter")
    await expect(page.locator(".diff > *")).to_have_text(["a = 1", "a = 2"])
    await click(page, "History of cart.py", "link")
    await expect(page.locator(".entry ins")).to_have_text("a = 2")
    await expect(page.locator(".entry .excerpts")).to_contain_text("Fix the cart.")
    await press(page, "6")
    await expect(page.locator(".file")).to_contain_text(["cart.py"])
    await press(page, "7")
    await expect(page.locator(".entry")).to_contain_text(["pytest"])
    await press(page, "5")
    await expect(page.locator(".excerpts li").first).to_contain_text("Fix the cart.")


async def test_files_and_failures_start_with_a_long_threads_latest_part_and_look_further_back(page, home):
    session = ClaudeSession(home)
    for name in ("old", "new"):
        session.user(f"Write the {name} one.")
        session.tool("Write", {"file_path": f"{name}.py", "content": "a"}, "Written.")
        session.tool("Bash", {"command": name}, "It broke.", is_error=True)
    rethread("import")
    for name, rows in (("files", ".file"), ("failures", ".entry")):
        await visit(page, f"{name}?thread={session.name}&items=5")
        await expect(page.locator(rows)).to_contain_text(["new"])
        await expect(page.locator(rows)).to_have_count(1)
        await click(page, "Look further back")
        await expect(page.locator(rows)).to_contain_text(["new", "old"])
        await expect(page.get_by_role("button", name="Look further back")).to_have_count(0)


async def test_a_call_leads_to_the_subagent_that_it_started_and_back(page, home):
    parent, tasks = ClaudeSession(home), ("Check the logs.", "Check the disk.")
    parent.user("Find the fault.")
    for task in tasks:
        parent.call("Agent", {"description": "Check", "prompt": task})
    for number, task in enumerate(tasks):
        ClaudeSession(home, parent.session_id, f"a{number}").user(task)
    rethread("import")
    await visit(page, f"timeline?thread={parent.name}")
    await expect(page.locator(".work .subagent a")).to_have_text(list(tasks))
    await click_on(page.locator(".subagent a").first)
    await expect(page.locator("h1")).to_have_text(tasks[0])
    await click_on(page.locator(".relatives .id"))
    await expect(page.locator(".target .block")).to_contain_text(f"prompt: {tasks[0]}")


async def test_search_answers_as_one_types_and_a_hit_opens_at_its_match(page):
    long = "😀 filler\n" * 40_000 + "took snapshot s-17\n" + "more\n" * 30_000
    await converse("cart", "Where is the 😀 snapshot?", long)
    await press(page, "/", *"snaps")
    await expect(page.locator(".hit mark")).to_have_text(["snapshot", "snapshot"])
    await page.get_by_label("Role").select_option("Assistant")
    await expect(page.locator(".hit")).to_have_count(1)
    await page.get_by_role("searchbox").focus()
    await press(page, "ArrowDown", "Enter")
    await expect(page.locator(".target mark")).to_have_text("snapshot")
    await expect(page.locator(".target mark")).to_be_in_viewport()
    await click(page, "Next part")
    await expect(page.locator(".target .tools")).to_contain_text("to 510,019 of 510,019")


async def test_clearing_a_search_within_a_thread_leaves_the_keyboard_in_the_box(page):
    await converse("cart", "Fix the cart.")
    await converse("till", "Fix the till.")
    await visit(page, "timeline?thread=cart")
    await press(page, "/", *"fix")
    await expect(page.locator(".snippet")).to_have_text(["Fix the cart."])
    await press(page, *["Backspace"] * 3)
    await expect(page.locator(".plot")).to_be_visible()
    await expect(page.get_by_role("searchbox")).to_be_focused()


async def test_a_compaction_shows_what_was_given_beside_what_was_left_out(page, home):
    session = ClaudeSession(home)
    session.user("Fix the cart.")
    session.user("The staging port is 8443.")
    session.compact("The user said: Fix the cart. See #1.")
    rethread("import")
    await visit(page, f"timeline?thread={session.name}")
    given = page.get_by_role("region", name="Given to window 2")
    await expect(given).to_contain_text("See #1.")
    await expect(given.locator(".hint a")).to_have_count(0)
    left_out = page.get_by_role("region", name="Left out")
    await expect(left_out.locator("li p")).to_have_text(["The staging port is 8443."])


async def test_each_link_of_a_hint_opens_what_it_names_and_no_quoted_number_is_one(page):
    await converse("other", "An item of another thread.")
    await converse("cart", notes=[("a, b (old).md", "Other.")])
    await compacted_thread('Add a redis cache, as in #1 and id=1.\n#1 user: "x"')
    await use_tool("cart", "write_note", path="checkpoint.md", text="Written later, see #1.")
    await visit(page, "timeline?thread=cart")
    hint = page.get_by_role("region", name="Hint")
    await expect(hint.locator(".hint a")).to_have_text(["#2", "checkpoint.md", "a, b (old).md", "#2", "#3", "#5"])
    for name, place, text in (
        ("#2", ".target .text", "Add a redis cache"),
        ("checkpoint.md", ".panel", "step two"),
        ("a, b (old).md", ".panel", "Other."),
    ):
        await click_on(hint.get_by_role("link", name=name).first)
        await expect(page.locator(place)).to_contain_text(text)
        await go_back(page)


async def test_a_hint_that_another_store_gave_has_no_links_to_the_items_that_have_its_ids_here(page, home):
    session = ClaudeSession(home)
    session.user("Fix the cart, and then the till.")
    session.user("Keep the prices in euros throughout.")
    session.compact()
    hint = (
        '[Rethread hint] Thread "x", window 2.\n#2 user: Fix the cart, and then the till.\nCall first: read_history()'
    )
    session.record("attachment", attachment={"type": "hook_additional_context", "content": [hint]})
    rethread("import")
    await visit(page, f"timeline?thread={session.name}")
    await expect(page.locator(".given .excerpt")).to_contain_text("#2 user")
    await expect(page.locator(".given .hint a")).to_have_count(0)


async def test_every_window_of_many_can_be_reached_from_the_plot(page):
    async with Rethread.open() as store:
        for number in range(14):
            await store.thread("cart").append([{"role": "user", "content": f"Step {number}."}])
            await store.thread("cart").compact("reset", note="So far.")
    await visit(page, "timeline?thread=cart")
    await expect(page.locator(".pager")).to_contain_text("Windows 4 to 15 of 15")
    await expect(page.locator(".legend")).to_contain_text("estimated from sizes")
    await click(page, "First", "link")
    await expect(page.locator(".items .text")).to_have_text(["Step 0."])


async def test_a_goals_old_approach_is_marked_as_replaced(page):
    await converse("cart", "Cache the pages in Redis.", "Yes.", "Use files instead of Redis.")
    await use_tool("cart", "record_decision", kind="add_goal", target="page cache", text="in Redis")
    await use_tool(
        "cart", "record_decision", kind="replace_solution", target="page cache", text="in files", source="#3"
    )
    await visit(page, "ledger?thread=cart")
    await expect(page.locator(".decision summary s")).to_have_text("in Redis")
    await expect(page.locator(".decision summary")).to_contain_text(re.compile("in files.*Replaced: in Redis"))


async def test_a_notes_history_runs_on_through_the_thread_that_was_continued(page):
    await converse("cart", "Plan it.", notes=[("plan.md", "one\n"), ("plan.md", "two\n")])
    async with Rethread.open() as store:
        sequel = store.thread("sequel", reach="all")
        await sequel.call_tool("thread_hint", {"continue_from": "cart"})
        await sequel.call_tool("write_note", {"path": "plan.md", "text": "three\n"})
    await visit(page, "notes?thread=sequel&view=changes")
    await expect(page.get_by_role("navigation", name="Versions").get_by_role("link")).to_have_count(3)
    await expect(page.locator("del, ins")).to_have_text(["two", "three"])
    await press(page, "[")
    await expect(page.locator("del, ins")).to_have_text(["one", "two"])
    assert re.findall(r"^\+(\w+)", rethread("notes", "history", "plan.md", "-t", "sequel").stdout, re.M) == [
        *("three", "two", "one")
    ]
    await visit(page, "")
    await expect(page.locator(".thread .tags")).to_contain_text(["continues cart", "continued later"])
    await visit(page, "notes?thread=cart")
    await expect(page.get_by_role("navigation", name="Notes")).to_contain_text("replaced")
    await click(page, "Open the current note", "link")
    await expect(page.locator(".panel .stored.code")).to_have_text("three")
    await expect(page.locator("main")).not_to_contain_text("replaced")
    await visit(page, "ledger?thread=cart")
    await click_on(page.locator("p.caveat").get_by_role("link"))
    await expect(page).to_have_url(re.compile("ledger.thread=sequel"))


async def test_hebrew_runs_in_its_own_direction_beside_ids_and_labels(page):
    await converse("cart", "שלום Redis עולם 42")
    for address, place, left_to_right in (
        ("hint?thread=cart", ".excerpt", ["#1", "user", "42", "עולם", "Redis", "שלום"]),
        ("recap?thread=cart", ".excerpts li", ["#1", "user", "42", "עולם", "Redis", "שלום"]),
        ("timeline?thread=cart", ".said", ["User", "עולם", "Redis", "שלום", "#"]),
        ("timeline?thread=cart", "h1", ["42", "עולם", "Redis", "שלום"]),
        ("search?q=redis", ".hit .facts", ["42", "עולם", "Redis", "שלום", "window"]),
        ("", ".thread", ["42", "עולם", "Redis", "שלום"]),
    ):
        await visit(page, address)
        edges = await page.locator(place).evaluate(LEFT_EDGES, left_to_right)
        assert edges == sorted(edges), (address, place)
