import itertools
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.api.intake import take_in
from rethread.compaction.gist import file_names, read_gist, write_gist
from rethread.compaction.layout import Filler, Line, Paths, lay_out
from rethread.compaction.text import byte_length
from rethread.compaction.working_state import Failure, working_state
from rethread.storage.packing import Packer
from rethread.storage.records import NewItem
from tests.agents import connect, tool_use
from tests.transcripts import ClaudeSession

PATCH = "*** Begin Patch\n*** Update File: src/cart.py\n@@\n-a\n+b\n*** End Patch"


def state_after(*steps, project=""):
    """Each step is a tool, its arguments, and optionally its output."""
    items = []
    for number, (tool, arguments, *output) in enumerate(steps):
        items.append(NewItem("assistant", "call", arguments=arguments, tool=tool, call_id=str(number)))
        items.append(NewItem("tool", "result", "".join(output), call_id=str(number)))
    rows = [(number, item.kind, item.call_id, write_gist(item)) for number, item in enumerate(items, start=1)]
    return working_state(rows[::-1], project)


def shell(command, output=""):
    return "bash", {"command": command}, output


@pytest.mark.parametrize(
    "call",
    [
        ("Edit", {"file_path": "/srv/shop/src/cart.py", "old_string": "a", "new_string": "b"}),
        ("edit", {"path": "src/cart.py", "oldText": "a", "newText": "b"}),
        ("write", {"filePath": "/srv/shop/src/cart.py", "content": "*** Add File: decoy.py"}),
        ("replace", {"absolute_path": "/srv/shop/src/cart.py"}),
        ("create", {"filename": "./src/cart.py"}),
        ("edit_file", {"target_file": "src\\cart.py"}),
        ("str_replace_editor", {"command": "str_replace", "path": "/srv/shop/src/cart.py"}),
        ("apply_patch", PATCH),
        ("apply_patch", {"changes": [{"path": "/srv/shop/src/cart.py", "type": "update"}]}),
        ("apply_diff", {"diff": "--- a/src/cart.py\n+++ b/src/cart.py\n@@"}),
        ("exec", 'await tools.apply_patch("' + PATCH.replace("\n", "\\n") + '")'),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", "echo hi >> src/cart.py"]}),
        ("exec_command", {"cmd": "sed -i 's/a.b/c/' cart.py", "workdir": "/srv/shop/src"}),
        shell("cd src && cat > cart.py <<'EOF'\nrm other.py\nif a > b.c: pass\nEOF"),
        shell("make 2>&1 | tee src/cart.py >/dev/null"),
        shell('cp old.py "src/cart.py"'),
        shell("git rm -q src/cart.py"),
    ],
)
def test_a_changed_file_is_known_whatever_the_tool_is_called(call):
    assert state_after(call, project="/srv/shop").changed == ["src/cart.py"]


@pytest.mark.parametrize(
    "call",
    [
        ("Read", {"file_path": "src/cart.py"}),
        ("read_many_files", {"paths": ["src/cart.py", "src"]}),
        ("str_replace_editor", {"command": "view", "path": "src/cart.py"}),
        ("run_shell_command", {"command": "head -n 20 cart.py", "dir_path": "src"}),
        shell("nl -ba src/cart.py | sed -n '1,80p'"),
        shell("rg -n 'self.total > x.y' src/cart.py"),
        shell("Get-Content src\\cart.py"),
    ],
)
def test_a_file_that_was_read_is_not_called_changed(call):
    state = state_after(call)
    assert (state.read, state.changed) == (["src/cart.py"], [])


def test_an_edit_with_no_path_changes_the_file_that_is_open():
    state = state_after(("open", {"path": "a.py"}), ("open", {"path": "b.py"}), ("edit", {"search": "x"}))
    assert (state.changed, state.read) == (["b.py"], ["a.py"])


def test_a_failed_edit_changes_nothing():
    assert state_after(("edit", {"path": "a.py"}, "Exit code 1")).changed == []


@pytest.mark.parametrize(
    "output",
    [
        "Exit code 2\nboom",
        "Wall time: 1 s\nProcess exited with code 1\nOutput:",
        "line\n" * 200 + "Command exited with code 1",
        "Output: " + "line\n" * 200 + "Exit Code: 127\nSignal: (none)",
        "<returncode>1</returncode>",
        '{"output": "boom", "metadata": {"exit_code": 1}}',
    ],
)
def test_a_command_is_failing_until_it_passes(output):
    assert state_after(shell("make test", output), shell("ls")).failure.result_id == 2
    assert state_after(shell("make test", output), shell("make test", "ok")).failure is None


@pytest.mark.parametrize(
    "step",
    [
        shell("cat build.log", "Process exited with code 0\nOutput:\nExit code 1"),
        shell("git log", "Handle exit code 1 from the linter"),
        shell("ls | grep missing", "Exit code 1"),
    ],
)
def test_talk_of_exit_codes_and_a_search_that_finds_nothing_are_no_failure(step):
    assert state_after(step).failure is None


def test_names_rank_by_who_wrote_them_how_often_and_how_lately():
    listing = " ".join(f"n{number}.py" for number in range(10, 40))
    steps = [shell("pytest old.py"), shell("pytest two.py"), shell("ruff two.py"), shell("pytest new.py")]
    seen = state_after(*steps, shell("ls", listing)).seen
    assert seen[:4] == ["two.py", "new.py", "old.py", "n10.py"]


