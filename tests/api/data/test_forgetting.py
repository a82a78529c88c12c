import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
import tantivy

from rethread.api.calls.access import Access
from rethread.api.calls.opening import open_call
from rethread.api.calls.request import Request
from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.data.forgetting import forget
from rethread.api.data.leftovers import is_wipe_due
from rethread.api.data.preview import preview
from rethread.api.data.preview_wording import describe
from rethread.api.data.quotes import CLEAR, Quotes
from rethread.api.data.targets import Target, choose
from rethread.api.service import open_service
from rethread.api.settings import Settings
from rethread.api.tools.compact import start_window
from rethread.api.tools.running import run_tool
from rethread.storage.bodies import unpack
from rethread.storage.errors import RethreadError
from tests.agents import connect, hit_ids, rethread, tool_use
from tests.fake_endpoints import fake_endpoint
from tests.postgres import sqlite_file, url_for
from tests.transcripts import ClaudeSession, CodexRollout

WORD = "xylocarp"
SECRET = f"The gate opens to the word {WORD} and to no other"


def traces(home, word=WORD):
    """Wherever the word can be had from: a file's bytes, a compressed row, or an index's terms."""
    folder = home / "store"
    found = [file.name for file in folder.rglob("*") if file.is_file() and word.encode() in file.read_bytes().lower()]
    with closing(sqlite3.connect(file := sqlite_file(folder))) as database:
        found += ["rows"] * (word.encode() in file.read_bytes().lower())
        for table in ("items", "notes"):
            rows = database.execute(f"SELECT id, body FROM {table}")
            found += [f"{table} {number}" for number, body in rows if word in unpack(body).lower()]
    for index in folder.rglob("index/*/meta.json"):
        found += ["index"] * bool(tantivy.Index.open(str(index.parent)).searcher().doc_freq("words", word))
    return found


async def forget_now(**chosen):
    async with open_service() as service:
        target = await choose(service, **chosen)
        found = await preview(service, target, quotes := Quotes())
        await forget(service, target, quotes)
        return found and describe(found, with_text=True)


async def import_all(*paths):
    async with open_service() as service:
        return (await import_sources(service, find_sources(paths))).items


async def texts(store):
    return [unpack(body) for (body,) in await store.database.rows("SELECT body FROM items ORDER BY id")]


async def id_of(store, text):
    return next(item.id for item in (await store.items.get_many(range(200))).values() if item.text == text)


async def test_an_item_leaves_no_trace_in_any_file_while_a_server_runs(home):
    async with connect(stdio=True, thread="gate") as agent:
        secret, *kept = await agent.say(SECRET, "Understood", "Now paint the fence")
        await agent.record_decision(kind="cancel_goal", target="old lock", text=f"use {WORD}", source=f"#{secret}")
        await agent.feed(*tool_use("c1", "search_history", {"query": WORD}, await agent.search_history(query=WORD)))
        await agent.compact(strategy="summary", summary=f"A password, {WORD}, was chosen.")
        other = agent.given(thread="elsewhere")
        await other.say("Unrelated work")
        await other.feed(*tool_use("c1", "read_history", {"id": secret}, await other.read_history(id=secret)))
        await other.feed(*tool_use("c2", "list_history", {}, await other.list_history(scope="all")))
        command = {"command": f"rethread forget {secret} --dry-run"}
        await other.feed(*tool_use("c3", "Bash", command, rethread("forget", secret, "--dry-run").stdout))
        await agent.given(thread="sequel").thread_hint(continue_from="gate")
        await agent.search_history(query="locar", exact=True)
        assert {"index", "rows" if url_for(home / "store") else "rethread.db-wal"} <= set(traces(home))

        said = rethread("forget", f"#{secret}", "--yes").stdout

        assert f"#{secret} user" in said
        assert WORD not in said
        assert traces(home) == []
        for query in ({"query": WORD}, {"query": "locar", "exact": True}, {"query": "xyloc"}):
            assert (await agent.search_history(**query, scope="all")).startswith("No match")
        await agent.refused("read_history", id=secret)
        hint = await agent.thread_hint()
        assert WORD not in hint
        assert "old lock" in hint
        assert hit_ids(await agent.list_history(window=1)) == kept
        assert "Unrelated work" in await other.search_history(query="unrelated")


