import re
import sys
from pathlib import Path

import pytest

from tests.agents import rethread
from tests.cli.people import converse, json_of

pytestmark = pytest.mark.usefixtures("project")

MEANWHILE = """
import asyncio
from rethread.api import Rethread
async def write():
    async with Rethread.open() as store:
        await store.thread("cart").call_tool("write_note", dict(path="plan.md", text="agent's\\n", append={append}))
asyncio.run(write())
file.write_bytes(b"mine\\n")
"""


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Makes $EDITOR a program that runs the given code, with `file` as the file to edit."""
    drafts = tmp_path / "drafts"
    drafts.mkdir()
    monkeypatch.setenv("TMPDIR", str(drafts))

    def install(code):
        script = tmp_path / "editor.py"
        script.write_text(f"import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n{code}", encoding="utf-8")
        monkeypatch.setenv("EDITOR", f'"{sys.executable}" "{script}"')
        return drafts

    return install


def plan():
    note = json_of("notes", "read", "plan.md")
    return note["version"], note["text"]


async def test_notes_are_listed_for_the_project_a_thread_or_everywhere(project):
    await converse("cart", notes=[("plan.md", "a"), ("plan.md", "ab")])
    await converse("till", notes=[("keys.md", "b")])
    await converse("post", notes=[("draft.md", "c")], folder=project.with_name("blog"))
    assert [(note["path"], note["version"]) for note in json_of("notes")] == [("keys.md", 1), ("plan.md", 2)]
    assert rethread("notes", "-t", "ca").stdout.startswith("plan.md\t2\t2 B\tjust now\tcart\t")
    assert len(json_of("notes", "list", "--all")) == 3


async def test_a_note_is_read_whole_from_the_thread_that_wrote_it_last():
    long = "a line of the plan\n" * 5000
    await converse("cart", notes=[("plan.md", "first"), ("plan.md", "second")])
    await converse("till", notes=[("plan.md", long)])
    await converse("idle", "Hello.")
    done = rethread("notes", "read", "./plan.md")
    assert (done.stdout, "2 threads have this note" in done.stderr) == (long, True)
    assert rethread("notes", "read", "plan.md", "-t", "cart", "--version", "1").stdout == "first\n"
    assert "no note 'nope.md'" in rethread("notes", "read", "nope.md", check=False).stderr


async def test_history_shows_what_each_version_changed():
    await converse("cart", notes=[("plan.md", "copy\nverify\n"), ("plan.md", "copy\nswitch\n")])
    text = re.sub(r"(?m)^(version \d) .*", r"\1", rethread("notes", "history", "plan.md").stdout)
    assert text == (
        "version 2\n@@ -1,2 +1,2 @@\n copy\n-verify\n+switch\n\nversion 1\n@@ -0,0 +1,2 @@\n+copy\n+verify\n"
    )
    assert [change["version"] for change in json_of("notes", "history", "plan.md", "-n", "1")] == [2]


async def test_an_edit_becomes_a_version_that_the_hint_shows(editor):
    await converse("cart", notes=[("plan.md", "use the café\n")])
    drafts = editor("file.write_bytes(file.read_bytes().replace(b'use', b'avoid'))")
    assert "version 2" in rethread("notes", "edit", "plan.md").stdout
    assert plan() == (2, "avoid the café\n")
    assert "avoid the café" in rethread("hint").stdout
    assert not list(drafts.iterdir())


async def test_what_an_editor_adds_by_itself_is_no_change(editor):
    await converse("cart", notes=[("plan.md", "one\ntwo")])
    editor(r"file.write_bytes(b'\xef\xbb\xbfone\r\ntwo\r\n')")
    assert rethread("notes", "edit", "plan.md").stdout == "Nothing changed.\n"
    assert plan() == (1, "one\ntwo")


async def test_a_new_path_starts_a_note_with_its_secrets_redacted(editor):
    await converse("cart", "Hello.")
    secret = "ghp_" + "aB3dE5gH7jK9" * 3
    editor(f"file.write_bytes(b'token {secret}')")
    assert "1 secret redacted" in rethread("notes", "edit", "plan.md").stdout
    assert secret not in plan()[1]


async def test_what_the_agent_appends_during_an_edit_is_kept(editor):
    await converse("cart", notes=[("plan.md", "first\n")])
    editor(MEANWHILE.format(append=True))
    rethread("notes", "edit", "plan.md")
    assert plan() == (3, "mine\nagent's\n")


@pytest.mark.parametrize(
    ("code", "cause", "stored"),
    [
        (MEANWHILE.format(append=False), "rewritten while you edited", (2, "agent's\n")),
        ("file.write_bytes(b'mine'); sys.exit(1)", "failed", (1, "first\n")),
        (r"file.write_bytes(b'mine \xe9')", "UTF-8", (1, "first\n")),
        ("file.write_bytes(b'mine ' * 300_000)", "at most 1,000,000", (1, "first\n")),
    ],
    ids=["rewritten", "editor failed", "other encoding", "too large"],
)
async def test_an_edit_that_cannot_be_saved_is_kept_in_a_file(editor, code, cause, stored):
    await converse("cart", notes=[("plan.md", "first\n")])
    editor(code)
    done = rethread("notes", "edit", "plan.md", check=False)
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert Path(done.stderr.partition("kept in ")[2].strip()).read_bytes().startswith(b"mine")
    assert plan() == stored


async def test_editing_with_no_terminal_and_no_editor_is_refused_rather_than_left_waiting(project):
    await converse("cart", notes=[("plan.md", "a")])
    result = rethread("notes", "edit", "plan.md", check=False)
    assert result.returncode == 1
    assert "no terminal" in result.stderr
