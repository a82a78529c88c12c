import asyncio
import subprocess
import sys

import pytest

from rethread.api.admin.doctor import examine
from rethread.api.drafts import delete_abandoned_drafts, replacing
from tests.agents import connect, rethread
from tests.api.data.test_forgetting import SECRET, traces

# The real command, which dies without cleaning up when it reaches the function named first.
DYING = """
import os, pkgutil, runpy, sys
owner, _, name = sys.argv.pop(1).rpartition(".")
setattr(pkgutil.resolve_name(owner), name, lambda *_: os._exit(9))
runpy.run_module("rethread.cli", run_name="__main__")
"""


def die_at(function, *arguments):
    assert subprocess.run([sys.executable, "-c", DYING, function, *arguments], check=False).returncode == 9


async def broken(home):
    return [found async for found in examine(home / "store") if found.state == "broken"]


@pytest.fixture
async def killed(home):
    async with connect(thread="t") as agent:
        await agent.say(SECRET)
        await agent.search_history(query="gate")
    die_at("os.fsync", "export", home / "backup.db")
    assert len(list(home.glob(".rethread-*"))) == 1


def kill_forget(home):
    die_at("rethread.storage.database.sqlite.SqliteDatabase.wipe", "forget", "1", "--yes")
    assert traces(home)


async def test_doctor_names_what_a_killed_export_or_forget_left_and_clears_it(home, killed):
    [finding] = await broken(home)
    assert str(next(home.glob(".rethread-*"))) in finding.text
    assert "fixed   draft" in rethread("doctor", "--fix", check=False).stdout
    assert not list(home.glob(".rethread-*"))

    kill_forget(home)
    assert [finding.subject for finding in await broken(home)] == ["forget"]
    assert "fixed   forget" in rethread("doctor", "--fix", check=False).stdout
    assert (traces(home), await broken(home)) == ([], [])


async def test_a_server_clears_both_by_itself(home, killed, store):
    kill_forget(home)
    async with connect(thread="other") as agent:
        await agent.say("Hello")
        die_at("os.fsync", "export", home / "all.jsonl")
        assert list(home.glob(".rethread-*"))
        async with asyncio.timeout(60):
            while await store.forgetting.unwiped() or list(home.glob(".rethread-*")):
                await asyncio.sleep(0.05)
        assert traces(home) == []


@pytest.mark.parametrize("command", [("export", "all.md"), ("forget", "1", "--yes")], ids=["export", "forget"])
def test_the_next_command_deletes_a_killed_exports_draft(home, killed, command):
    rethread(*command, cwd=home)
    assert not list(home.glob(".rethread-*"))


def test_the_next_set_up_deletes_a_killed_ones_draft(home):
    (home / ".cursor").mkdir()
    die_at("os.fsync", "setup", "cursor")
    assert list(home.rglob(".cursor/**/.rethread-*"))
    rethread("setup", "cursor")
    assert not list(home.rglob(".rethread-*"))


async def test_the_draft_of_a_running_export_is_left_alone(home, store):
    with replacing(home / "all.md", store.folder) as draft:
        draft.write_bytes(b"whole")
        delete_abandoned_drafts(store.folder)
    assert (home / "all.md").read_bytes() == b"whole"