async def test_no_copy_survives_in_pages_that_rows_were_moved_out_of(home, store):
    async with connect(thread="t") as agent:
        await agent.say(*[SECRET] * 200)
    # SQLite leaves such copies only now and then, as it balances its pages. This leaves them for certain.
    with closing(sqlite3.connect(store.database.path)) as other:
        other.executescript("PRAGMA secure_delete = OFF; CREATE TABLE moved AS SELECT * FROM items; DROP TABLE moved")
    await forget_now(thread="t")
    assert traces(home) == []


async def test_a_file_of_messages_stays_out_when_moved_and_another_with_the_same_opening_is_untouched(home, store):
    for name, request in (("first", SECRET), ("second", "Paint the fence")):
        messages = [{"role": "system", "content": "You are a careful gardener."}, {"role": "user", "content": request}]
        (home / f"{name}.json").write_text(json.dumps(messages), encoding="utf-8")
        await import_all(home / f"{name}.json")
    await forget_now(thread="first")
    await import_all(shutil.copyfile(home / "first.json", home / "moved.json"))
    assert await texts(store) == ["You are a careful gardener.", "Paint the fence"]


async def test_ids_are_not_given_out_again():
    async with connect(thread="t") as agent:
        ids = await agent.say("one", "two")
        await forget_now(thread="t")
        assert (await agent.say("three"))[0] == ids[-1] + 1


async def test_a_repeated_batch_does_not_bring_an_item_back(home):
    async with connect(thread="t") as agent:
        ids = await agent.feed({"role": "user", "content": SECRET}, key="k")
        await forget_now(items=tuple(ids))
        assert await agent.feed({"role": "user", "content": SECRET}, key="k") == ids
    assert traces(home) == []


async def test_a_moved_or_rewritten_transcript_and_a_forks_copy_bring_back_nothing(home, store, tmp_path):
    session = ClaudeSession(home)
    session.user(SECRET)
    session.write({"type": "ai-title", "aiTitle": f"About {WORD}", "sessionId": session.session_id})
    session.assistant("Understood")
    session.user("Now paint the fence")
    await import_all()
    await forget_now(items=(await id_of(store, SECRET),))
    fork = session.fork(session.records[:1] + session.records[2:])
    fork.write({"type": "ai-title", "aiTitle": f"About {WORD}", "sessionId": fork.session_id})
    fork.compact(f"The user told me {WORD}.")
    fork.user("And the shed")
    shutil.copy(session.path, tmp_path / session.path.name)
    session.path.write_text("".join(json.dumps(record) + "\n" for record in session.records), encoding="utf-8")
    await import_all()
    await import_all(tmp_path / session.path.name)
    assert traces(home) == []
    assert await texts(store) == ["Understood", "Now paint the fence", "And the shed"]
    assert (await store.threads.named("local", session.name)).title == "Now paint the fence"


async def test_a_live_thread_goes_with_its_subagents_and_unread_turns_and_is_captured_afresh(home, store):
    session = ClaudeSession(home)
    session.user(SECRET)
    session.write({"type": "custom-title", "customTitle": f"About {WORD}", "sessionId": session.session_id})
    session.compact(f"We spoke of {WORD}.")
    async with connect("claude-code") as agent:
        await agent.given(session.calling()).write_note(path="plan.md", text=SECRET)
        await agent.given(session.calling()).record_decision(kind="add_goal", target=WORD)
        ClaudeSession(home, session.session_id, "a1").user(f"Look into {WORD}")
        session.assistant(f"Not yet read: {WORD}")
        assert "2 threads" in await forget_now(thread=session.name[:6])
        assert await import_all() == 0
        assert await store.threads.all() == []

        session.user("A new subject")
        assert "A new subject" in await agent.given(session.calling()).thread_hint()
    assert await import_all() == 0
    assert traces(home) == []


