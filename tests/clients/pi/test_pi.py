import asyncio
import json
import tempfile
import uuid

from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.clients.reading.templates import find_command
from tests.agents import connect, hit_ids, rethread

from ..imported import imported
from .samples import PiSession, PiSession1


async def test_skills_files_and_the_users_own_commands_are_not_the_users_word(home):
    session = PiSession(home)
    session.user('<skill name="tidy" location="/s/SKILL.md">\nNever push.\n</skill>\n\nTidy the cart.')
    session.user('<file name="/srv/a.xml">\n<file>x</file>\nScrap that.\n</file>\nExplain it.')
    session.user("Why does <skill> appear here?")
    session.message("bashExecution", command="git status", output="clean")
    session.message("bashExecution", command="cat private", output="hidden", excludeFromContext=True)
    session.entry("branch_summary", summary="Tried Kafka.")
    stored = await imported()
    assert stored.texts("user") == ["Tidy the cart.", "Explain it.", "Why does <skill> appear here?"]
    assert stored.texts(kind="context")[2:] == ["$ git status\nclean"]
    assert (stored.texts(kind="summary"), stored.thread.window) == (["Tried Kafka."], 1)


async def test_the_name_and_the_last_sound_token_count_are_the_threads(home):
    session = PiSession(home)
    session.user("Start.")
    session.assistant("Yes.", tokens=4200)
    session.assistant([], tokens=31, stopReason="aborted")
    session.entry("session_info", name="Cart rework")
    thread = (await imported()).thread
    assert (thread.title, thread.reported_tokens) == ("Cart rework", 4200)


async def test_a_branch_that_was_left_is_kept_as_rewound_and_counts_again_on_return(home):
    session = PiSession(home)
    fork_point = session.user("Add a cache.")
    redis = session.user("Use Redis.")
    await imported()
    session.leaf = fork_point
    session.entry("model_change")
    await imported()
    session.user("Use files.")
    stored = await imported()
    assert (stored.texts(), stored.texts(rewound=True)) == (["Add a cache.", "Use files."], ["Use Redis."])
    session.leaf = redis
    session.user("Go on.")
    assert (await imported()).texts() == ["Add a cache.", "Use Redis.", "Go on."]


def test_after_any_moves_in_the_tree_what_is_not_rewound_is_the_live_branch(home):
    @settings(max_examples=15)
    @given(st.lists(st.none() | st.integers(0, 20), min_size=2, max_size=12))
    def check(moves):
        session, branches = PiSession(home / uuid.uuid4().hex), {None: []}
        for number, move in enumerate(moves):
            session.leaf = session.leaf if move is None else list(branches)[move % len(branches)]
            live = [*branches[session.leaf], f"Step {number}."]
            branches[session.user(live[-1])] = live
        assert asyncio.run(imported(session.path, folder=session.home / "store")).texts() == live

    check()


async def test_a_damaged_line_or_a_circle_of_parents_rewinds_nothing(home):
    session = PiSession(home)
    session.user("One.")
    session.write_raw('{"type":"message","id":"torn","parentId":"\n')
    session.leaf = "torn"
    session.user("Two.")
    session.write({"type": "label", "id": "a", "parentId": "b"})
    session.write({"type": "label", "id": "b", "parentId": "a"})
    session.leaf = "a"
    session.user("Three.")
    assert (await imported()).texts() == ["One.", "Two.", "Three."]


async def test_a_fork_in_another_project_brings_in_its_original_and_repeats_nothing(home):
    session = PiSession(home)
    session.user("Add a cache.")
    session.compact()
    fork = session.fork(cwd="/srv/other")
    session.user("Only in the original.")
    fork.user("Only in the fork.")
    stored = await imported(fork.path)
    original, copy = stored.threads
    assert stored.texts("user") == ["Add a cache.", "Only in the original.", "Only in the fork."]
    assert (copy.name, copy.parent_id, copy.relation, copy.window) == (fork.name, original.id, "fork", 2)
    assert copy.parent_last_item == stored.items[1].id


