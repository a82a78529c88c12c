import random
import shutil

import pytest

from rethread.api.service import open_service
from rethread.clients import client_named
from tests.agents import connect, hit_ids
from tests.faults.trials.disks import small_disk
from tests.transcripts import ClaudeSession, CodexRollout

BULK = random.Random(0).randbytes(100_000).hex()


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        yield disk


async def begin(agent):
    await agent.say("Move the invoices to the zeppelin queue.", "Started on it.")
    await agent.write_note(path="plan.md", text="first the schema")
    await agent.search_history(query="zeppelin")


async def assert_reads_work(agent):
    assert "first the schema" in await agent.read_note(path="plan.md")
    assert "zeppelin queue" in await agent.read_history(id=1)
    assert "zeppelin queue" in await agent.thread_hint()


async def assert_writes_are_refused(agent, advice):
    refusals = [
        await agent.refused("write_note", path="plan.md", text=BULK),
        await agent.refused("append_history", messages=[{"role": "user", "content": BULK}], key="k"),
        await agent.refused("record_decision", kind="add_goal", target="gondola"),
        await agent.refused("compact", strategy="reset", note="next: the gondola"),
    ]
    assert all(advice in refusal for refusal in refusals), refusals
    assert "gondola" not in await agent.thread_hint()
    assert "Window 1:" in await agent.context_status()


async def assert_recovered(agent):
    assert "version 2" in await agent.write_note(path="plan.md", text="then the rest")
    assert await agent.feed({"role": "user", "content": "And the zeppelin's log."}, key="k") == [3]
    assert sorted(hit_ids(await agent.search_history(query="zeppelin"))) == [1, 3]


async def test_a_full_disk_refuses_writes_serves_reads_and_needs_no_restart(disk):
    async with disk.connect(thread="t") as agent:
        await begin(agent)
        await agent.write_note(path="unindexed.md", text="hangar")
        disk.fill()
        await assert_writes_are_refused(agent, "Free some disk space")
        await assert_reads_work(agent)
        assert hit_ids(await agent.search_history(query="zeppelin")) == [1]
        reply = await agent.search_history(query="hangar")
        assert "unindexed.md" in reply or "not indexed yet" in reply
        disk.free()
        await assert_recovered(agent)
    disk.fill()
    async with disk.connect(thread="t") as started_when_full:
        assert "then the rest" in await started_when_full.read_note(path="plan.md")
        assert "space" in await started_when_full.refused("write_note", path="a.md", text="b")
        disk.free()
        await started_when_full.write_note(path="a.md", text="hangar doors")
        assert "a.md" in await started_when_full.search_history(query="doors")


async def test_doctor_finds_a_full_disk_although_the_log_has_room_left(disk):
    async with disk.connect(thread="t") as agent:
        await begin(agent)
        disk.fill()
        [line] = [line for line in disk.rethread("doctor").stdout.splitlines() if " store: " in line]
    assert line.startswith("broken") and "Free some disk space" in line


def test_a_store_that_could_not_be_made_on_a_full_disk_is_made_later(disk):
    disk.fill()
    assert "space" in disk.rethread("threads").stderr
    disk.free()
    assert disk.rethread("threads").returncode == 0


def test_an_import_that_fills_the_disk_says_so_and_is_finished_by_the_next(disk, home):
    for _ in range(6):
        ClaudeSession(home).user(f"zeppelin {BULK}")
    disk.fill(leaving=600_000)
    stopped = disk.rethread("import")
    assert stopped.returncode and "space" in stopped.stderr and "Traceback" not in stopped.stderr
    disk.free()
    assert disk.rethread("import").returncode == 0
    assert len(hit_ids(disk.rethread("search", "--all", "--exact", "zeppelin").stdout)) == 6


@pytest.mark.parametrize("left", ["closed", "with its log"])
async def test_a_read_only_store_is_read_and_refuses_writes(disk, home, left):
    rollout = CodexRollout(home)
    rollout.user("Paint the hangar.")
    async with connect(thread="t") as agent:
        await begin(agent)
    async with open_service() as service:  # which, unlike a server, indexes nothing by itself
        await service.capture.read(client_named("codex"), rollout.path)
        shutil.copytree(home / "store", home / "with its log")
    shutil.copytree(home / ("store" if left == "closed" else left), disk.path / "store")
    rollout.user("And the doors.")
    disk.remount("ro")
    async with disk.connect(thread="t") as agent:
        await assert_reads_work(agent)
        await assert_writes_are_refused(agent, "writable")
        reply = await agent.search_history(query="zeppelin")
        assert hit_ids(reply) == [1] and "1 item not indexed" in reply and "writable" in reply
        hint = await agent.given(rollout.meta).thread_hint()
        assert "Paint the hangar." in hint and "History is stale" in hint