async def test_a_continuation_keeps_its_own_and_loses_what_it_inherited(home):
    async with connect() as agent:
        first, second = agent.given(thread="first"), agent.given(thread="second")
        await first.say(SECRET)
        await first.write_note(path="log.md", text=f"{WORD}\n")
        await second.thread_hint(continue_from="first")
        await second.say("Paint the fence")
        await second.write_note(path="log.md", text="painted\n", append=True)
        await second.write_note(path="log.md", text="dried\n", append=True)
        await second.compact(strategy="summary")
        assert 'thread="second"' in (await forget_now(thread="first")).partition("came from it")[2]
        assert traces(home) == []
        assert (await second.read_note(path="log.md")).endswith("\npainted\ndried\n")
        assert "14 bytes" in await second.read_note()
        assert "Paint the fence" in await second.thread_hint()


async def test_a_reply_that_quoted_it_is_not_imported_later(home, store):
    first = CodexRollout(home)
    first.user(SECRET)
    await import_all()
    later = CodexRollout(home)
    later.user("What was the word?")
    later.tool("mcp__notes__search_history", {"query": "gate"}, f"#1 user\n  {SECRET}")
    later.tool("shell", {"command": "ls"}, "fence.txt")
    await forget_now(thread=first.name)
    await import_all()
    assert traces(home) == []
    assert {"What was the word?", "fence.txt"} <= set(await texts(store))


async def test_a_project_goes_with_its_transcripts_that_were_never_imported(home, store, tmp_path):
    project = tmp_path / "shop"
    CodexRollout(home, cwd=str(project)).user(SECRET)
    CodexRollout(home, cwd=str(tmp_path / "garden")).user("Plant beans")
    await import_all()
    ClaudeSession(home, cwd=str(project)).user(SECRET)
    await forget_now(folder=project)
    ClaudeSession(home, cwd=str(project)).user("A fresh start", timestamp=time.time() + 1)
    await import_all()
    assert traces(home) == []
    assert await texts(store) == ["Plant beans", "A fresh start"]


@pytest.mark.parametrize(
    ("option", "slip", "answer"),
    [
        ("--project", "", "it is empty"),
        ("--project", "no-such-folder", "holds nothing of that"),
        ("--before", "60", "write 60d"),
        ("--before", "3m", "3min or 3mo"),
        ("--before", "15 May", "a year in four digits"),
    ],
)
async def test_a_slip_in_an_option_forgets_nothing(home, store, tmp_path, option, slip, answer):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    CodexRollout(home, cwd=str(tmp_path / "shop")).user("Plant beans")
    await import_all()
    done = rethread("forget", option, slip, "--yes", check=False, cwd=tmp_path / "shop")
    assert answer in done.stdout + done.stderr
    assert await texts(store) == ["Plant beans"]


async def test_the_preview_says_which_moment_was_understood(home):
    ClaudeSession(home).user("Plant beans", timestamp="2024-03-01T10:00:00Z")
    await import_all()
    assert "from before 2024-03-05 00:00." in rethread("forget", "--before", "5 March 2024", "--dry-run").stdout


