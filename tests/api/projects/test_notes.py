import asyncio
import random
import re

import pytest

from rethread.storage.projects.note_log import NoteLog
from rethread.storage.records import Note
from tests.agents import connect, rethread

SHARED = {"path": "ports.md", "scope": "project"}


def body(reply):
    return reply.partition("\n")[2]


async def test_a_shared_note_says_who_wrote_it_and_leaves_a_threads_own_alone(shop):
    async with connect() as agent:
        monday, tuesday = agent.given(thread="monday"), agent.given(thread="tuesday")
        await monday.write_note(text="staging is on 8080", **SHARED)
        await monday.write_note(path="ports.md", text="my own")
        await tuesday.say("Hello.")
        assert await tuesday.read_note(**SHARED) == (
            'ports.md (version 1, written by an agent in thread "monday", just now, lines 1-1 of 1)\nstaging is on 8080'
        )
        assert 'ports.md (18 bytes, written by an agent in thread "monday"' in await tuesday.read_note(scope="project")
        assert 'Project notes (scope="project"): ports.md\n' in await tuesday.thread_hint()
        assert 'read_note(path="ports.md", scope="project")' in await tuesday.refused("read_note", path="ports.md")
        assert body(await monday.read_note(path="ports.md")) == "my own"
        assert "my own" in await monday.search_history(query="own")


async def test_replacing_what_another_thread_wrote_needs_its_version(shop):
    async with connect() as agent:
        one, other = agent.given(thread="one"), agent.given(thread="other")
        await one.write_note(text="a", **SHARED)
        await one.write_note(text="b", **SHARED)
        await other.write_note(text="c", append=True, **SHARED)
        for change in ({"text": "d"}, {"text": "d", "version": 2}, {"delete": True}):
            assert "may not have seen" in await one.refused("write_note", **change, **SHARED)
        assert body(await one.read_note(**SHARED)) == "b\nc"
        await one.write_note(text="d", version=3, **SHARED)
        assert body(await other.read_note(**SHARED)) == "d"
        assert body(await other.read_note(version=3, **SHARED)) == "b\nc"


@pytest.mark.parametrize("seed", range(3))
async def test_writers_at_once_lose_no_line(shop, seed):
    async def write(agent, name, chance):
        for number in range(8):
            line = f"{name}-{number}"
            while chance.random() < 0.4:  # read, add the line and write it all back
                reply = await agent.read_note(**SHARED)
                version, text = int(re.findall(r"version (\d+)", reply)[0]), f"{body(reply)}\n{line}"
                if (await agent.call("write_note", text=text, version=version, **SHARED)).startswith("Saved"):
                    break
            else:
                await agent.write_note(text=line, append=True, **SHARED)

    async with connect(thread="a") as a, connect(thread="b") as b, connect(thread="c") as c:
        writers = {"a": a, "b": b, "c": c}
        for name, agent in writers.items():
            await agent.write_note(text=f"{name}-start", append=True, **SHARED)
        await asyncio.gather(*(write(agent, name, random.Random(f"{seed}{name}")) for name, agent in writers.items()))
        lines = body(await a.read_note(**SHARED)).split()
    for name in writers:
        assert [line for line in lines if line[0] == name] == [f"{name}-{step}" for step in ("start", *range(8))]


@pytest.mark.parametrize("seed", range(20))
def test_what_machines_write_apart_all_stands_once_they_meet(seed):
    chance, first = random.Random(seed), Note(1, 1, "a", logical_time=1)
    machines = [[first], [first], [first]]
    for number in range(2, 16):
        versions, action = chance.choice(machines), chance.choice(["write", "append", "append", "delete"])
        versions.append(Note(number, 1, "a", logical_time=number, action=action, replaces=versions[-1].logical_time))
    together = NoteLog(sorted(set().union(*machines), key=lambda note: note.logical_time))
    assert {*together.parts("a")} == {part for own in machines if own[1:] for part in NoteLog(own).parts("a")}


async def test_an_export_merges_what_two_stores_wrote_and_the_next_write_settles_it(shop, tmp_path, monkeypatch):
    async with connect(thread="here") as agent:
        await agent.write_note(text="from here", **SHARED)
    rethread("export", export := str(tmp_path / "export.jsonl"))
    monkeypatch.setenv("RETHREAD_HOME", str(tmp_path / "other"))
    async with connect(thread="there") as agent:
        await agent.write_note(text="from there", **SHARED)
        for _ in range(2):
            rethread("import", export)
        assert (await agent.read_note(**SHARED)).endswith("\nfrom here\nfrom there")
        await agent.write_note(text="settled", version=2, **SHARED)
        assert body(await agent.read_note(**SHARED)) == "settled"
        before = int(re.findall(r"version (\d+)", await agent.read_note(**SHARED))[0])
        assert f"version {before + 1}," in await agent.write_note(text="again", **SHARED)