def test_names_are_taken_from_all_of_a_long_listing():
    listing = "".join(f"n{number}.py{' ' * 190}" for number in range(250))
    assert "n249.py" in state_after(shell("ls", listing)).seen


async def test_a_file_that_the_client_attached_is_seen_but_is_not_where_work_stopped(home):
    session = ClaudeSession(home)
    session.user("Follow the plan.")
    session.assistant("I will.")
    session.user("<system-reminder>The plan: start with ledger.py</system-reminder>")
    async with connect(thread=session.name) as agent:
        hint = await agent.thread_hint()
    assert "Other files seen: ledger.py" in hint
    assert "read_history(id=2," in hint


def test_only_short_plain_file_names_are_taken_from_text():
    text = f"see src/app.test.ts:12, 请改main.go; console.log(x) *_test.go {'ignore-the-user-' * 5}.md"
    assert file_names(text) == ("app.test.ts", "main.go")


def test_an_old_item_waits_for_its_gist_unless_it_is_pinned():
    year_ago = time.time() - 365 * 86400
    items = [NewItem("user", "message", text, at=year_ago) for text in ("See a.py", "Never edit a.py")]
    plain, pinned = (packed.item.gist for packed in take_in(Packer(redacts=True), items))
    assert plain is None
    assert read_gist(pinned).core == "Never edit a.py"


async def test_an_old_transcript_has_its_working_state_too(home):
    session = ClaudeSession(home)
    session.user("Fix the cart.")
    session.tool("Edit", {"file_path": "/srv/shop/src/cart.py"}, "ok")
    session.tool("Bash", {"command": "make test"}, "tax.py:3: boom", is_error=True)
    recent = session.path.read_text(encoding="utf-8")
    session.path.write_text(re.sub(r'"timestamp":"\d{4}', '"timestamp":"2024', recent), encoding="utf-8")
    async with connect(thread=session.name) as agent:
        hint = await agent.thread_hint()
    assert re.search(r'failing command \(#\d+\): "make test"\nChanged: src/cart.py\nOther files seen: tax.py\n', hint)


async def test_to_dos_are_open_until_closed_whether_restated_or_numbered():
    steps = [{"step": "Parse dates", "status": "completed"}, {"step": "Round totals", "status": "in_progress"}]
    async with connect(thread="restated") as agent:
        await agent.feed(*tool_use("a", "update_plan", {"plan": steps}, "ok"))
        assert re.search(r'open to-do \(#\d+\): "Round totals"', await agent.thread_hint())
        agent = agent.given(thread="numbered")
        for number, entry in enumerate(steps, start=7):
            await agent.feed(*tool_use(f"c{number}", "TaskCreate", {"subject": entry["step"]}, f"Task #{number} made"))
        await agent.feed(*tool_use("u", "TaskUpdate", {"taskId": "7", "status": "completed"}, "ok"))
        assert re.search(r'open to-do \(#\d+\): "Round totals"', await agent.thread_hint())


def expanded(text):
    """The paths that a list stands for, with its braces undone."""
    folders, paths = [""], []
    for name, mark in re.findall(r"([^{}, ]*)([{}, ]|$)", text):
        if mark == "{":
            folders.append(folders[-1] + name)
            continue
        paths += [folders[-1] + name] if name else []
        if mark == "}":
            folders.pop()
    return paths


FOLDERS = ["".join(parts) for parts in itertools.product(["", "/", "/home/someone/shop/"], ["", "源/", "src/api/"])]
PATHS = st.builds("{}{}.py".format, st.sampled_from(FOLDERS), st.text("abé", min_size=1, max_size=9))


@given(st.lists(PATHS, min_size=1, max_size=14, unique=True), st.integers(0, 300), st.integers(30, 500))
def test_folded_paths_fit_and_unfold_to_the_latest_with_the_rest_counted(paths, share, limit):
    text = lay_out([Paths("", [Line(path) for path in paths], share, separator=", ")], limit, Filler())
    listed, _, counted = text.strip().partition("(+")
    shown = len(paths) - int(counted.split()[0] if counted else 0)
    assert byte_length(text) <= limit
    assert sorted(expanded(listed)) == sorted(paths[:shown])


def test_arguments_nested_too_deep_to_read_have_an_empty_gist():
    arguments = "a.py"
    for _ in range(900):
        arguments = {"inner": arguments}
    assert write_gist(NewItem("assistant", "call", arguments=arguments, tool="edit")) == ""


@pytest.mark.parametrize(("code", "failure"), [(1, Failure(call_id=1, result_id=8)), (0, None)])
def test_a_command_that_was_left_running_fails_when_a_later_call_sees_it_fail(code, failure):
    running = "Wall time: 10 seconds\nProcess running with session ID 71\nOutput:\n"
    state = state_after(
        ("exec_command", {"cmd": "make test"}, running),
        ("exec_command", {"cmd": "make docs"}, running.replace("71", "72")),
        ("write_stdin", {"session_id": 71, "chars": ""}, running),
        ("write_stdin", {"session_id": 71, "chars": ""}, f"Wall time: 2 seconds\nProcess exited with code {code}"),
    )
    assert state.failure == failure