async def test_before_a_date_takes_the_old_part_of_a_thread_and_of_a_note(home, store):
    session, unread = ClaudeSession(home), ClaudeSession(home)
    session.user(SECRET, timestamp="2024-03-01T10:00:00Z")
    session.user("Recent", timestamp="2024-03-09T10:00:00Z")
    await import_all()
    unread.user(SECRET, timestamp="2024-02-01T10:00:00Z")
    async with connect(thread="fed") as agent:
        await agent.write_note(path="log.md", text=f"{WORD}\n")
        await agent.write_note(path="old.md", text=WORD)
        await agent.record_decision(kind="add_goal", target=WORD)
        for table in ("notes", "decisions"):
            await store.database.write(f"UPDATE {table} SET at = 1700000000")
        await agent.write_note(path="log.md", text="new\n", append=True)
        await forget_now(before="2024-03-05")
        await import_all()
        assert traces(home) == []
        assert await texts(store) == ["Recent"]
        assert (await agent.read_note(path="log.md")).endswith(")\nnew\n")
        assert "1 note," in await agent.read_note()


async def test_what_repeats_an_item_in_other_words_is_named_and_can_be_forgotten_too(home):
    async with connect(thread="t") as agent:
        await agent.say("Hello")
        secret, repeat = await agent.say(SECRET, f"So it opens to the word {WORD}.")
        await agent.write_note(path="gate.md", text=SECRET)
        staying = (await forget_now(items=(secret,))).partition("stay unless")[2]
        assert f"#{repeat} " in staying
        assert "note gate.md" in staying
        await forget_now(items=(repeat,))
        await forget_now(thread="t", note="gate.md")
    assert traces(home) == []


async def test_an_earlier_export_does_not_bring_it_back(home, store, tmp_path):
    async with connect() as agent:
        secret, _ = await agent.given(thread="kept").say(SECRET, "Understood")
        await agent.write_note(path="gate.md", text=SECRET, thread="kept")
        await agent.given(thread="gone").say(f"More on {WORD}")
        await agent.record_decision(kind="add_goal", target=WORD, thread="gone")
    rethread("export", tmp_path / "all.jsonl")
    await forget_now(items=(secret,))
    await forget_now(thread="kept", note="gate.md")
    await forget_now(thread="gone")
    assert "Left out 4 records" in rethread("import", tmp_path / "all.jsonl").stdout
    assert traces(home) == []
    assert [thread.name for thread in await store.threads.all()] == ["kept"]


async def test_a_summary_that_was_being_written_is_not_stored(home):
    async with connect(thread="t") as agent:
        [secret, _] = await agent.say(SECRET, "Understood")
    with fake_endpoint(replies=[f"The word is {WORD}."]) as endpoint:
        async with open_service(settings=Settings(summariser=endpoint.settings())) as service:
            request = Request(on_progress=lambda *_: forget(service, Target(items=(secret,))))
            call = await open_call(Access(service, request), "t")
            with pytest.raises(RethreadError, match="compact again"):
                await start_window(call, "summary")
    assert traces(home) == []


async def test_a_reader_that_holds_the_log_is_reported_and_a_later_run_finishes(home):
    async with connect(thread="t") as agent:
        await agent.say(SECRET)
    async with open_service(busy_timeout=0.05) as service:
        with closing(sqlite3.connect(home / "store" / "rethread.db")) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM items;")
            with pytest.raises(RethreadError, match="may still be in the store's files"):
                await forget(service, await choose(service, thread="t"))
        assert "Finished" in rethread("forget").stdout
        assert traces(home) == []
        assert not await is_wipe_due(service.store)


async def test_a_name_that_several_owners_use_needs_the_owner_and_takes_only_theirs(store):
    async with open_service() as service:
        for owner in ("local", "ada", "bob"):
            messages = [{"role": "user", "content": f"said by {owner}"}]
            await run_tool(service, Request(owner=owner), "append_history", {"messages": messages, "thread": "t"})
    with pytest.raises(RethreadError, match="ada, bob, local"):
        await forget_now(thread="t")
    await forget_now(thread="t", owner="ada")
    assert await texts(store) == ["said by local", "said by bob"]
    await forget_now(before="now", owner="bob")
    assert await texts(store) == ["said by local"]