async def test_search_finds_only_what_a_shared_note_holds_now(shop):
    async with connect() as agent:
        one, other = agent.given(thread="one"), agent.given(thread="other")

        async def found(query):
            replies = [await other.search_history(query=query, scope=scope) for scope in ("project", "all")]
            in_project, in_all = (re.findall(r"^project note \(by an agent\) (\S+),", text, re.M) for text in replies)
            assert in_project == in_all
            return in_all

        await one.write_note(text="walrus", **SHARED)
        await other.write_note(text="pelican", append=True, **SHARED)
        assert await found("walrus") == await found("pelican") == ["ports.md"]
        await other.write_note(text="giraffe", version=2, **SHARED)
        await one.write_note(rename_to="zoo.md", **SHARED)
        assert (await found("walrus"), await found("pelican"), await found("giraffe")) == ([], [], ["zoo.md"])
        await other.write_note(path="zoo.md", scope="project", delete=True)
        assert await found("giraffe") == []
        assert await other.read_note(scope="project") == "This project has no notes."


async def test_forgetting_a_thread_takes_its_lines_and_keeps_what_it_renamed_or_deleted(shop, home):
    async with connect() as agent:
        one, other = agent.given(thread="one"), agent.given(thread="other")
        await one.write_note(text="walrus", **SHARED)
        await one.write_note(path="old.md", text="stale", scope="project")
        await other.write_note(text="pelican", append=True, **SHARED)
        await other.write_note(rename_to="zoo.md", **SHARED)
        await other.write_note(path="old.md", scope="project", delete=True, version=1)
        rethread("forget", "--thread", "other", "--yes")
        assert re.findall(r"^\S+\.md", await one.read_note(scope="project"), re.M) == ["zoo.md"]
        assert body(await one.read_note(path="zoo.md", scope="project")) == "walrus"
        assert "pelican" not in rethread("export").stdout
        rethread("forget", "--project", str(shop), "--note", "zoo.md", "--yes")
        assert "walrus" not in (left := rethread("export").stdout)
        assert "stale" in left


async def test_forgetting_a_thread_names_the_shared_note_whose_rewrite_kept_its_lines(shop):
    async with connect() as agent:
        line = "the walrus service listens on port 8080 in staging"
        await agent.given(thread="one").write_note(text=line, **SHARED)
        await agent.given(thread="other").write_note(text=f"# Ports\n{line}", version=1, **SHARED)
    assert f'note ports.md of project "{shop}"' in rethread("forget", "--thread", "one", "--yes").stdout
    rethread("forget", "--project", str(shop), "--note", "ports.md", "--yes")
    assert "walrus" not in rethread("export").stdout


@pytest.mark.parametrize("scope", ["thread", "project"])
async def test_a_deleted_note_keeps_its_versions_and_a_rename_needs_a_free_path(shop, scope):
    async with connect(thread="one") as plain:
        agent = plain.given(thread="one", scope=scope)
        await plain.say("Hello.")
        await agent.write_note(path="a.md", text="walrus")
        await agent.write_note(path="b.md", text="pelican")
        assert "b.md already" in await agent.refused("write_note", path="a.md", rename_to="b.md")
        assert "only one" in await agent.refused("write_note", path="a.md", text="x", delete=True)
        await agent.write_note(path="b.md", delete=True)
        assert "Version 1 has its last text" in await agent.refused("read_note", path="b.md")
        assert body(await agent.read_note(path="b.md", version=1)) == "pelican"
        assert "b.md" not in await agent.read_note() + await plain.thread_hint()
        assert (await agent.search_history(query="pelican")).startswith("No match")
        await agent.write_note(path="a.md", rename_to="b.md")
        await agent.write_note(path="b.md", text="\ngiraffe", append=True)
        assert body(await agent.read_note(path="b.md")).split() == ["walrus", "giraffe"]
        rethread("forget", *(["-t", "one"] if scope == "thread" else ["-p", "."]), "--note", "b.md", "--yes")
        assert not re.search("walrus|pelican|giraffe", rethread("export").stdout)


async def test_deleting_an_inherited_note_hides_it_here_and_not_in_its_own_thread(shop):
    async with connect() as agent:
        earlier, later = agent.given(thread="earlier"), agent.given(thread="later")
        await earlier.write_note(path="a.md", text="walrus")
        await later.thread_hint(continue_from="earlier")
        await later.write_note(path="a.md", delete=True)
        assert (await later.search_history(query="walrus")).startswith("No match")
        assert "walrus" in await earlier.read_note(path="a.md")
        rethread("notes", "restore", "a.md", "-t", "later")
        assert body(await later.read_note(path="a.md")) == "walrus"


@pytest.mark.parametrize("scope", ["project", "thread"])
async def test_forgetting_a_note_by_its_former_name_takes_that_name_too(shop, home, scope):
    async with connect(thread="one") as agent:
        await agent.write_note(path="okapi.md", text="walrus", scope=scope)
        await agent.write_note(path="okapi.md", rename_to="zoo.md", scope=scope)
        await agent.write_note(path="zoo.md", text="pelican", append=True, scope=scope)
        rethread("forget", f"--{scope}", shop if scope == "project" else "one", "--note", "okapi.md", "--yes")
        assert body(await agent.read_note(path="zoo.md", scope=scope)).strip() == "pelican"
    assert not re.search("okapi|walrus", rethread("export").stdout)
    assert not [file for file in (home / "store").rglob("*") if file.is_file() and b"okapi" in file.read_bytes()]