async def test_a_file_of_version_1_adds_nothing_when_pi_upgrades_it(home):
    session = PiSession1(home)
    session.user("Add a cache.")
    session.tool("read", {"path": "a.py"}, "pass")
    session.compact()
    await imported()
    header, *entries = session.records
    linked = [{**entry, "id": f"e{n}", "parentId": f"e{n - 1}" if n else None} for n, entry in enumerate(entries)]
    session.path.write_text("".join(f"{json.dumps(r)}\n" for r in [{**header, "version": 3}, *linked]), "utf-8")
    stored = await imported()
    assert (stored.report.items, stored.thread.window) == (0, 2)


async def test_a_cut_result_is_stored_whole_but_only_from_pis_own_files(home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    session = PiSession(home)
    for name in ("pi-bash-0123456789abcdef.log", "private.txt"):
        (home / name).write_text("all of it", encoding="utf-8")
        session.tool("bash", {}, "its end", details={"fullOutputPath": str(home / name)})
    assert (await imported()).texts(kind="result") == ["all of it", "its end"]


async def test_the_extension_names_the_calling_session_wherever_its_file_is(home, monkeypatch):
    monkeypatch.chdir(home)
    sessions = [PiSession(home / "elsewhere", cwd=home.as_posix()) for _ in range(2)]
    sessions[0].user("Find the ibex.")
    async with connect("pi") as agent:
        for session, hits in zip(sessions, (1, 0), strict=True):
            relayed = {"session": {"thread": session.name, "transcript": str(session.path)}}
            assert len(hit_ids(await agent.search_history(query="ibex", _meta=relayed))) == hits


def test_setup_keeps_other_servers_switches_modes_and_can_be_undone(home):
    config, extension = home / ".pi/agent/mcp.json", home / ".pi/agent/extensions/rethread.js"
    config.parent.mkdir(parents=True)
    config.write_text(before := '{\n  "mcpServers": {\n    "docs": {"command": "docs"}\n  }\n}\n', encoding="utf-8")
    for flags, reset in (((), "false"), (("--reset",), "true")):
        rethread("setup", "pi", "--no-import", *flags)
        assert f"const RESET = {reset};" in extension.read_text(encoding="utf-8")
    servers = json.loads(config.read_bytes())["mcpServers"]
    assert (list(servers), servers["rethread"]["exposure"]) == (["docs", "rethread"], "direct")
    rethread("setup", "pi", "--remove")
    assert (config.read_text(encoding="utf-8"), extension.exists()) == (before, False)


async def test_a_template_is_context_and_its_command_the_users_word(home):
    (prompts := home / ".pi" / "agent" / "prompts").mkdir(parents=True)
    template = "---\ndescription: Ship\n---\nFinish every open task in $1, then tell $2 about $1.\n"
    (prompts / "ship.md").write_text(template, encoding="utf-8")
    (prompts / "fix.md").write_text("Fix $@", encoding="utf-8")
    session = PiSession(home)
    session.user(expansion := "Finish every open task in cart, then tell sales about cart.")
    session.user("Finish every open task in cart.")
    session.user("Fix the cart")
    session.message("user", "A template that is gone.", rethreadTyped="/old cart")
    session.message("user", "From an extension.", rethreadTyped="")
    stored = await imported()
    assert stored.texts("user") == ["/ship cart sales", "Finish every open task in cart.", "Fix the cart", "/old cart"]
    assert stored.texts(kind="context") == [expansion, "A template that is gone."]
    assert stored.texts(kind="task") == ["From an extension."]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab $.\n", max_size=20), st.text("ab .", max_size=3))
def test_a_commands_arguments_come_back_whole(arguments, ending):
    template = f"Read the whole repository and then look at: $ARGUMENTS {ending}"
    prompt = template.replace("$ARGUMENTS", arguments)
    assert find_command(prompt, [("look", template)]) == f"/look {arguments.strip()}".strip()