async def test_nothing_goes_without_a_yes(store):
    async with connect(thread="t") as agent:
        await agent.say(SECRET)
    assert "1 thread, 1 item" in rethread("forget", "-t", "t", "--dry-run", "--yes").stdout
    for answer in ("", "n\n"):
        assert "Nothing was forgotten" in rethread("forget", "-t", "t", input=answer, check=False).stderr
    for arguments in (["--before", ""], ["--thread", ""], ["--owner", "local", "1"], ["1", "2"], ["t"]):
        assert rethread("forget", *arguments, "--yes", check=False).returncode
    assert await texts(store) == [SECRET]
    rethread("forget", "-t", "t", input="y\n")
    assert await texts(store) == []


@pytest.mark.parametrize(
    ("original", "quotation"),
    [
        ("Move the launch\nto the ninth of May, quietly", 'said: "move the launch↵to the ninth of…"'),
        ("把发布会改到五月九日", "用户说把发布会改到五月"),
        ("hunter2-swordfish", "query: HUNTER2 swordfish"),
    ],
)
def test_a_quotation_is_known_however_it_was_cut_or_spaced(original, quotation):
    quotes = Quotes()
    quotes.add(original)
    assert quotes.overlap(quotation) >= CLEAR
    assert quotes.overlap("Move the ninth launch, 五月") == 0


async def start_in(home, *folders):
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        CodexRollout(home, cwd=str(folder)).user(f"Work on {folder.name}")
    await import_all()


async def test_a_folder_never_stands_for_the_repository_around_it(home, store):
    (home / ".git").mkdir()
    await start_in(home, home / "shop", home / "taxes")
    done = rethread("forget", "-p", home / "shop", "--yes", check=False)
    assert done.returncode
    assert f'--project "{home.resolve()}" (2 threads' in done.stderr
    assert len(await texts(store)) == 2
    assert "Work on taxes" in rethread("export", "-p", home / "shop").stdout
    assert f"of the project {home.resolve()}." in rethread("forget", "-p", home, "--yes").stdout
    assert await texts(store) == []


async def test_projects_inside_the_folder_are_named_and_stay(home, store):
    await start_in(home, home / "shop", home / "shop" / "src", home / "shopping")
    for said in (await forget_now(folder=home / "shop"), rethread("forget", "-p", home / "shop", check=False).stderr):
        assert f'--project "{(home / "shop" / "src").resolve()}" (1 thread' in said
        assert said.count("--project") == 1
    assert sorted(await texts(store)) == ["Work on shopping", "Work on src"]


async def test_a_project_that_became_part_of_a_repository_is_found_by_a_relative_path(home, store):
    await start_in(home, home / "shop" / "src")
    (home / "shop" / ".git").mkdir()
    await start_in(home, home / "shop")
    said = rethread("forget", "-p", ".", "--yes", cwd=home / "shop" / "src").stdout
    assert f'--project "{(home / "shop").resolve()}"' in said
    assert await texts(store) == ["Work on shop"]


async def test_a_notes_holder_is_named_and_so_is_what_still_repeats_it():
    async with connect() as agent:
        await agent.given(thread="job").say("Hello")
        await agent.write_note(path="gate.md", text=SECRET, thread="job")
        for heir in ("edited", "appended", "untouched"):
            await agent.thread_hint(continue_from="job", thread=heir)
        await agent.write_note(path="gate.md", text=f"Mind! {SECRET}", thread="edited")
        await agent.write_note(path="gate.md", text="Since rewritten", thread="edited")
        await agent.write_note(path="gate.md", text=", or so I hear", append=True, thread="appended")
        [repeat] = await agent.given(thread="elsewhere").say(f"I read: {SECRET}")
    with pytest.raises(RethreadError, match='--thread "job"'):
        await forget_now(thread="untouched", note="gate.md")
    staying = (await forget_now(thread="job", note="gate.md")).partition("stay unless")[2]
    assert 'note gate.md of thread "edited"' in staying
    assert staying.count("note gate.md") == 1
    assert f"#{repeat} " in staying


