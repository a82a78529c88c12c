"""What was done to a file, what failed, and what was done in a period."""

import json
import random
import re

import pytest

from rethread.api import Rethread
from tests.agents import connect, hit_ids, rethread, tool_use
from tests.transcripts import ClaudeSession, CodexRollout

PATCH = """*** Begin Patch
*** Update File: pay.py
@@
-other = 1
+other = 2
*** Update File: src/pay.py
@@
-retries = 1
+retries = 2
*** End Patch"""
DIFF = "".join(f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-retries = 1\n+retries = 2\n" for name in ("src/pay.py", "b"))
OLD, NEW = "retries = 1", "retries = 2"
EDITS = {
    "Edit": {"file_path": "src/pay.py", "old_string": OLD, "new_string": NEW},
    "MultiEdit": {"file_path": "src/pay.py", "edits": [{"old_string": OLD, "new_string": NEW}]},
    "edit": {"filePath": "./src/pay.py", "oldString": OLD, "newString": NEW},
    "replace": {"file_path": "src\\pay.py", "old_string": OLD, "new_string": NEW, "instruction": "Raise it"},
    "str_replace_editor": {"command": "str_replace", "path": "src/pay.py", "old_str": OLD, "new_str": NEW},
    "apply_patch": {"input": PATCH},
    "patch": {"patchText": PATCH},
    "apply_diff": {"diff": DIFF},
    "shell": {"command": ["apply_patch", PATCH]},
    "exec": f"const patch = {json.dumps(PATCH)};\nawait tools.apply_patch(patch);",
}


def edit(session, path, new, output="Updated.", **fields):
    session.tool("Edit", {"file_path": path, "old_string": "old", "new_string": new}, output, **fields)


def added(reply):
    return re.findall(r"^  \+(.*)", reply, re.MULTILINE)


@pytest.mark.parametrize("tool", EDITS)
async def test_every_kind_of_edit_shows_its_request_and_only_the_lines_of_that_file(tool):
    async with connect(thread="t") as agent:
        await agent.say("Payments should be tried twice before we give up")
        messages = tool_use("a", tool, EDITS[tool], "Done.")
        if isinstance(EDITS[tool], str):  # a program is sent as it is
            messages[0]["tool_calls"][0]["function"]["arguments"] = EDITS[tool]
        await agent.feed(*messages)
        reply = await agent.list_history(file="src/pay.py")
    assert reply.startswith("1 change to src/pay.py.\n#1 user: Payments should be tried twice before we give up\n#2 ")
    assert re.findall(r"^  ([+-].*)", reply, re.MULTILINE) == [f"-{OLD}", f"+{NEW}"]


async def test_a_files_changes_span_the_projects_threads_in_order_without_failed_refused_or_rewound_ones(home):
    first, second = ClaudeSession(home), CodexRollout(home)
    first.user("Charge the card only once, whatever happens")
    edit(first, "/srv/shop/src/pay.py", "one")
    edit(first, "/srv/shop/src/pay.py", "failed", "String to replace not found", is_error=True)
    edit(first, "/srv/shop/src/pay.py", "refused", "The user doesn't want to proceed with this.", is_error=True)
    kept = first.assistant("Shall I log each charge too?")
    second.user("Round the amount to cents before charging")
    second.tool("apply_patch", {"input": PATCH.replace(NEW, "two")}, "Success.")
    second.tool("apply_patch", {"input": PATCH}, "apply_patch verification failed: no such lines")
    first.user("No, rewrite it all")
    edit(first, "/srv/shop/src/pay.py", "rewound")
    first.leaf = kept["uuid"]
    first.user("yes")
    edit(first, "/srv/shop/src/pay.py", "three")
    first.call("Edit", {"file_path": "/srv/shop/src/pay.py", "old_string": "old", "new_string": "unanswered"})
    elsewhere = ClaudeSession(home, cwd="/srv/bank")
    edit(elsewhere, "/srv/bank/src/pay.py", "bank")
    rethread("import")
    async with connect(thread=first.name) as agent:
        reply = await agent.list_history(file="src/pay.py")
        assert added(reply) == ["one", "two", "three"]
        assert reply.startswith("3 changes to src/pay.py. Left out: 4 attempts")
        assert re.findall(r"^#\d+ (?:user|assistant): (\w+)", reply, re.M) == ["Charge", "Round", "Shall", "yes"]
        assert re.findall(r'^In thread "(.*)":', reply, re.M) == [second.name, first.name]
        assert added(await agent.list_history(file="src/pay.py", scope="thread")) == ["one", "three"]
        assert added(await agent.list_history(file="src/pay.py", scope="all"))[-1] == "bank"
        assert added(await agent.list_history(file="/srv/shop/src/pay.py", scope="all")) == ["one", "two", "three"]
        assert (await agent.list_history(file="src/pay.py", failed=True)).startswith("2 failed calls to src/pay.py.")
    entries = json.loads(rethread("changes", "src/pay.py", "-p", "/srv/shop", "-n", "2", "--json").stdout)
    assert [(one["thread"], one["lines"][-1]) for one in entries] == [(second.name, "+two"), (first.name, "+three")]


@pytest.mark.parametrize(
    ("project", "edited", "asked", "found"),
    [
        ("/srv/shop", ["/srv/shop/a.md", "a.md", "/srv/shop/docs/a.md", "/tmp/a.md", "data.md"], "a.md", [0, 1]),
        ("/srv/shop", ["/srv/shop/a.md", "a.md", "docs/a.md"], "/srv/shop/docs/../a.md", [0, 1]),
        ("/srv/shop", ["docs/a.md", "src/a.md", "data.md"], "a.md", [0, 1]),
        ("/srv/shop", ["docs/a.md"], "/srv/shop/a.md", []),
        ("/srv/shop", ["/srv/shop/.worktrees/fix/a.md", "/srv/shop/A.md"], "./a.md", [0]),
        ("/srv/shop", ["/srv/fix/src/a.md", "src/a.md", "lib/src/a.md"], "src/a.md", [0, 1]),
        ("/srv/shop", ["/etc/a.md", "a.md"], "/etc/a.md", [0]),
        ("C:\\Shop", ["c:\\shop\\src\\A.md", "src/a.md", "C:\\Shop\\a.md"], "src\\a.md", [0, 1]),
        ("C:\\Shop", ["C:\\Shop\\src\\a.md", "src\\a.md", "/c/Shop/src/a.md"], "c:/shop/SRC/a.md", [0, 1, 2]),
    ],
)
async def test_a_file_is_known_under_every_spelling_of_its_path(home, project, edited, asked, found):
    session = ClaudeSession(home, cwd=project)
    session.user("Go")
    for number, path in enumerate(edited):
        edit(session, path, str(number))
    async with connect(thread=session.name) as agent:
        assert list(map(int, added(await agent.list_history(file=asked)))) == found


async def test_a_path_in_a_worktree_finds_the_changes_made_in_the_main_checkout(home):
    shop, tree = home / "shop", home / "fix"
    (shop / ".git" / "worktrees" / "fix").mkdir(parents=True)
    (tree / "src").mkdir(parents=True)
    (tree / "src" / "pay.py").touch()
    (tree / ".git").write_text(f"gitdir: {shop / '.git' / 'worktrees' / 'fix'}", encoding="utf-8")
    session = ClaudeSession(home, cwd=str(shop))
    edit(session, str(shop / "src" / "pay.py"), "one")
    edit(session, str(shop / "pay.py"), "another file")
    edit(ClaudeSession(home, cwd="/srv/bank"), "src/pay.py", "another project")
    rethread("import")
    assert added(rethread("changes", "pay.py", cwd=tree / "src").stdout) == ["one"]
    assert added(rethread("changes", str(tree / "src" / "pay.py"), "--all", cwd=tree).stdout) == ["one"]


async def test_a_subagents_change_shows_the_users_request_and_its_task(home):
    parent = ClaudeSession(home)
    parent.user("Make the checkout survive a slow bank")
    helper = ClaudeSession(home, parent.session_id, "a1")
    helper.user("Add a timeout in pay.py")
    edit(helper, "pay.py", "timeout")
    parent.user("Something else entirely, and later than that")
    async with connect(thread=parent.name) as agent:
        reply = await agent.list_history(file="pay.py")
    assert re.findall(r"^#\d+ ([\w ]+): (\w+)", reply, re.M) == [("user", "Make"), ("system task", "Add")]


@pytest.mark.parametrize("seed", range(4))
async def test_paging_shows_every_change_once_within_the_cap(seed):
    chance = random.Random(seed)
    cap, backwards, made = chance.randrange(1000, 4000), bool(seed % 2), []
    async with connect(thread="t") as agent:
        for number in range(25):
            arguments, fails = (
                {"path": "a.py", "content": "naïve 行\n" * chance.randrange(1, 300)},
                chance.random() < 0.3,
            )
            ids = await agent.feed(*tool_use(f"c{number}", "write", arguments, "Error: denied" if fails else "ok"))
            made += ids[:1] * (not fails)
        pages = await agent.pages("list_history", file="a.py", max_bytes=cap, recent_first=backwards)
    assert hit_ids("\n".join(pages)) == (made[::-1] if backwards else made)
    assert max(len(page.encode()) for page in pages) <= cap


async def test_failures_are_listed_and_searched_whether_or_not_the_client_flags_them(home):
    session = ClaudeSession(home)
    session.user("Fix the invoice tests")
    session.tool("Bash", {"command": "pytest | tail"}, "FAILED tests/a.py::test_invoice\n1 failed in 2s")
    session.tool("Read", {"file_path": "invoice.py"}, "File does not exist.", is_error=True)
    session.tool("Bash", {"command": "grep -r invoice src"}, "Exit code 1", is_error=True)
    session.tool("Bash", {"command": "git push invoice"}, "The user doesn't want to proceed.", is_error=True)
    session.tool("Read", {"file_path": "old.log"}, "FAILED tests/a.py::test_invoice")
    session.tool("Bash", {"command": "pytest | tail"}, "test_invoice ok\n1 passed in 2s")
    async with connect(thread=session.name) as agent:
        reply = await agent.list_history(failed=True)
        assert hit_ids(reply) == [3, 5]
        assert "  #2: pytest | tail (1 failed, test_invoice)\n" in reply
        assert reply.count("The same passed in #12.") == 1
        assert hit_ids(await agent.list_history(failed=True, tool="read")) == [5]
        assert await agent.list_history(failed=True, until="2020") == "0 failed calls."
        assert hit_ids(await agent.search_history(query="invoice", failed=True, exact=True)) == [3, 4]
        assert hit_ids(await agent.search_history(query="test_invoice", failed=True))[0] == 3
        assert "list_history(failed=true" in await agent.search_history(query="push", failed=True, exact=True)
        assert "Drop `role`" in await agent.refused("list_history", failed=True, role="user")
    hits = json.loads(rethread("search", "--failed", "--all", "-e", "invoice", "--json").stdout)
    assert [hit["id"] for hit in hits] == [3, 4]
    assert hit_ids(rethread("failures", "--all").stdout) == [3, 5]


async def test_a_library_thread_lists_its_own_changes_and_failures_and_no_others():
    async with Rethread.open() as memory:
        for name in ("theirs", "mine"):
            thread = memory.thread(name)
            await thread.append(tool_use("a", "write", {"path": "a.py", "content": name}, "ok"))
            await thread.append(tool_use("b", "bash", {"command": f"make {name}"}, "Exit code: 2"))
        assert added(await thread.call_tool("list_history", {"file": "a.py", "scope": "all"})) == ["mine"]
        assert hit_ids(await thread.call_tool("list_history", {"failed": True, "scope": "all"})) == [8]


async def test_a_period_gives_each_active_threads_request_and_outcome_of_that_time(home):
    def work(session, day, request, answer):
        session.user(request, timestamp=f"2026-03-{day:02}T12:00:00Z")
        message = {"role": "assistant", "content": [{"type": "text", "text": answer}]}
        session.record("assistant", message=message, timestamp=f"2026-03-{day:02}T12:01:00Z")

    long, idle, brief = (ClaudeSession(home) for _ in range(3))
    for session in (long, idle):
        work(session, 1, "Sketch the schema", "The schema has four tables.")
    work(long, 10, "Add refunds", "Refunds now reach the ledger.")
    work(brief, 10, "Why is checkout slow?", "A report locks the invoices.")
    for session in (long, idle):
        work(session, 20, "Write the manual", "The manual is drafted.")
    rethread("import")
    period = {"since": "2026-03-08", "until": "2026-03-12"}
    expected = {
        long.name: ["Add refunds", "Refunds now reach the ledger."],
        brief.name: ["Why is checkout slow?", "A report locks the invoices."],
    }
    async with connect(thread=long.name) as agent:
        pages = await agent.pages("list_history", scope="project", limit=1, **period)
        assert [re.findall(r"^#\d+ \w+: (.*)", page, re.M) for page in pages] == list(expected.values())
        assert len(hit_ids(await agent.list_history(**period))) == 2
        assert "Nothing was said" in await agent.list_history(scope="project", since="yesterday")
        assert "Swap them" in await agent.refused("list_history", since="2026", until="2025")
    printed = rethread("recap", "--all", "--json", *(f"--{name}={day}" for name, day in period.items())).stdout
    assert {one["thread"]: [line["text"] for line in one["lines"]] for one in json.loads(printed)} == expected


async def test_the_first_request_and_the_last_answer_outlast_a_busy_middle():
    turns = [f"Never touch table t{n}, and keep index i{n} at {n * 37} rows. " * 2 for n in range(60)]
    async with connect(thread="t") as agent:
        ids = await agent.say("look at the feedback", "ok", *turns, "thanks", "Done. " + turns[0])
        reply = await agent.list_history(scope="all", since="1h", max_bytes=1000)
    assert f"#{ids[0]} user: look at the feedback\n" in reply
    assert f"#{ids[-1]} you: Done." in reply