async def test_an_import_counts_what_it_leaves_out_but_not_what_is_still_stored(home, store):
    session = ClaudeSession(home)
    session.user(SECRET)
    session.tool("mcp__rethread__context_status", {}, "Plenty of room")
    await import_all()
    await forget_now(items=(await id_of(store, SECRET),))
    assert "Plenty of room" in await texts(store)
    assert "Left out 1 item " in rethread("import", shutil.copy(session.path, home)).stdout


async def test_forgetting_a_message_neither_revives_a_goal_nor_loosens_a_rule():
    async with connect(thread="t") as agent:
        goal = "migrate the Acme customer billing records to Postgres"
        request, _, tightening = await agent.say(f"Please {goal}.", "I will.", "No more deploys at all.")
        await agent.record_decision(kind="add_goal", target=goal, source=request)
        await agent.record_decision(kind="cancel_goal", target="Postgres migration")
        await agent.record_decision(kind="update_constraint", target="deploys", text="freely")
        await agent.record_decision(kind="update_constraint", target="deploys", text="never", source=tightening)
        await forget_now(items=[request, tightening])
        ledger = await agent.list_history(role="decision")
    assert [line.partition(" (")[0] for line in ledger.splitlines()[1:]] == ["constraint", "CANCELLED, do not resume"]
    assert "freely" not in ledger
    assert "Postgres" not in ledger


@pytest.mark.parametrize("later", ["old", "heir"], ids=["in the same thread", "in a continuation"])
async def test_decisions_hold_when_the_older_ones_that_they_rest_on_are_forgotten(home, store, later):
    outcomes = {"complete_goal": "fence", "defer_goal": "shed", "replace_solution": "pond", "cancel_goal": "path"}
    async with connect() as agent:
        old, new = agent.given(thread="old"), agent.given(thread=later)
        for goal in (*outcomes.values(), "untouched"):
            await old.record_decision(kind="add_goal", target=goal, text=SECRET)
        await store.database.write("UPDATE decisions SET at = 1700000000")
        if later == "heir":
            await new.thread_hint(continue_from="old")
        for kind, goal in outcomes.items():
            await new.record_decision(kind=kind, target=goal, text="as agreed today")
        assert "5 decisions" in await forget_now(before="90d")
        ledger = await new.list_history(role="decision")
        assert "done, do not redo" in await new.thread_hint()
    assert sorted(line.partition(" (")[0] for line in ledger.splitlines()[1:]) == [
        "CANCELLED, do not resume",
        "deferred, wait until asked",
        "done, do not redo",
        "goal stands, approach replaced",
    ]
    assert ledger.count("as agreed today") == 4
    assert traces(home) == []


async def test_forgetting_a_threads_old_part_revives_no_goal_that_it_inherited(home, store):
    async with connect() as agent:
        await agent.record_decision(kind="add_goal", target="fence", thread="first")
        heir = agent.given(thread="heir")
        await heir.thread_hint(continue_from="first")
        await heir.record_decision(kind="cancel_goal", target="fence", text=SECRET)
        await store.database.write("UPDATE decisions SET at = 1700000000")
        await heir.say("Plant beans")
        assert "1 decision: the words" in await forget_now(thread="heir", before="90d")
        assert "CANCELLED" in await heir.list_history(role="decision")
    assert traces(home) == []


async def test_forgetting_a_rewound_message_puts_no_decision_back_in_force(store):
    async with connect(thread="t") as agent:
        await agent.record_decision(kind="add_goal", target="fence")
        [retraction] = await agent.say("Forget the fence")
        await agent.record_decision(kind="cancel_goal", target="fence", source=retraction)
        await store.database.write("UPDATE items SET rewound = TRUE WHERE id = ?", retraction)
        await forget_now(items=(retraction,))
        assert (await agent.list_history(role="decision")).splitlines()[1].startswith("goal (")
